cmake_minimum_required(VERSION 3.25)
project(own_onnx LANGUAGES CXX)

if(NOT TARGET graphir::onnx)
  find_package(ONNX CONFIG REQUIRED)
  find_package(graphir REQUIRED COMPONENTS onnx)
endif()
add_executable(own_onnx own_onnx.cc)
target_link_libraries(own_onnx
  PRIVATE graphir::onnx ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
graphir_export_to_plugins(own_onnx)
