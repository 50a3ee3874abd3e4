// The passes that convert to Circle.

#include <algorithm>
#include <functional>
#include <iterator>
#include <string>

#include "graphir/ir/walk.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/standard.h"
#include "graphir/passes/dce.h"
#include "graphir/passes/fuse_activations.h"
#include "graphir/passes/fuse_gru.h"
#include "graphir/passes/fuse_norm.h"
#include "graphir/passes/legalize.h"
#include "graphir/passes/simplify.h"
#include "graphir/passes/sink_transposes.h"
#include "graphir/support/status.h"
#include "passes/convert/conversions.h"
#include "passes/convert/to_circle/convertible.h"
#include "passes/convert/to_circle/steps.h"
#include "passes/fuse/rules.h"
#include "passes/legalize/sweep.h"

namespace graphir {
namespace to_circle {
namespace {

// From this opset on, operators have the meaning that the lowerings expect.
constexpr int64_t kOpset = 22;
constexpr int64_t kRmsNormOpset = 23;

// A builtin's type can carry a dynamic size onwards only if that has a name.
void NameDynamicSizes(Graph& main) {
  for (Value* input : main.inputs()) {
    if (input->type().is_static() || !IsConvertible(input->type())) continue;
    input->set_declared_type(input->type().MapDims([&](Dim dim) {
      return dim.is_static() || dim.is_symbol()
                 ? dim
                 : Dim::Symbol("size of " + input->name());
    }));
  }
}

// Annotations and training graphs would pin values, and Circle has no place for
// them.
Pass::Result DropNotesAndRaise(int64_t opset, PassContext& context) {
  Module& module = context.module();
  module.set_notes({});
  ForEachGraph(module, [](Graph& graph) {
    graph.set_notes({});
    for (GraphOutput& output : graph.outputs()) output.set_notes({});
    for (Node& node : graph.nodes()) node.set_notes({});
    for (Value* value : ValuesOf(graph)) {
      value->set_notes({});
      value->set_pinned(false);
    }
  });
  for (const auto& function : module.functions())
    opset = std::max(opset, function->opsets().Find("").value_or(0));
  GRAPHIR_RETURN_IF_ERROR(RaiseOpset(module, opset));
  SettleOpenSizes(module);
  NameDynamicSizes(module.main());
  return true;
}

// The sigmoid form has no builtin, and would only be taken apart again.
Pass FuseBuiltinGelus() {
  return ApplyRules(GeluRulesWithoutSwish(), "fuse-gelu");
}

void AddSignatureSide(Attributes& attributes, const std::string& side,
                      const std::vector<std::string>& names) {
  attributes.Set("signature0." + side + "_names", names);
  attributes.Set("signature0." + side + "s", Iota(std::ssize(names)));
}

// Drops what is left of ONNX, and gives the main graph a signature.
Pass::Result WriteInterface(PassContext& context) {
  Module& module = context.module();
  module.opsets() = {};
  module.opsets().Set(circle::kDomain, 1);
  for (const auto& function : module.functions())
    function->opsets() = module.opsets();
  const auto plain = [](const Type& type) { return type.WithDenotations(""); };
  ForEachGraph(module, [&](Graph& graph) {
    for (Value* value : ValuesOf(graph))
      value->set_declared_type(plain(value->type()));
    for (GraphOutput& output : graph.outputs())
      output.set_declared_type(plain(output.value().type()));
  });

  std::vector<std::string> inputs;
  for (const Value* input : module.main().inputs())
    inputs.push_back(input->name());
  std::vector<std::string> outputs;
  for (const GraphOutput& output : module.main().outputs())
    outputs.push_back(output.name());
  module.attributes() = {{"signature0.key", "serving_default"},
                         {"signature0.graph", 0}};
  AddSignatureSide(module.attributes(), "input", inputs);
  AddSignatureSide(module.attributes(), "output", outputs);
  return true;
}

std::vector<Pass> Conversion(const Target& target) {
  Target onnx = OnnxTarget();
  // These are not for ONNX Runtime here, and need none of its workarounds.
  onnx.lowerings.erase(ops::kGru);
  onnx.lowerings.erase(ops::kLstm);
  // `legalize` will see to the builtins that the runtime lacks.
  Target any_builtin = target;
  any_builtin.legal = {};
  constexpr int64_t kGrowth = legalize::kMostFoldedGrowth;
  const Pass dce = EliminateDeadCode();
  const bool has_rms_norm = target.lowerings.contains(ops::kRMSNormalization);
  std::vector<Pass> fusions = {FuseBuiltinGelus(), FuseGru(),
                               Simplify({.max_growth = kGrowth}), dce};
  if (has_rms_norm) fusions.push_back(FuseNorm());
  std::vector<Pass> passes = {
      Pass("raise-opset",
           std::bind_front(DropNotesAndRaise,
                           has_rms_norm ? kRmsNormOpset : kOpset)),
      InlineFunctions(),
      Pass::Repeat(std::move(fusions)).ForTarget(onnx),
      Decompose(target),
      KeepInfinities().ForTarget(onnx),
      LowerToChannelsLast().ForTarget(any_builtin),
      InStandardOperators(SinkTransposes())};
  if (target.format == "tflite") {
    passes.push_back(InStandardOperators(PreferDelegatedForms()));
    passes.push_back(LowerQuantization().ForTarget(any_builtin));
  }
  const Pass last_steps[] = {
      OutlineControlFlow().ForTarget(any_builtin),
      LowerOrRefuse().ForTarget(any_builtin),
      Pass("write-interface", WriteInterface),
      // Equal weights are merged before they are rearranged.
      Pass::Repeat({Pass::Repeat({Simplify({.max_growth = kGrowth}), dce}),
                    FuseActivations(), FuseIntegerKernels()})
          .ForTarget(any_builtin),
  };
  std::ranges::copy(last_steps, std::back_inserter(passes));
  return passes;
}

}  // namespace
}  // namespace to_circle

std::vector<Pass> ConversionToCircle(const Target& target) {
  return to_circle::Conversion(target);
}

}  // namespace graphir
