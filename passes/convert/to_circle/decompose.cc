// Legalises a model for Circle while it still has standard operators.

#include <algorithm>
#include <functional>
#include <memory>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "graphir/passes/dce.h"
#include "graphir/passes/simplify.h"
#include "graphir/pattern/rule.h"
#include "graphir/support/status.h"
#include "passes/common/values.h"
#include "passes/convert/to_circle/convertible.h"
#include "passes/convert/to_circle/steps.h"
#include "passes/legalize/planner.h"
#include "passes/legalize/sweep.h"

namespace graphir::to_circle {
namespace {

// An empty result needs no computing, and adds nothing to a Concat.
Pass::Result DropEmptyTensors(Node& node, PassContext& /*context*/) {
  bool changed = false;
  for (Value* output : node.outputs()) {
    if (!IsUsed(output) || !IsConvertible(output->type()) ||
        !IsEmpty(output->type()))
      continue;
    output->ReplaceAllUsesWith(node.graph().AddConstant(
        Tensor::FromDoubles(ElementOf(output), SizesOf(output), {})));
    changed = true;
  }
  if (node.op() != ops::kConcat || !IsUsed(node.output(0)) ||
      !HasConvertibleOperands(node) || !IsConvertible(node.output(0)->type()))
    return changed;
  Values parts(node.inputs().begin(), node.inputs().end());
  if (std::erase_if(parts, [](const Value* part) {
        return part && IsEmpty(part->type());
      }) == 0)
    return changed;
  node.SetInputs(parts);
  return true;
}

// Below opset 14 exporters spell HardSwish out, but Circle has a builtin.
Rule HardSwishRule() {
  using namespace pattern;  // NOLINT(google-build-using-namespace)
  const Pattern x = Input("x", IsOneOf({ElementType::kF32}));
  return Rule("HardSwish")
      .Match(x * Call(Op("HardSigmoid"), {x}).With("alpha", 1.0 / 6))
      .Replace(Call(Op("HardSwish"), {x}));
}

// A loop that can be a WHILE is still unrolled if that makes it short.
bool IsBetterAsSubgraphs(const Node& node) {
  constexpr double kFewNodes = 256;
  const std::optional<double> unrolled = legalize::NodesOnceUnrolled(node);
  if (!unrolled) return true;
  bool is_static = true;
  ForEachNode(*node.regions().front(), [&](const Node& inner) {
    for (const Value* output : inner.outputs()) {
      // Inference leaves the rank of the condition open.
      is_static &= !output || output->type().is_static() ||
                   ElementOf(output) == ElementType::kBool;
    }
  });
  return is_static && !WhyNoSubgraphs(node) &&
         (*unrolled > kFewNodes ||
          !legalize::WhyNoRoomFor(2 * kFewNodes, node.graph().module())
               .empty());
}

// Tries the lowering in a graph that is thrown away.
absl::Status CheckLowering(const Node& node, const Lowering& lowering,
                           const Target& destination) {
  const std::unique_ptr<Graph> scratch = node.graph().CreateDetached();
  NodeSpec spec = SpecToLower(node);
  if (node.op() == ops::kGru) spec.num_outputs = 2;
  GRAPHIR_ASSIGN_OR_RETURN(const Values results,
                           lowering(Builder(*scratch), std::move(spec)));
  if (!results.front() && IsUsed(node.output(0)))
    return absl::InvalidArgumentError("needs the state of every step");
  legalize::Foldables foldables;
  for (const Node& builtin : scratch->nodes()) {
    if (foldables.Add(builtin)) continue;
    if (const auto lack = destination.legal.Lack(builtin)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "needs ", *lack, ", which ", destination.name, " lacks"));
    }
  }
  return absl::OkStatus();
}

bool IsResolved(Op op) {
  static const absl::NoDestructor kResolved(ResolvedOperators());
  return std::ranges::count(*kResolved, op) > 0;
}

bool ReadsSequence(const Node& node) {
  return node.input(0) && node.input(0)->type().kind() == Type::Kind::kSequence;
}

// What cannot be converted at all is left to LowerOrRefuse, which says why.
absl::Status CheckConvertible(const Target& destination, const Node& node) {
  const Op op = node.op();
  const auto lacks = [&] {
    return absl::InvalidArgumentError(absl::StrCat(
        "needs ", op.ToString(), ", which ", destination.name, " lacks"));
  };
  if (!node.regions().empty())
    return IsBetterAsSubgraphs(node) ? absl::OkStatus() : lacks();
  const auto lowering = destination.lowerings.find(op);
  const bool has_lowering = lowering != destination.lowerings.end();
  // These have builtins for just some of their forms.
  const bool is_sure = has_lowering && destination.legal.empty() &&
                       op != ops::kGru && op != ops::kLstm &&
                       op != ops::kRMSNormalization;
  if (is_sure || op.domain() == circle::kDomain || IsResolved(op))
    return absl::OkStatus();
  const bool is_inlined =
      std::ranges::count(legalize::InlinedOperators(), op) > 0;
  if (!(ReadsSequence(node) ? legalize::Validate(node).ok()
        : is_inlined        ? HasConvertibleOperands(node)
                            : IsReady(node)))
    return absl::OkStatus();
  return has_lowering ? CheckLowering(node, lowering->second, destination)
                      : lacks();
}

// Any form of what the table has, or of what the target can decompose.
Target WithinReach(const Target& destination) {
  Target target = legalize::WithoutLimits(destination);
  for (const Op op : destination.legal.operators()) target.legal.Allow(op);
  for (const Decomposition& decomposition : destination.decompositions) {
    if (decomposition.op) target.legal.Allow(*decomposition.op);
  }
  return target;
}

}  // namespace

Target StandardOperatorsFor(const Target& destination) {
  Target target = OnnxTarget();
  // Nothing is for ONNX Runtime here, so nothing needs its workarounds.
  target.lowerings = OpsetSpellings();
  target.accepts = nullptr;
  target.limits = std::bind_front(CheckConvertible, destination);
  return target;
}

Pass::Result Respell(Node& node, PassContext& context,
                     const std::function<Values(Decomposer&)>& write) {
  Rewrite rewrite(context, node, node.op().name());
  rewrite.Write([&](Emitter& emit) {
    Decomposer decomposer(emit, context.target());
    const Values results = write(decomposer);
    for (size_t i = 0; i < results.size(); ++i)
      rewrite.Replace(node.output(i), results[i]);
  });
  return rewrite.Commit();
}

Pass Decompose(const Target& destination) {
  const Target exact = StandardOperatorsFor(destination);
  const Target simple =
      StandardOperatorsFor(legalize::WithoutLimits(destination));
  std::vector<Pass> steps = {
      ApplyRules({HardSwishRule()}, "fuse-hard-swish").ForTarget(exact).Quiet(),
      Pass::OnEachNode("drop-empty-tensors", DropEmptyTensors)};
  if (destination.format == "tflite") {
    steps.push_back(MaskByArithmetic().ForTarget(OnnxTarget()));
    steps.push_back(RemoveNanGuards().ForTarget(OnnxTarget()));
  }
  steps.push_back(FindMaskedRows().ForTarget(OnnxTarget()));
  // Where no way ends in the runtime's table, one that ends near it or in any
  // builtins may still help, as those have decompositions of their own.
  if (!destination.legal.empty()) {
    const std::string name = "decompose-for-" + destination.name;
    steps.push_back(legalize::Sweep(name, exact));
    steps.push_back(
        legalize::Sweep(name, StandardOperatorsFor(WithinReach(destination))));
  }
  steps.push_back(legalize::Sweep("decompose", simple));
  // Simplifying must not bring back what was decomposed.
  Target onnx = OnnxTarget();
  onnx.limits = exact.limits;
  steps.push_back(Simplify({.max_growth = legalize::kMostFoldedGrowth})
                      .ForTarget(onnx)
                      .Quiet());
  steps.push_back(EliminateDeadCode());
  return Pass::Repeat(std::move(steps));
}

}  // namespace graphir::to_circle
