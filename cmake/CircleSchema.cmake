# Generates the accessors and the reflection data of lib/circle/circle.fbs into
# GRAPHIR_CIRCLE_GENERATED. It runs at configure time, so that tools which only
# read the compile commands find the headers.

set(GRAPHIR_CIRCLE_GENERATED ${PROJECT_BINARY_DIR}/generated)

block()
  set(schema ${PROJECT_SOURCE_DIR}/lib/circle/circle.fbs)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema})
  find_program(GRAPHIR_FLATC flatc REQUIRED)
  set(fresh ${GRAPHIR_CIRCLE_GENERATED}/fresh)
  execute_process(
    COMMAND ${GRAPHIR_FLATC} --cpp --scoped-enums --bfbs-gen-embed
            --bfbs-builtins -o ${fresh} ${schema}
    COMMAND_ERROR_IS_FATAL ANY)
  foreach(name circle_generated.h circle_bfbs_generated.h)
    file(COPY_FILE ${fresh}/${name} ${GRAPHIR_CIRCLE_GENERATED}/${name}
      ONLY_IF_DIFFERENT)
  endforeach()
endblock()
