# The CUDA backend includes no CUDA header, so the same objects serve the real
# kernels and the emulated ones of the tests.
add_library(graphir_cuda_backend OBJECT)
_graphir_configure(graphir_cuda_backend
  DIRECTORIES kernels/cuda/backend
  PRIVATE graphir::core)

# What the command loads for --device cuda. It takes graphir's own symbols from
# the command, as two copies of the core would not share interned names.
function(graphir_cuda_module target file kernels)
  add_library(${target} MODULE $<TARGET_OBJECTS:graphir_cuda_backend>)
  target_link_libraries(${target} PRIVATE ${kernels} absl::statusor absl::strings)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${file}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endfunction()

if(GRAPHIR_CUDA)
  add_subdirectory(kernels/cuda EXCLUDE_FROM_ALL)

  _graphir_add_library(cuda $<TARGET_OBJECTS:graphir_cuda_backend>)
  target_link_libraries(graphir_cuda
    PUBLIC graphir::core PRIVATE graphir_cuda_kernels)
  # The kernels and CUDA's runtime are archives, compiled with nothing hidden.
  target_link_options(graphir_cuda PRIVATE LINKER:--exclude-libs,ALL)

  graphir_cuda_module(graphir_cuda_module graphir-cuda graphir_cuda_kernels)
endif()
