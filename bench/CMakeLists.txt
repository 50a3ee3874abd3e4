find_package(benchmark CONFIG REQUIRED)

graphir_executable(graphir_bench
  DIRECTORIES .
  PRIVATE graphir::graphir benchmark::benchmark_main)
