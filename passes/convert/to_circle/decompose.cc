#include "passes/convert/to_circle/decompose.h"

#include <algorithm>
#include <unordered_map>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "passes/common/values.h"
#include "passes/convert/to_circle/appends.h"
#include "passes/convert/to_circle/convertible.h"
#include "passes/convert/to_circle/decomposer.h"
#include "passes/convert/to_circle/steps.h"

namespace graphir::to_circle {
namespace {

// The operators that are replaced by their definition in ONNX's schemas.
constexpr std::string_view kInlinedOperators[] = {
    "AffineGrid",      "BlackmanWindow",         "HammingWindow",
    "HannWindow",      "CenterCropPad",          "NegativeLogLikelihoodLoss",
    "RotaryEmbedding", "SoftmaxCrossEntropyLoss"};

const std::unordered_map<Op, Decomposition>& Decompositions() {
  static const absl::NoDestructor kAll([] {
    std::unordered_map<Op, Decomposition> all;
    for (const auto rows :
         {ActivationRows, AttentionRows, EinsumRows, FourierRows,
          NormalizationRows, RecurrentRows, SelectionRows, SequenceRows}) {
      for (const Row& row : rows()) all.emplace(row.op, row.decompose);
    }
    return all;
  }());
  return *kAll;
}

bool ReadsSequence(const Node& node) {
  return node.input(0) && node.input(0)->type().kind() == Type::Kind::kSequence;
}

// An empty result needs no computing, and adds nothing to a Concat.
bool DropEmptyTensors(Node& node) {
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

bool IsInlined(Op op) {
  return op.domain().empty() &&
         std::ranges::count(kInlinedOperators, op.name()) > 0;
}

}  // namespace

absl::Status CheckAddedBytes(int64_t added_bytes, const Module& module) {
  const int64_t limit = module.limits().check_bytes;
  if (added_bytes <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat(
      "converting needs too many tables and lists (limit check-bytes=", limit,
      ")"));
}

Pass::Result Decompose(Node& node, PassContext& context,
                       const Target& destination, int64_t& added_bytes) {
  const auto found = Decompositions().find(node.op());
  if (found == Decompositions().end() ||
      !(ReadsSequence(node) ? Validate(node).ok() : IsReady(node)))
    return false;
  Rewrite rewrite(context, node, node.op().ToString());
  rewrite.Write([&](Emitter& emit) {
    Decomposer decomposer(emit, destination, added_bytes);
    const Values results = found->second(decomposer);
    for (Value* output : node.outputs()) {
      if (!results.empty() && IsUsed(output))
        rewrite.Replace(output, At(results, output->index()));
    }
  });
  GRAPHIR_RETURN_IF_ERROR(CheckAddedBytes(added_bytes, context.module()));
  return rewrite.Commit();
}

bool HasDecomposition(Op op) { return Decompositions().contains(op); }

Pass DecomposeFor(const Target& destination) {
  return {"decompose", [destination](PassContext& context) {
            int64_t added_bytes = 0;
            bool changed = false;
            Appends appends;
            const auto step = [&](Node& node, PassContext&) -> Pass::Result {
              if (changed) InferTypes(node);
              if (DropEmptyTensors(node) || appends.Resolve(node, context))
                return changed = true;
              GRAPHIR_ASSIGN_OR_RETURN(const bool unrolled,
                                       Unroll(node, context));
              if (unrolled ||
                  (IsInlined(node.op()) && InlineDefinition(node, context)))
                return changed = true;
              Pass::Result done =
                  Decompose(node, context, destination, added_bytes);
              changed |= done.value_or(false);
              return done;
            };
            return Pass::OnEachNode("", step).Run(context);
          }};
}

std::vector<Op> DecomposedOperators() {
  std::vector<Op> all = OperatorsWithFormulas();
  for (const std::string_view name : kInlinedOperators) all.emplace_back(name);
  for (const auto& [op, decompose] : Decompositions()) all.push_back(op);
  return all;
}

}  // namespace graphir::to_circle
