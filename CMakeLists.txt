cmake_minimum_required(VERSION 3.25)
set(host_version "${CMAKE_PROJECT_VERSION}")
project(graphir VERSION 0.1.0 LANGUAGES CXX)

# project() has just given graphir's version to a host that has none.
if(NOT PROJECT_IS_TOP_LEVEL AND host_version STREQUAL "")
  foreach(part "" _MAJOR _MINOR _PATCH _TWEAK)
    unset(CMAKE_PROJECT_VERSION${part} CACHE)
  endforeach()
endif()

# A subproject looks for no dependency that its host has not asked for.
option(GRAPHIR_ONNX "Build ONNX import and export" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHIR_CIRCLE "Build Circle and TFLite import and export"
  ${PROJECT_IS_TOP_LEVEL})
option(GRAPHIR_COMMAND "Build the command, which needs both formats"
  ${PROJECT_IS_TOP_LEVEL})
option(GRAPHIR_C_API "Build libgraphir.so, which needs both formats"
  ${PROJECT_IS_TOP_LEVEL})
option(GRAPHIR_CUDA "Build the CUDA backend, which needs the CUDA Toolkit" OFF)
option(GRAPHIR_PYTHON "Offer the target graphir_python, which needs nanobind" OFF)
option(GRAPHIR_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})
option(GRAPHIR_TESTS "Build the tests" OFF)
option(GRAPHIR_BENCHMARKS "Build the benchmarks" OFF)
option(GRAPHIR_UNITY "Compile each folder as one file: a shorter first build, and longer rebuilds" OFF)
option(GRAPHIR_WERROR "Treat warnings as errors" OFF)
set(GRAPHIR_SANITIZERS "" CACHE STRING "What to pass to -fsanitize=")

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

graphir_find_package(absl)
graphir_find_package(nlohmann_json)
graphir_find_package(hwy)
find_package(BLAS REQUIRED)
find_path(GRAPHIR_CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas REQUIRED)
graphir_find_boost_headers()

# Without Circle, its operators keep their meaning, but are not run or written.
set(circle_directories lib/targets/circle lib/targets/circle/litert
                       lib/targets/circle/ops)
if(GRAPHIR_CIRCLE)
  list(APPEND circle_directories lib/targets/circle/kernels
              lib/targets/circle/lowerings lib/targets/circle/one)
endif()
set_source_files_properties(lib/targets/builtin.cc PROPERTIES
  COMPILE_DEFINITIONS GRAPHIR_HAS_CIRCLE=$<BOOL:${GRAPHIR_CIRCLE}>)

include(cmake/OperatorTables.cmake)

graphir_library(core
  DIRECTORIES lib/support lib/ir lib/io/files lib/ops lib/eval lib/eval/cpu
              lib/text lib/check lib/edit lib/pass lib/pattern
              lib/pattern/recurrence lib/targets
              lib/targets/onnx lib/targets/onnxruntime
              lib/targets/onnxruntime/kernels ${circle_directories}
  PUBLIC absl::status absl::statusor
  PRIVATE absl::hash absl::hash_container_defaults absl::str_format
          absl::strings nlohmann_json::nlohmann_json BLAS::BLAS hwy::hwy)
target_include_directories(graphir_core
  SYSTEM PRIVATE ${GRAPHIR_CBLAS_INCLUDE_DIR} ${GRAPHIR_TABLES_GENERATED})
# At -O2, GCC vectorises no loop whose length it does not know.
set_source_files_properties(lib/eval/cpu/binary.cc lib/eval/cpu/unary.cc
  PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
# Highway includes it once more for each instruction set.
set_source_files_properties(lib/eval/cpu/vector_math.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

include(cmake/Plugins.cmake)

graphir_library(passes
  DIRECTORIES passes passes/approximate passes/approximate/float16
              passes/approximate/ivit passes/approximate/quantize passes/cleanup
              passes/cleanup/layout passes/cleanup/simplify passes/common
              passes/convert passes/convert/to_circle passes/convert/to_onnx
              passes/fuse passes/fuse/attention passes/fuse/recurrent
              passes/fuse/norm passes/fuse/rotary passes/legalize
              passes/legalize/decompositions passes/legalize/split_concat
  PUBLIC graphir::core
  PRIVATE absl::hash absl::hash_container_defaults absl::str_format
          absl::strings BLAS::BLAS)
target_include_directories(graphir_passes
  SYSTEM PRIVATE ${GRAPHIR_CBLAS_INCLUDE_DIR})

if(GRAPHIR_CIRCLE)
  graphir_find_package(flatbuffers)
  include(cmake/CircleSchema.cmake)
  graphir_library(circle
    DIRECTORIES lib/circle
    PUBLIC graphir::core
    PRIVATE absl::crc32c absl::hash absl::hash_container_defaults absl::strings
            flatbuffers::flatbuffers)
  target_include_directories(graphir_circle
    SYSTEM PRIVATE ${GRAPHIR_CIRCLE_GENERATED})
  target_precompile_headers(graphir_circle PRIVATE <flatbuffers/reflection.h>)
  target_link_options(graphir_circle
    PRIVATE LINKER:--exclude-libs,libflatbuffers.a)
endif()

if(GRAPHIR_ONNX)
  graphir_find_package(ONNX)
  # ONNX::onnx does not bring protobuf with it.
  set(GRAPHIR_LIBONNX ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
  graphir_library(onnx
    DIRECTORIES lib/onnx
    PUBLIC graphir::core
    PRIVATE ${GRAPHIR_LIBONNX})
  target_precompile_headers(graphir_onnx PRIVATE <onnx/onnx_pb.h>)
endif()

if(GRAPHIR_CUDA OR GRAPHIR_TESTS)
  include(cmake/Cuda.cmake)
endif()

# Loading by content needs every format.
if(GRAPHIR_ONNX AND GRAPHIR_CIRCLE)
  graphir_find_package(libzip)
  graphir_library(graphir
    DIRECTORIES lib/driver lib/io
    PUBLIC graphir::core graphir::passes graphir::onnx graphir::circle
    PRIVATE libzip::zip)
  if(GRAPHIR_C_API OR GRAPHIR_TESTS)
    add_subdirectory(bindings/c)
  endif()
endif()

if(GRAPHIR_COMMAND AND TARGET graphir_graphir)
  graphir_find_package(CLI11)
  graphir_executable(graphir_command
    DIRECTORIES tools
    PRIVATE graphir::graphir CLI11::CLI11 ${CMAKE_DL_LIBS})
  set_target_properties(graphir_command PROPERTIES OUTPUT_NAME graphir)
  graphir_export_to_plugins(graphir_command)
  # OpenBLAS looks up 15,000 of its own symbols at each start, in every library
  # that is listed before it.
  if(NOT BUILD_SHARED_LIBS)
    target_link_options(graphir_command PRIVATE ${BLAS_LIBRARIES})
  endif()
  target_compile_definitions(graphir_command
    PRIVATE GRAPHIR_VERSION="${PROJECT_VERSION}")

  if(GRAPHIR_PYTHON)
    add_subdirectory(bindings/python)
  endif()
  if(GRAPHIR_TESTS)
    enable_testing()
    add_subdirectory(test)
    add_subdirectory(examples)
  endif()
  if(GRAPHIR_BENCHMARKS)
    add_subdirectory(bench)
  endif()
  if(PROJECT_IS_TOP_LEVEL AND NOT BUILD_SHARED_LIBS)
    add_subdirectory(archive)
  endif()
endif()

if(GRAPHIR_INSTALL)
  include(cmake/Install.cmake)
endif()
