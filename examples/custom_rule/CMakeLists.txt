cmake_minimum_required(VERSION 3.25)
project(fuse_mish LANGUAGES CXX)

if(NOT TARGET graphir::graphir)
  find_package(graphir 0.1 REQUIRED)
endif()
add_executable(fuse_mish main.cc)
target_link_libraries(fuse_mish PRIVATE graphir::graphir)
