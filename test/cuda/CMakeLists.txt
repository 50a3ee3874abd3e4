# The sources of kernels/cuda, compiled for the host against emulator/. This
# needs no CUDA Toolkit.
find_package(Boost CONFIG REQUIRED COMPONENTS context)

set(BUILD_SHARED_LIBS OFF)  # The kernels export nothing.
set(kernels ${PROJECT_SOURCE_DIR}/kernels/cuda)
file(GLOB device_sources CONFIGURE_DEPENDS ${kernels}/*.cu)
set_source_files_properties(${device_sources} PROPERTIES LANGUAGE CXX)

graphir_library(cuda_emulated
  DIRECTORIES emulator ${kernels}
  PRIVATE Boost::context)
target_sources(graphir_cuda_emulated PRIVATE ${device_sources})
target_include_directories(graphir_cuda_emulated BEFORE PUBLIC emulator/include)
# Optimising would cost a minute, to save the tests four seconds.
target_compile_options(graphir_cuda_emulated
  PUBLIC -O0 -Wno-unknown-pragmas -ffp-contract=off -fno-strict-aliasing)
if(NOT GRAPHIR_SANITIZERS)
  # A GPU faults on a misaligned access, which x86 forgives.
  target_compile_options(graphir_cuda_emulated
    PRIVATE -fsanitize=alignment -fsanitize-undefined-trap-on-error)
endif()

graphir_cuda_module(graphir_cuda_emulated_module
  graphir-cuda-emulated graphir_cuda_emulated)

graphir_executable(graphir_cuda_emulated_check
  DIRECTORIES ${kernels}/check
  PRIVATE graphir_cuda_emulated)
add_test(NAME "emulated CUDA kernels agree with the CPU reference"
  COMMAND graphir_cuda_emulated_check --small)

set_target_properties(graphir_cuda_emulated graphir_cuda_emulated_check
  PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)

graphir_executable(graphir_cuda_tests
  DIRECTORIES .
  PRIVATE graphir_cuda_backend graphir_cuda_emulated graphir::passes
          Catch2::Catch2WithMain)
catch_discover_tests(graphir_cuda_tests DISCOVERY_MODE PRE_TEST)

# AddressSanitizer ends the process, so this one is judged by what it prints.
if(GRAPHIR_SANITIZERS MATCHES address)
  set(name "AddressSanitizer catches a kernel's write out of bounds")
  add_test(NAME ${name} COMMAND graphir_cuda_tests [overrun])
  set_tests_properties(${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "heap-buffer-overflow.*WRITE of size 16")
endif()
