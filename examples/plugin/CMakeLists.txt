cmake_minimum_required(VERSION 3.25)
project(mish LANGUAGES CXX)

if(NOT TARGET graphir::plugin)
  find_package(graphir 0.1 REQUIRED COMPONENTS plugin)
endif()
add_library(mish MODULE plugin.cc)
target_link_libraries(mish PRIVATE graphir::plugin)
