# graphir_library(NAME DIRECTORIES dir... PUBLIC lib... PRIVATE lib...) and
# graphir_executable(...) build every .cc file of the folders with the
# project's settings. None of those settings reaches a consumer.

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

function(_graphir_configure target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "DIRECTORIES;PUBLIC;PRIVATE")
  set(sources)
  foreach(folder IN LISTS arg_DIRECTORIES)
    file(GLOB files CONFIGURE_DEPENDS ${folder}/*.cc)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${files} PROPERTIES UNITY_GROUP ${group})
    list(APPEND sources ${files})
  endforeach()
  target_sources(${target} PRIVATE ${sources})
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target}
    SYSTEM PRIVATE ${GRAPHIR_BOOST_INCLUDE_DIR})
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    POSITION_INDEPENDENT_CODE ON
    UNITY_BUILD ${GRAPHIR_UNITY}
    UNITY_BUILD_MODE GROUP
    # Headers export what they declare with `#pragma GCC visibility`.
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    DEFINE_SYMBOL ""
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition
    $<$<BOOL:${GRAPHIR_WERROR}>:-Werror>)

  if(GRAPHIR_SANITIZERS)
    target_compile_options(${target} PRIVATE -fsanitize=${GRAPHIR_SANITIZERS}
      -fno-sanitize-recover=all -fno-omit-frame-pointer
      # With these, GCC cannot compile Abseil's constexpr tests of function
      # pointers. AddressSanitizer still catches a null that is followed.
      -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute)
    target_link_options(${target} PUBLIC -fsanitize=${GRAPHIR_SANITIZERS})
    # Keeps the Abseil tables in protobuf's headers laid out as in its library.
    target_compile_definitions(${target}
      PRIVATE NDEBUG_SANITIZER _GLIBCXX_ASSERTIONS)
  endif()

  # Parsing these takes longer than compiling most files does.
  list(LENGTH sources count)
  if(count GREATER 3)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <functional> <map> <memory> <optional> <span> <string>
      <unordered_map> <variant> <vector> <absl/status/statusor.h>
      <absl/container/hash_container_defaults.h> <absl/strings/str_cat.h>
      <boost/unordered/unordered_flat_map.hpp>
      <boost/unordered/unordered_flat_set.hpp> <graphir/eval/backend.h>
      <graphir/ops/registry.h> <graphir/ops/views.h> <graphir/pass/pass.h>)
  endif()
endfunction()

# Static or shared, as BUILD_SHARED_LIBS says.
function(_graphir_add_library name)
  set(target graphir_${name})
  add_library(${target} ${ARGN})
  add_library(graphir::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    # No two releases are binary compatible.
    SOVERSION ${PROJECT_VERSION}
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT GRAPHIR_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  # Clang leaves a sanitizer's symbols for the program to define, and a host may
  # have turned one on where it cannot be seen from here.
  if(PROJECT_IS_TOP_LEVEL AND NOT GRAPHIR_SANITIZERS
     AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

function(graphir_library name)
  _graphir_add_library(${name})
  _graphir_configure(graphir_${name} ${ARGN})
endfunction()

function(graphir_executable name)
  add_executable(${name})
  _graphir_configure(${name} ${ARGN})
endfunction()
