# find_package(graphir [COMPONENTS core plugin passes onnx circle graphir cuda])
#
# Each component is the target graphir::<component>. Without any, it loads all
# that are installed but cuda.

include(CMakeFindDependencyMacro)

set(_graphir_all core plugin passes onnx circle graphir)
set(_graphir_wanted core plugin ${graphir_FIND_COMPONENTS})
if(NOT graphir_FIND_COMPONENTS OR "graphir" IN_LIST _graphir_wanted)
  list(APPEND _graphir_wanted ${_graphir_all})
endif()

foreach(_graphir_name IN LISTS _graphir_all ITEMS cuda)
  set(_graphir_file ${CMAKE_CURRENT_LIST_DIR}/graphir-${_graphir_name}.cmake)
  if(NOT _graphir_name IN_LIST _graphir_wanted OR NOT EXISTS ${_graphir_file})
    continue()
  endif()
  if(_graphir_name STREQUAL "core")
    find_dependency(absl CONFIG)
    find_dependency(nlohmann_json CONFIG)
    find_dependency(hwy CONFIG)
    find_dependency(BLAS)
  elseif(_graphir_name STREQUAL "onnx")
    find_dependency(ONNX CONFIG)
  elseif(_graphir_name STREQUAL "circle")
    find_dependency(flatbuffers CONFIG)
  elseif(_graphir_name STREQUAL "graphir")
    find_dependency(libzip CONFIG)
  elseif(_graphir_name STREQUAL "cuda")
    find_dependency(CUDAToolkit)
  endif()
  include(${_graphir_file})
endforeach()

foreach(_graphir_name IN LISTS graphir_FIND_COMPONENTS)
  set(graphir_${_graphir_name}_FOUND TRUE)
  if(NOT TARGET graphir::${_graphir_name})
    set(graphir_${_graphir_name}_FOUND FALSE)
    if(graphir_FIND_REQUIRED_${_graphir_name})
      set(graphir_FOUND FALSE)
      set(graphir_NOT_FOUND_MESSAGE
        "This graphir has no component '${_graphir_name}'.")
    endif()
  endif()
endforeach()

include(${CMAKE_CURRENT_LIST_DIR}/ExportToPlugins.cmake)
