#include <optional>
#include <vector>

#include "graphir/eval/evaluator.h"
#include "graphir/ir/clone.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "lib/targets/onnx/onnx.h"

namespace graphir {
namespace {

// Scales are a few numbers, a few nodes away from a Shape.
constexpr int kMostNodes = 64;

// Copies what computes `value` from known data. False if that is not all.
// NOLINTNEXTLINE(misc-no-recursion): at most kMostNodes deep.
bool CopyCone(Value& value, Graph& graph, Cloner& cloner, int& room) {
  if (cloner.CopyOf(&value) != &value) return true;
  if (const std::optional<Tensor> data = ViewKnown(value)) {
    cloner.Map(value, graph.AddConstant(*data));
    return true;
  }
  const Node* node = value.producer();
  const OpInfo* info = node ? FindOpInfo(*node) : nullptr;
  if (!info || info->effect != Effect::kNone || !node->regions().empty() ||
      node->attributes().HasParameter() || room-- == 0)
    return false;
  for (Value* input : node->inputs()) {
    if (input && !CopyCone(*input, graph, cloner, room)) return false;
  }
  cloner.Clone(*node, Builder(graph));
  return true;
}

std::optional<Tensor> Compute(Value& value,
                              const std::shared_ptr<const Backend>& backend) {
  const Module& whole = value.graph().module();
  Module cone;
  cone.opsets() = whole.opsets();
  cone.set_op_registry(whole.op_registry());
  cone.limits() = whole.limits();
  Cloner cloner;
  int room = kMostNodes;
  if (!CopyCone(value, cone.main(), cloner, room)) return std::nullopt;
  cone.main().AddOutput(*cloner.CopyOf(&value)).set_name("scales");
  const absl::StatusOr<NamedData> results =
      Evaluate(cone, {}, {.backend = backend, .use_check_limits = true});
  const Tensor* data = results.ok() ? results->at("scales").tensor() : nullptr;
  return data ? std::optional(*data) : std::nullopt;
}

}  // namespace

int64_t FoldResizeScales(Module& module,
                         const std::shared_ptr<const Backend>& backend) {
  int64_t count = 0;
  ForEachNode(module, [&](Node& node) {
    Value* scales = Applies(node, Op("Resize")) ? node.input(1) : nullptr;
    if (!scales || ViewConstant(*scales)) return;
    if (const std::optional<Tensor> data = Compute(*scales, backend)) {
      node.SetInput(1, &node.graph().AddConstant(*data));
      ++count;
    }
  });
  return count;
}

}  // namespace graphir
