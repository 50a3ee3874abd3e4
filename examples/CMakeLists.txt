foreach(example custom_backend custom_operator host_compiler ivit_error
                ivit_training)
  graphir_executable(${example}
    DIRECTORIES ${example}
    PRIVATE graphir::passes absl::str_format absl::strings)
  add_test(NAME example.${example} COMMAND ${example})
endforeach()
graphir_executable(optimise DIRECTORIES optimise PRIVATE graphir::graphir)

# These are projects of their own, which test/command builds against the
# installed package. Here they only get compile commands, for clang-tidy.
add_subdirectory(custom_rule EXCLUDE_FROM_ALL)
add_subdirectory(plugin EXCLUDE_FROM_ALL)
