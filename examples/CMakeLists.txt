foreach(example custom_backend custom_operator host_compiler ivit_error
                ivit_training)
  graphir_executable(${example}
    DIRECTORIES ${example}
    PRIVATE graphir::passes absl::str_format absl::strings)
  add_test(NAME example.${example} COMMAND ${example})
endforeach()
graphir_executable(optimise DIRECTORIES optimise PRIVATE graphir::graphir)
graphir_executable(npu_compiler
  DIRECTORIES npu_compiler PRIVATE graphir::graphir)
add_test(NAME example.npu_compiler COMMAND npu_compiler npu.json model.gir
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/npu_compiler)
set_tests_properties(example.npu_compiler PROPERTIES
  PASS_REGULAR_EXPRESSION "^NPU: part_0\n.*npu.Rsqrt.*CPU: Softmax\n$")

# These are projects of their own, which test/command builds against the
# installed package. Here they only get compile commands, for clang-tidy.
add_subdirectory(custom_rule EXCLUDE_FROM_ALL)
add_subdirectory(plugin EXCLUDE_FROM_ALL)
