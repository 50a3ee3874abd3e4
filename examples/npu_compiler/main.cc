// The front end of a compiler for an NPU. It fits a model to the NPU's target
// file, leaves the rest to the CPU, and plans the memory of each part.
//
//   npu_compiler npu.json model.gir

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <memory>
#include <vector>

#include "graphir/io/model_file.h"
#include "graphir/ops/registry.h"
#include "graphir/pass/pipeline.h"
#include "graphir/passes/legalize.h"
#include "graphir/pattern/rule.h"
#include "graphir/support/status.h"
#include "graphir/targets/target_file.h"

namespace {

using namespace graphir;  // NOLINT(google-build-using-namespace)

const Op kRsqrt("npu", "Rsqrt");

// With a kernel, the rewrites that write the operator can be checked.
absl::Status ComputeRsqrt(KernelContext& context) {
  const Tensor* x = context.input(0) ? context.input(0)->tensor() : nullptr;
  if (!x || !IsFloat(x->element_type()))
    return absl::InvalidArgumentError("it needs a float tensor");
  std::vector<double> y = x->ToDoubles();
  for (double& number : y) number = 1 / std::sqrt(number);
  context.set_output(0, Tensor::FromDoubles(x->element_type(), x->dims(), y));
  return absl::OkStatus();
}

// The NPU has no division, and norms need this one.
Rule DivisionByRoot() {
  const pattern::Pattern x = pattern::Input("x");
  const pattern::Pattern square = pattern::Input("square");
  return Rule("rsqrt")
      .Match(x / Sqrt(square))
      .Replace(x * pattern::Call(kRsqrt, {square}));
}

// Gives each result the lowest free place, which it keeps until its last use.
absl::Status PlanMemory(const Graph& part) {
  std::map<int64_t, std::pair<int64_t, const Value*>>
      taken;  // Start: end, value.
  int64_t peak = 0;
  for (const Node& node : part.nodes()) {
    std::erase_if(taken, [&](const auto& block) {
      return std::ranges::all_of(
          block.second.second->uses(), [&](const Use& use) {
            return use.user() && use.user()->IsBefore(node);
          });
    });
    const Value& result = *node.output(0);
    if (!result.type().is_static())
      return absl::InvalidArgumentError(Describe(node) + " is dynamic");
    int64_t bytes = BitWidth(result.type().element_type()) / 8;
    for (const Dim dim : result.type().dims()) bytes *= dim.size();
    int64_t start = 0;
    for (const auto& [begin, block] : taken) {
      if (begin < start + bytes) start = block.first;
    }
    taken[start] = {start + bytes, &result};
    peak = std::max(peak, start + bytes);
    std::cout << "  " << node.op().ToString() << " writes " << bytes
              << " bytes at " << start << "\n";
  }
  std::cout << "  in all " << peak << " bytes\n";
  return absl::OkStatus();
}

absl::Status Compile(const char* target_file, const char* model_file) {
  GRAPHIR_ASSIGN_OR_RETURN(Target npu, LoadTarget(target_file));
  npu.has_fallback = true;
  npu.decompositions.push_back(AsDecomposition(DivisionByRoot()));
  auto kernels = std::make_shared<KernelTable>(CpuKernels());
  kernels->Register(kRsqrt, ComputeRsqrt);

  GRAPHIR_ASSIGN_OR_RETURN(Module module, LoadModel(model_file));
  auto operators = std::make_shared<OpRegistry>(OpRegistry::Of(module));
  operators->Register(
      kRsqrt, {.effect = Effect::kNone, .infer_types = [](TypeContext& c) {
                 c.set_result(0, c.input(0));
               }});
  module.set_op_registry(operators);

  Pipeline pipeline(
      {.target = npu, .check = Check::kModel, .backend = kernels});
  GRAPHIR_RETURN_IF_ERROR(
      pipeline.Add({Legalize(), Partition()}).Run(module).status());
  for (const Node& node : module.main().nodes()) {
    const Function* part = module.FindFunction(node.op());
    std::cout << (part ? "NPU: " : "CPU: ") << node.op().name() << "\n";
    if (part) GRAPHIR_RETURN_IF_ERROR(PlanMemory(part->body()));
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 3
          ? Compile(argv[1], argv[2])
          : absl::InvalidArgumentError("usage: npu_compiler TARGET.json MODEL");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
