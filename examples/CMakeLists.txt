foreach(example ivit_error ivit_training)
  graphir_executable(${example}
    DIRECTORIES ${example}
    PRIVATE graphir::core absl::str_format absl::strings)
  add_test(NAME example.${example} COMMAND ${example})
endforeach()
