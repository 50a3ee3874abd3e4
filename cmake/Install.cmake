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
  install(TARGETS graphir_${name} EXPORT graphir-${name}
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT graphir-${name} NAMESPACE graphir:: DESTINATION ${package_dir})
endforeach()

if(GRAPHIR_CUDA)
  install(TARGETS graphir_cuda_kernels EXPORT graphir-cuda)
  # The command looks for it in ../lib.
  install(TARGETS graphir_cuda_module DESTINATION lib)
endif()
if(TARGET graphir_command)
  install(TARGETS graphir_command)
endif()

install(DIRECTORY include/graphir ${GRAPHIR_VERSION_INCLUDE}/graphir
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
write_basic_package_version_file(graphir-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES cmake/graphir-config.cmake cmake/ExportToPlugins.cmake
              ${PROJECT_BINARY_DIR}/graphir-config-version.cmake
  DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  include(CPack)
endif()
