# The target graphir_python assembles an importable package in <build>/python.
# pip builds the same target, and installs the component `python`.

find_package(Python 3.12 REQUIRED
  COMPONENTS Interpreter Development.Module Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(GRAPHIR_PYTHON_REUSE "" CACHE PATH
  "A finished build of the same sources, whose libraries and command to use")

set(package ${PROJECT_BINARY_DIR}/python/graphir)
file(MAKE_DIRECTORY ${package}/bin)
file(GLOB modules CONFIGURE_DEPENDS graphir/*.py graphir/*.pyi graphir/py.typed)
foreach(module IN LISTS modules)
  cmake_path(GET module FILENAME name)
  file(CREATE_LINK ${module} ${package}/${name} SYMBOLIC)
endforeach()

if(GRAPHIR_PYTHON_REUSE)
  set(command ${GRAPHIR_PYTHON_REUSE}/bin/graphir)
  foreach(name graphir passes onnx circle core)
    list(APPEND libraries ${GRAPHIR_PYTHON_REUSE}/lib/libgraphir_${name}.a)
    get_target_property(needed graphir_${name} LINK_LIBRARIES)
    list(FILTER needed EXCLUDE REGEX "^graphir::")
    list(APPEND dependencies ${needed})
  endforeach()
else()
  set(command $<TARGET_FILE:graphir_command>)
  set(libraries graphir::graphir)
endif()

nanobind_add_module(graphir_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS)
_graphir_configure(graphir_python
  DIRECTORIES native
  PRIVATE ${libraries} ${dependencies})
if(NOT GRAPHIR_PYTHON_REUSE)
  add_dependencies(graphir_python graphir_command)
endif()
target_compile_definitions(graphir_python
  PRIVATE GRAPHIR_VERSION="${PROJECT_VERSION}")
# The process may hold another graphir, which a host has linked.
target_link_options(graphir_python PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
set_target_properties(graphir_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package})
add_custom_command(TARGET graphir_python POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink ${command} ${package}/bin/graphir)

if(SKBUILD)
  set_target_properties(graphir_python graphir_command PROPERTIES
    INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS graphir_python DESTINATION graphir COMPONENT python)
  if(GRAPHIR_PYTHON_REUSE)
    install(PROGRAMS ${command} DESTINATION graphir/bin COMPONENT python)
  else()
    install(TARGETS graphir_command DESTINATION graphir/bin COMPONENT python)
  endif()
else()
  set_target_properties(graphir_python PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
