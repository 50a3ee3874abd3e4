// A host that links ONNX and protobuf itself, hands over a model in memory, and
// loads a plugin.

#include <iostream>
#include <string>

#include "graphir/onnx/export.h"
#include "graphir/onnx/import.h"
#include "graphir/pass/pipeline.h"
#include "graphir/pass/plugin_loader.h"
#include "onnx/checker.h"
#include "onnx/defs/parser.h"

int main(int argc, char** argv) {
  onnx::ModelProto model;
  const auto parsed = onnx::OnnxParser::Parse(model, R"(
    <ir_version: 9, opset_import: ["": 18]>
    g (float[4] x) => (float[4] y) { s = Softplus(x) t = Tanh(s) y = Mul(t, x) })");
  graphir::PassRegistry registry;
  if (!parsed.IsOK() || argc != 2 ||
      !graphir::LoadPlugin(argv[1], registry).ok())
    return 1;

  auto module = graphir::ImportOnnx(graphir::Buffer(model.SerializeAsString()));
  const auto passes = registry.Parse("fuse-mish", graphir::OnnxTarget());
  if (!module.ok() || !passes.ok() ||
      !graphir::Pipeline().Add(*passes).Run(*module).ok())
    return 1;
  const auto bytes = graphir::ExportOnnx(*module);
  if (!bytes.ok() || !model.ParseFromString(*bytes)) return 1;
  onnx::checker::check_model(model);
  for (const auto& node : model.graph().node())
    std::cout << node.op_type() << "\n";
}
