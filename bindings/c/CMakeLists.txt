# libgraphir.so. The unit tests link its objects, so that the sanitizers see
# them.

add_library(graphir_c_objects OBJECT)
_graphir_configure(graphir_c_objects DIRECTORIES . PRIVATE graphir::graphir)
target_compile_definitions(graphir_c_objects
  PRIVATE GRAPHIR_VERSION="${PROJECT_VERSION}")
# Its files are so short that together they compile about as fast as one does.
set_target_properties(graphir_c_objects PROPERTIES
  UNITY_BUILD ON
  DISABLE_PRECOMPILE_HEADERS ON
  EXCLUDE_FROM_ALL ON)

# A sanitizer must see the C++ runtime, which the library hides.
if(NOT GRAPHIR_C_API OR GRAPHIR_SANITIZERS
   OR CMAKE_CXX_FLAGS MATCHES -fsanitize)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/PrivateLibraries.cmake)
if(NOT GRAPHIR_PATCHELF)
  message(WARNING "libgraphir.so will not be built, as that needs patchelf "
    "0.18 or later. Install it, or pass -DGRAPHIR_C_API=OFF.")
  return()
endif()

_graphir_add_library(c SHARED $<TARGET_OBJECTS:graphir_c_objects>)
target_link_libraries(graphir_c PRIVATE graphir::graphir)
target_include_directories(graphir_c
  INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(graphir_c
  PRIVATE LINKER:--version-script=${exports} LINKER:--as-needed)
set_target_properties(graphir_c PROPERTIES
  OUTPUT_NAME graphir
  # It changes only if a compiled program would stop working.
  SOVERSION 1
  LINK_DEPENDS ${exports})
graphir_make_dependencies_private(graphir_c)
