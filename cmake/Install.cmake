# Each component has an export file of its own, so that a host which asks only
# for `core` never looks for protobuf.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/graphir)

foreach(name core plugin passes onnx circle graphir cuda)
  if(NOT TARGET graphir_${name})
    continue()
  endif()
  set_target_properties(graphir_${name} PROPERTIES EXPORT_NAME ${name})
  set_property(TARGET graphir_${name} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  install(TARGETS graphir_${name} EXPORT graphir-${name}
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT graphir-${name} NAMESPACE graphir:: DESTINATION ${package_dir})
endforeach()

if(GRAPHIR_CUDA)
  if(NOT BUILD_SHARED_LIBS)
    install(TARGETS graphir_cuda_kernels EXPORT graphir-cuda)
  endif()
  # The command looks for it in ../lib.
  install(TARGETS graphir_cuda_module DESTINATION lib)
endif()
if(TARGET graphir_command)
  if(BUILD_SHARED_LIBS)
    file(RELATIVE_PATH to_libraries
      ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET graphir_command
      APPEND PROPERTY INSTALL_RPATH $ORIGIN/${to_libraries})
  endif()
  install(TARGETS graphir_command)
endif()

install(DIRECTORY include/graphir ${GRAPHIR_VERSION_INCLUDE}/graphir
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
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
