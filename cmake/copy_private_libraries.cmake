# cmake -DLIBRARY=FILE -DPATCHELF=FILE -DNM=FILE -DSTRIP=FILE
#       -P copy_private_libraries.cmake
#
# Runs after each link of LIBRARY; PrivateLibraries.cmake says why.

cmake_minimum_required(VERSION 3.25)

function(run result)
  execute_process(COMMAND ${ARGN} OUTPUT_VARIABLE output
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} "${output}" PARENT_SCOPE)
endfunction()

cmake_path(GET LIBRARY PARENT_PATH home)
set(folder ${home}/graphir)
file(REMOVE_RECURSE ${folder})
file(MAKE_DIRECTORY ${folder})

run(listing ldd ${LIBRARY})
if(listing MATCHES "([^\t]+) => not found")
  message(FATAL_ERROR "${LIBRARY} needs ${CMAKE_MATCH_1}, which is not found")
endif()
string(REGEX MATCHALL "[^\t]+ => [^\n]+ \\(0x" entries "${listing}")

set(copies)
set(new_files)
set(new_symbols "")
foreach(entry IN LISTS entries)
  string(REGEX MATCH "(.+) => (.+) \\(0x" entry "${entry}")
  set(name ${CMAKE_MATCH_1})
  set(file ${CMAKE_MATCH_2})
  # A C library keeps its interface, so the host's copy serves as well. That
  # does not hold for the parts of Abseil and protobuf that look like one.
  run(symbols ${NM} --dynamic --defined-only --portability ${file})
  run(needs ldd ${file})
  if(NOT symbols MATCHES "(^|\n)_ZN" AND NOT needs MATCHES "lib(std)?c\\+\\+"
     AND NOT name MATCHES "^lib(absl|utf8)_")
    continue()
  endif()

  string(REGEX REPLACE "^lib" "libgraphir-" new_name ${name})
  list(APPEND new_files --replace-needed ${name} ${new_name})
  # Each line is "name[@version] type ...". The type A is for a version's name.
  # Demanglers take the suffix for that of a clone, so backtraces stay readable.
  string(REGEX REPLACE "[^\n]+ A [^\n]*\n" "" symbols "${symbols}\n")
  string(REGEX REPLACE "([^ @\n]+)[^\n]*\n" "\\1 \\1.graphir;" symbols "${symbols}")
  string(APPEND new_symbols "${symbols}")

  set(copy ${folder}/${new_name})
  run(ignored ${STRIP} --strip-unneeded -o ${copy} ${file})
  # It finds its C libraries where the original does.
  cmake_path(GET file PARENT_PATH origin)
  run(path ${PATCHELF} --print-rpath ${file})
  string(REPLACE "$ORIGIN" ${origin} path "${path}")
  string(REGEX REPLACE ":+$" "" path "$ORIGIN:${path}")
  run(ignored ${PATCHELF} --set-soname ${new_name} ${copy})
  run(ignored ${PATCHELF} --force-rpath --set-rpath ${path} ${copy})
  list(APPEND copies ${copy})
endforeach()

if(copies)
  list(REMOVE_DUPLICATES new_symbols)
  list(FILTER new_symbols INCLUDE REGEX " ")
  list(JOIN new_symbols "\n" new_symbols)
  set(map ${folder}/symbols.txt)
  file(WRITE ${map} "${new_symbols}\n")
  run(ignored ${PATCHELF} ${new_files} ${LIBRARY} ${copies})
  run(ignored ${PATCHELF} --rename-dynamic-symbols ${map} ${LIBRARY} ${copies})
  file(REMOVE ${map})
endif()
