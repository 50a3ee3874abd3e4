# Each component has an export file of its own, so that a host which asks only
# for `core` never looks for protobuf.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/graphir)

# What is installed finds `folder`, and its dependencies where they were when it
# was linked: a host of shared libraries does not look for those.
function(_graphir_install_rpath target folder)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${folder})
  if(DEFINED CMAKE_INSTALL_RPATH_USE_LINK_PATH)
    return()
  endif()
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  if(NOT PROJECT_IS_TOP_LEVEL)
    return()
  endif()
  # To change the path on installing, CMake pads it with empty entries. Those
  # would load libraries from the current folder, which may be a stranger's.
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
  set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib)
  # The link path leaves out what lies in the source tree, such as .deps/.
  string(REPLACE ":" ";" prefixes "$ENV{CMAKE_PREFIX_PATH}")
  foreach(prefix IN LISTS CMAKE_PREFIX_PATH prefixes)
    cmake_path(IS_PREFIX PROJECT_SOURCE_DIR "${prefix}" NORMALIZE is_inside)
    if(is_inside)
      set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH ${prefix}/lib)
    endif()
  endforeach()
endfunction()

foreach(name core plugin passes onnx circle graphir cuda c)
  if(NOT TARGET graphir_${name})
    continue()
  endif()
  set_target_properties(graphir_${name} PROPERTIES EXPORT_NAME ${name})
  _graphir_install_rpath(graphir_${name} $ORIGIN)
  install(TARGETS graphir_${name} EXPORT graphir-${name}
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT graphir-${name} NAMESPACE graphir:: DESTINATION ${package_dir})
endforeach()

if(TARGET graphir_c)
  install(DIRECTORY $<TARGET_FILE_DIR:graphir_c>/graphir
    DESTINATION ${CMAKE_INSTALL_LIBDIR})
  # Its paths are relative, so that the installation can be moved.
  file(RELATIVE_PATH to_headers
    ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/graphir.pc.in graphir.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/graphir.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
if(GRAPHIR_CUDA)
  # CMake would leave out a Toolkit in .deps/, as that is in the source tree.
  find_package(CUDAToolkit REQUIRED QUIET)
  _graphir_install_rpath(graphir_cuda ${CUDAToolkit_LIBRARY_DIR})
  _graphir_install_rpath(graphir_cuda_module ${CUDAToolkit_LIBRARY_DIR})
  if(NOT BUILD_SHARED_LIBS)
    install(TARGETS graphir_cuda_kernels EXPORT graphir-cuda)
  endif()
  # The command looks for it in ../lib.
  install(TARGETS graphir_cuda_module DESTINATION lib)
endif()
if(TARGET graphir_command)
  file(RELATIVE_PATH to_libraries
    ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  _graphir_install_rpath(graphir_command $ORIGIN/${to_libraries})
  install(TARGETS graphir_command)
endif()

install(DIRECTORY include/graphir ${GRAPHIR_VERSION_INCLUDE}/graphir
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# Only Abseil's releases state a version.
string(REGEX MATCH "^[0-9]+" abseil_release "${absl_VERSION}")
if(abseil_release)
  string(CONCAT abseil_mismatch
    "graphir was built with Abseil ${abseil_release}, and its C++ API would "
    "crash with any other. Use that Abseil, build graphir with yours, or use "
    "the C API, graphir/c_api.h.")
  configure_file(cmake/same_abseil.h.in same_abseil.h @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/same_abseil.h
    DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/graphir/support)
endif()

write_basic_package_version_file(graphir-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
# Not under its own name, or find_package would take the build for an install.
configure_file(cmake/graphir-config.cmake.in config.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/config.cmake
  DESTINATION ${package_dir} RENAME graphir-config.cmake)
install(FILES cmake/ExportToPlugins.cmake
              ${PROJECT_BINARY_DIR}/graphir-config-version.cmake
  DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()
