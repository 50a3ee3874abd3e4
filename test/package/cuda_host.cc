// A host that links graphir::cuda, and runs a model on the GPU if there is one.

#include <iostream>

#include "graphir/cuda/backend.h"
#include "graphir/eval/evaluator.h"
#include "graphir/support/status.h"
#include "graphir/text/parser.h"

namespace {

absl::Status Run() {
  using namespace graphir;  // NOLINT(google-build-using-namespace)
  GRAPHIR_ASSIGN_OR_RETURN(const auto device, OpenCudaBackend());
  GRAPHIR_ASSIGN_OR_RETURN(
      const Module module,
      ParseText("graph g(%x: f32[]) { %y = Add(%x, %x) return %y }"));
  GRAPHIR_ASSIGN_OR_RETURN(
      const NamedData outputs,
      Evaluate(module, {{"x", Tensor::Scalar(ElementType::kF32, 1.5)}},
               {.backend = device}));
  std::cout << outputs.at("y").tensor()->DoubleAt(0) << " from "
            << device->report().computed["Add"].runs << " kernel\n";
  return absl::OkStatus();
}

}  // namespace

int main() { std::cout << Run().message(); }
