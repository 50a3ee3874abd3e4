# graphir_export_to_plugins(EXECUTABLE) lets the plugins that it loads use all
# of the graphir libraries that it links.
function(graphir_export_to_plugins executable)
  get_target_property(type graphir::core TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    target_link_options(${executable} PRIVATE LINKER:--no-as-needed)
    return()
  endif()
  set_target_properties(${executable} PROPERTIES ENABLE_EXPORTS ON)
  foreach(name core passes onnx circle graphir)
    foreach(library graphir_${name} graphir::${name})
      set_property(TARGET ${executable}
        PROPERTY LINK_LIBRARY_OVERRIDE_${library} WHOLE_ARCHIVE)
    endforeach()
  endforeach()
endfunction()
