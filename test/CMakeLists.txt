find_package(Catch2 3 CONFIG REQUIRED)

graphir_executable(graphir_tests
  DIRECTORIES unit
  PRIVATE graphir::graphir graphir_c_objects Catch2::Catch2WithMain
          ${GRAPHIR_LIBONNX})
# Optimising the tests themselves only slows the build.
target_compile_options(graphir_tests PRIVATE -O0)
target_precompile_headers(graphir_tests PRIVATE
  <catch2/catch_test_macros.hpp> <catch2/generators/catch_generators.hpp>
  <catch2/matchers/catch_matchers_string.hpp>)

include(Catch)
catch_discover_tests(graphir_tests DISCOVERY_MODE PRE_TEST)

graphir_executable(graphir_memory_tests
  DIRECTORIES memory
  PRIVATE graphir::graphir Catch2::Catch2WithMain ${CMAKE_DL_LIBS})
target_compile_options(graphir_memory_tests PRIVATE -O0)
catch_discover_tests(graphir_memory_tests DISCOVERY_MODE PRE_TEST)

add_subdirectory(cuda)
add_subdirectory(fuzz)
add_subdirectory(package EXCLUDE_FROM_ALL)  # Built by test_package.py.
