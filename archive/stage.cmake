# Copies PROGRAMS into STAGE/bin, and MODULES and the libraries that all of them
# load into STAGE/lib. STAGE.libraries lists where those libraries came from.
cmake_minimum_required(VERSION 3.25...4.4)

file(GET_RUNTIME_DEPENDENCIES
  EXECUTABLES ${PROGRAMS}
  MODULES ${MODULES}
  RESOLVED_DEPENDENCIES_VAR libraries
  # glibc must match the machine's loader, and cuBLAS comes with the Toolkit.
  PRE_EXCLUDE_REGEXES ^ld-linux "^lib(c|dl|m|mvec|pthread|rt|util)\\.so"
                      ^libcublas)

file(REMOVE_RECURSE ${STAGE})
function(copy_into folder)
  file(MAKE_DIRECTORY ${STAGE}/${folder})
  foreach(file IN LISTS ARGN)
    # A library gets the name that it is asked for by, so none needs a link.
    cmake_path(GET file FILENAME name)
    file(REAL_PATH ${file} source)
    file(COPY_FILE ${source} ${STAGE}/${folder}/${name})
  endforeach()
endfunction()
copy_into(bin ${PROGRAMS})
copy_into(lib ${MODULES} ${libraries})

list(JOIN libraries "\n" lines)
file(WRITE ${STAGE}.libraries "${lines}\n")
