find_package(benchmark CONFIG REQUIRED)

graphir_executable(graphir_bench
  DIRECTORIES .
  PRIVATE graphir::graphir benchmark::benchmark_main)

graphir_executable(graphir_bench_evaluate
  DIRECTORIES evaluate
  PRIVATE graphir::graphir absl::strings)

# It uses the check's private headers, which a shared library does not export.
if(NOT BUILD_SHARED_LIBS)
  graphir_executable(graphir_bench_mutants
    DIRECTORIES mutants
    PRIVATE graphir::graphir absl::str_format absl::strings)
endif()
