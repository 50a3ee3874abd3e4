# Wraps each built-in target file in a string literal, as
# GRAPHIR_TABLES_GENERATED/tables/NAME.inc. It runs at configure time, so that
# tools which only read the compile commands find them.

set(GRAPHIR_TABLES_GENERATED ${PROJECT_BINARY_DIR}/generated)

block()
  file(GLOB_RECURSE tables CONFIGURE_DEPENDS
    ${PROJECT_SOURCE_DIR}/lib/targets/*.json)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${tables})
  foreach(table IN LISTS tables)
    cmake_path(GET table STEM name)
    file(READ ${table} text)
    file(CONFIGURE OUTPUT ${GRAPHIR_TABLES_GENERATED}/tables/${name}.inc
      CONTENT "R\"json(@text@)json\"\n" @ONLY)
  endforeach()
endblock()
