# graphir_make_dependencies_private(LIBRARY) gives a shared library copies of
# its own of the C++ libraries that it needs, in graphir/ beside it.
#
# Hiding the library's own symbols is not enough. A process has one namespace,
# so libonnx would call the host's protobuf, and get the host's older libstdc++.
# In the copies each file and each symbol has a new name, so nothing of the
# host's can be taken for them, nor they for the host's.

function(_graphir_can_rename_symbols result patchelf)
  execute_process(COMMAND ${patchelf} --help
    OUTPUT_VARIABLE help ERROR_VARIABLE help)
  if(NOT help MATCHES rename-dynamic-symbols)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_program(GRAPHIR_PATCHELF patchelf VALIDATOR _graphir_can_rename_symbols)

function(graphir_make_dependencies_private target)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/copy_private_libraries.cmake)
  foreach(property BUILD_RPATH INSTALL_RPATH)
    set_property(TARGET ${target} APPEND PROPERTY ${property} $ORIGIN/graphir)
  endforeach()
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
  add_custom_command(TARGET ${target} POST_BUILD
    COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:${target}>
            -DPATCHELF=${GRAPHIR_PATCHELF} -DNM=${CMAKE_NM}
            -DSTRIP=${CMAKE_STRIP} -P ${script}
    VERBATIM)
endfunction()
