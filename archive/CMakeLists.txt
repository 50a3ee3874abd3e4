# The archives that run with no build environment. Their targets are built only
# on request, in the environment of `scripts/env.sh dev`, and write to dist/.
# They need static graphir libraries and the dependencies in .deps/.
#
# The names of the build's folders and of conda's are overwritten in every
# binary, so an assertion's file name starts with a run of slashes.
#
# Packing stops if a licence is missing. It takes them from conda's package
# cache, GNU's from /usr/share/common-licenses or $GRAPHIR_GNU_TEXTS, and
# NVIDIA's from the Toolkit or the file $GRAPHIR_CUDA_LICENCE.

# Adds `target`, which packs the executables PROGRAMS and the modules MODULES.
# OPTIONS go to finish.py.
function(_graphir_archive target name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "PROGRAMS;MODULES;OPTIONS")
  set(full_name ${name}-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(stage ${CMAKE_CURRENT_BINARY_DIR}/${full_name})
  set(dist ${PROJECT_BINARY_DIR}/dist)
  list(TRANSFORM arg_PROGRAMS REPLACE .+ "$<TARGET_FILE:\\0>")
  list(TRANSFORM arg_MODULES REPLACE .+ "$<TARGET_FILE:\\0>")
  add_custom_target(${target}
    COMMAND ${CMAKE_COMMAND} -DSTAGE=${stage} "-DPROGRAMS=${arg_PROGRAMS}"
            "-DMODULES=${arg_MODULES}"
            -P ${CMAKE_CURRENT_SOURCE_DIR}/stage.cmake
    # It collects licences with the same code as the wheel.
    COMMAND ${CMAKE_COMMAND} -E env
            PYTHONPATH=${PROJECT_SOURCE_DIR}/bindings/python
            python ${CMAKE_CURRENT_SOURCE_DIR}/finish.py ${stage} ${dist}
            --build ${PROJECT_BINARY_DIR} ${arg_OPTIONS}
    COMMENT "Packing ${full_name}.tar.gz"
    VERBATIM)
endfunction()

_graphir_archive(graphir_archive graphir PROGRAMS graphir_command)

# The tests build the emulated kernels.
if(GRAPHIR_CUDA AND GRAPHIR_TESTS)
  find_package(CUDAToolkit REQUIRED QUIET)
  _graphir_archive(graphir_cuda_archive graphir-cuda
    PROGRAMS graphir_command graphir_cuda_check graphir_cuda_emulated_check
    MODULES graphir_cuda_module graphir_cuda_emulated_module
    OPTIONS --cuda-runtime $<TARGET_FILE:CUDA::cudart_static>
            --cuda-version ${CUDAToolkit_VERSION_MAJOR})
endif()
