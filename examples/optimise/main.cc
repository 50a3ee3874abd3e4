// Runs a target's default passes, as the command does:
//
//   optimise onnxruntime model.onnx fast.onnx    fuses GELU at any opset
//   optimise webgpu model.onnx web.onnx          also narrows Concats
//   optimise circle keras.tflite gru.circle      turns a loop into a GRU

#include <iostream>
#include <vector>

#include "graphir/io/model_file.h"
#include "graphir/pass/pipeline.h"
#include "graphir/passes/builtin.h"
#include "graphir/support/status.h"

namespace {

absl::Status Optimize(const char* name, const char* in, const char* out) {
  using namespace graphir;  // NOLINT(google-build-using-namespace)
  GRAPHIR_ASSIGN_OR_RETURN(const Target target, FindBuiltinTarget(name));
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Pass> passes,
                           BuiltinPasses().Parse("default", target));
  GRAPHIR_ASSIGN_OR_RETURN(Module module, LoadModel(in));
  GRAPHIR_ASSIGN_OR_RETURN(
      const Report report,
      Pipeline({.target = target}).Add(passes).Run(module));
  std::cout << report.ToText();
  return SaveModel(module, out);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 4 ? Optimize(argv[1], argv[2], argv[3])
                : absl::InvalidArgumentError("usage: optimise TARGET IN OUT");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
