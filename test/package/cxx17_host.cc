// A C++17 program with a protobuf and an Abseil of its own, which it uses
// before, within and after a run of graphir. test_c_api.py builds it with the
// system's compiler and libraries.

#include <iostream>
#include <stdexcept>
#include <string>

#include "absl/base/config.h"
#include "absl/status/status.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "graphir/c_api.h"

namespace {

// Goes through the parser, reflection and the pool of generated types.
std::string ThroughProtobuf(const std::string& text) {
  google::protobuf::FileDescriptorProto message;
  message.set_name(text);
  google::protobuf::FileDescriptorProto copy;
  if (!copy.ParseFromString(message.SerializeAsString())) return "unreadable";
  return copy.GetReflection()->GetString(copy, copy.GetDescriptor()->field(0));
}

graphir_status PrintOperator(graphir_rewrite, graphir_node node, void*) {
  graphir_node_info info = {};
  info.struct_size = sizeof info;
  if (const graphir_status status = graphir_node_get_info(node, &info))
    return status;
  std::cout << absl::UnknownError(ThroughProtobuf(info.op)).message() << " ";
  return GRAPHIR_OK;
}

graphir_status Throw(graphir_rewrite, graphir_node, void*) {
  throw std::runtime_error("from the host");
}

graphir_status Run(graphir_module model, graphir_pass_callback callback,
                   graphir_module* result) {
  const graphir_pass pass = {"host", callback, nullptr};
  graphir_optimize_options options = {};
  options.struct_size = sizeof options;
  options.opset = 20;
  options.passes = "default,host";
  options.own_passes = &pass;
  options.num_own_passes = 1;
  return graphir_optimize(model, &options, result, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::cout << ThroughProtobuf("Abseil") << " " << ABSL_LTS_RELEASE_VERSION
            << "\n";
  graphir_module model = {};
  graphir_module result = {};
  bool equal = false;
  if (graphir_module_load(argv[1], nullptr, &model) ||
      Run(model, PrintOperator, &result) ||
      graphir_verify(model, result, nullptr, &equal, nullptr) ||
      graphir_module_save(result, argv[2], nullptr)) {
    std::cerr << graphir_last_error() << "\n";
    return 1;
  }
  std::cout << "\n" << ThroughProtobuf(equal ? "equal" : "different") << "\n";
  if (Run(model, Throw, &result)) std::cout << graphir_last_error() << "\n";
  // graphir's libonnx cannot have registered its messages here.
  return google::protobuf::DescriptorPool::generated_pool()
                 ->FindMessageTypeByName("onnx.ModelProto")
             ? 1
             : 0;
}
