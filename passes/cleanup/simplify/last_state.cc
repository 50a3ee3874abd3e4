// Reads the last step of a recurrent layer from its second result. PyTorch's
// `gru(x)[0][:, -1]` takes it from the first, which some runtimes lack.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/values.h"

namespace graphir::simplify {
namespace {

constexpr int kMostMoves = 4;
constexpr int64_t kUnitAxis = -1;

// The layer's result that has only been moved to give `value`. `axes` gets, for
// each axis of that, the result's.
Node* LayerBehind(const Value* value, Ints& axes,
                  std::vector<const Node*>& moves) {
  for (int i = 0; i <= kMostMoves && value->has_one_use(); ++i) {
    Node* node = value->producer();
    if (!node) return nullptr;
    if (Applies(*node, ops::kGru) || Applies(*node, ops::kLstm)) {
      if (value->index() != 0 || value->type().rank() != 4) return nullptr;
      axes = Iota(4);
      break;
    }
    if (!ViewTranspose(*node) && !IsReshape(*node)) return nullptr;
    moves.insert(moves.begin(), node);
    value = node->input(0);
  }
  for (const Node* move : moves) {
    if (axes.empty()) return nullptr;
    const std::optional<TransposeView> view = ViewTranspose(*move);
    axes = view ? Permuted(axes, view->permutation)
                : Regrouped(axes, DimsOf(move->input(0)),
                            DimsOf(move->output(0)), kUnitAxis)
                      .value_or(Ints());
  }
  return axes.empty() ? nullptr : value->producer();
}

}  // namespace

Pass::Result TakeLastState(Node& node, PassContext& context) {
  constexpr size_t kLengths = 4;
  if (node.op() != ops::kGather && node.op() != ops::kSlice) return false;
  const std::optional<PartView> part = ViewPart(*node.output(0));
  if (!part || part->size != 1) return false;
  Ints axes;
  std::vector<const Node*> moves;
  Node* layer = LayerBehind(part->input, axes, moves);
  if (!layer || &layer->graph() != &node.graph() || axes[part->axis] != 0 ||
      layer->input(kLengths) ||
      layer->attributes().GetOr<int64_t>("layout", 0) != 0)
    return false;
  const auto way =
      layer->attributes().GetOr<std::string>("direction", "forward");
  if (!(way == "forward" && part->start == part->whole - 1) &&
      !(way == "reverse" && part->start == 0))
    return false;

  Rewrite rewrite(context, node, "chain.last-state", layer->op().name());
  rewrite.Cover(*layer);
  for (const Node* move : moves) rewrite.Cover(*move);
  return rewrite.ReplaceSite([&](Emitter& emit) {
    Value* last = layer->output(1);
    if (!last) {
      Require(!IsUsed(layer->output(2)), "would run its layer twice");
      // The layer is as the runtime had it, so it goes through no lowering.
      NodeSpec spec = SpecOf(*layer);
      spec.num_outputs = 2;
      last = Emitter(emit.builder()).Emit(std::move(spec))[1];
      last->producer()->OmitOutput(0);
    }
    // From [1, batch, channel] to the axes of the part.
    Ints units;
    Ints order;
    if (part->drops_axis)
      axes.erase(axes.begin() + static_cast<ptrdiff_t>(part->axis));
    for (int64_t i = 0; i < std::ssize(axes); ++i) {
      if (axes[i] < 2) units.push_back(i);
      if (axes[i] >= 2) order.push_back(axes[i] - 2);
    }
    if (order.size() < 2) return emit.Reshape(last, SizesOf(node.output(0)));
    return emit.Unsqueeze(emit.Transpose(emit.Squeeze(last, {0}), order),
                          units);
  });
}

}  // namespace graphir::simplify
