# The least version of each dependency. Configuring stops at one that is older
# or missing, and says what it needs, where the compiler would only fail.

set(_graphir_least_absl 20240722)
set(_graphir_least_Boost 1.81)
set(_graphir_least_CLI11 2.4)
set(_graphir_least_flatbuffers 23.5.26)
set(_graphir_least_hwy 1.3)
set(_graphir_least_libzip 1.7)
set(_graphir_least_nlohmann_json 3.11)
set(_graphir_least_ONNX 1.22)

function(_graphir_refuse name found)
  message(FATAL_ERROR
    "graphir needs ${name} ${_graphir_least_${name}} or later, but found "
    "${found}. Install that, and name its prefix in CMAKE_PREFIX_PATH in a new "
    "build folder. `source scripts/env.sh` does so for all dependencies.")
endfunction()

# A package states no version if it is built from its latest sources.
function(_graphir_check_version name version place)
  if(version AND version VERSION_LESS _graphir_least_${name})
    _graphir_refuse(${name} "${version} in ${place}")
  endif()
endfunction()

macro(graphir_find_package name)
  if("${name}" STREQUAL "absl")
    # Told a version, it would accept no later one.
    find_package(absl CONFIG)
  else()
    find_package(${name} ${_graphir_least_${name}} CONFIG)
  endif()
  if(${name}_FOUND)
    _graphir_check_version(${name} "${${name}_VERSION}" "${${name}_DIR}")
  else()
    # find_package has just listed the files that it turned down.
    _graphir_refuse(${name} "none that fits")
  endif()
endmacro()

# Sets GRAPHIR_BOOST_INCLUDE_DIR. Boost's headers may come without its package.
function(graphir_find_boost_headers)
  find_path(GRAPHIR_BOOST_INCLUDE_DIR boost/version.hpp)
  if(NOT GRAPHIR_BOOST_INCLUDE_DIR)
    _graphir_refuse(Boost "none")
  endif()
  file(STRINGS ${GRAPHIR_BOOST_INCLUDE_DIR}/boost/version.hpp line
    REGEX "define BOOST_LIB_VERSION")
  string(REGEX REPLACE ".*\"([0-9]+)_([0-9]+).*" "\\1.\\2" version "${line}")
  _graphir_check_version(Boost ${version} ${GRAPHIR_BOOST_INCLUDE_DIR})
endfunction()
