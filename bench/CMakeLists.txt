find_package(benchmark CONFIG REQUIRED)

graphir_executable(graphir_bench
  DIRECTORIES .
  PRIVATE graphir::graphir benchmark::benchmark_main)

graphir_executable(graphir_bench_evaluate
  DIRECTORIES evaluate
  PRIVATE graphir::graphir absl::strings)
