#include <algorithm>
#include <optional>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/opset.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/ops/upgrades.h"
#include "lib/support/errors.h"
#include "lib/targets/onnx/onnx.h"
#include "lib/targets/onnxruntime/int8_moves.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir {
namespace {

constexpr int64_t kResizeModesOpset = 11;

bool LosesKernel(const Node& node, int64_t opset) {
  const int64_t now = node.graph().opset().value_or(opset);
  return now < opset && ort::LacksKernelAt(node, opset) &&
         !ort::LacksKernelAt(node, now);
}

// Respells the nodes that would no longer load. Returns those that stay.
std::vector<const Node*> RespellLostKernels(PassContext& context) {
  Module& module = context.module();
  const int64_t opset = context.target().opset;
  std::vector<Node*> pending;
  const auto add_if_lost = [&](Node& node) {
    if (LosesKernel(node, opset)) pending.push_back(&node);
  };
  ForEachNode(module, add_if_lost);
  std::vector<const Node*> lost;
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < pending.size(); ++i) {
    const Op op = pending[i]->op();
    const uint32_t first_new = module.node_id_limit();
    if (!ort::Respell(*pending[i])) {
      lost.push_back(pending[i]);
      continue;
    }
    context.Count(op.name());
    for (uint32_t id = first_new; id < module.node_id_limit(); ++id) {
      Node& fresh = *module.FindNode(id);
      InferTypes(fresh);
      add_if_lost(fresh);
    }
  }
  return lost;
}

// With a fallback, nothing would say that a node had moved there.
absl::Status CheckNoneFallsBack(const Module& module, const Target& target) {
  if (!target.has_fallback) return absl::OkStatus();
  const Node* first = nullptr;
  int64_t highest = target.opset;
  ForEachNode(module, [&](const Node& node) {
    const int64_t now = node.graph().opset().value_or(highest);
    if (target.legal.Lack(node)) return;
    for (; highest > now && target.legal.Lack(node, highest); --highest)
      first = &node;
  });
  if (!first) return absl::OkStatus();
  return Invalid("cannot raise the opset to ", target.opset, ": ", target.name,
                 " would no longer run ", Describe(*first),
                 HighestOpsetAdvice(highest), ": ",
                 advice::RaiseOpset(highest));
}

Pass::Result Raise(PassContext& context) {
  Module& module = context.module();
  const int64_t wanted = context.target().opset;
  const std::optional<int64_t> before = module.opsets().Find("");
  if (before && *before > wanted && context.target().max_opset == 0) {
    context.Warn(absl::StrCat("the model stays at opset ", *before,
                              ", which is above ", wanted, "; to lower it, ",
                              advice::LowerOpset(wanted)));
  }
  if (before < kResizeModesOpset && wanted >= kResizeModesOpset)
    context.Count("fold", FoldResizeScales(module, context.backend()));
  const std::vector<const Node*> lost = RespellLostKernels(context);
  if (lost.empty())
    GRAPHIR_RETURN_IF_ERROR(CheckNoneFallsBack(module, context.target()));
  int64_t highest = wanted;
  const auto is_lost = [&](const Node* node) {
    return LosesKernel(*node, highest);
  };
  if (!lost.empty()) highest = std::min(wanted, kNewestOpset);
  while (std::ranges::any_of(lost, is_lost)) --highest;
  // Another node may stop it even earlier.
  GRAPHIR_RETURN_IF_ERROR(RaiseTypedModule(module, highest));
  if (highest < wanted) {
    return Invalid("cannot raise the opset to ", wanted,
                   ": ONNX Runtime would no longer load ", Describe(*lost[0]),
                   HighestOpsetAdvice(highest), ": ",
                   advice::RaiseOpset(highest));
  }
  if (before < ort::kInt8MoveFaultOpset && wanted >= ort::kInt8MoveFaultOpset)
    context.Count("int8-pair", ort::PairInt8Moves(module));
  return module.opsets().Find("") != before;
}

}  // namespace

Pass RaiseToTarget() { return Pass("raise-opset", Raise).KeepingTypes(); }

}  // namespace graphir
