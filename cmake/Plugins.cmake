# graphir::plugin is what a plugin links: the headers alone. Its symbols come
# from the program that loads it, as two copies of the core would not share
# interned names.

set(GRAPHIR_VERSION_INCLUDE ${PROJECT_BINARY_DIR}/include)

block()
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  foreach(header IN LISTS headers)
    file(SHA256 ${header} own)
    string(SHA256 digest "${digest}${own}")
  endforeach()
  string(SUBSTRING ${digest} 0 12 digest)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/version.h.in
    ${GRAPHIR_VERSION_INCLUDE}/graphir/version.h)
endblock()
set_source_files_properties(lib/pass/plugin.cc
  PROPERTIES INCLUDE_DIRECTORIES ${GRAPHIR_VERSION_INCLUDE})
if(NOT PROJECT_IS_TOP_LEVEL)
  # A host finds version.h as it would once that is installed.
  target_include_directories(graphir_core
    INTERFACE $<BUILD_INTERFACE:${GRAPHIR_VERSION_INCLUDE}>)
endif()
target_link_libraries(graphir_core PRIVATE ${CMAKE_DL_LIBS})

add_library(graphir_plugin INTERFACE)
add_library(graphir::plugin ALIAS graphir_plugin)
target_include_directories(graphir_plugin INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${GRAPHIR_VERSION_INCLUDE}>)
target_compile_features(graphir_plugin INTERFACE cxx_std_20)
target_link_libraries(graphir_plugin INTERFACE absl::status absl::statusor)

include(${CMAKE_CURRENT_LIST_DIR}/ExportToPlugins.cmake)
