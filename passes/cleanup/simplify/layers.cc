// Lets a MatMul do the work of the nodes round it.

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ops/dense_view.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/channels.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/builtins.h"
#include "passes/common/values.h"

namespace graphir::simplify {
namespace {

// `input` times a matrix, and maybe a bias that is the same for each row.
struct Dense {
  Value* input;
  Value* weights;
  Value* bias;
  std::vector<const Node*> nodes;

  Value* Emit(Emitter& emit) const {
    for (const Node* node : nodes) emit.rewrite().Cover(*node);
    if (builtins::IsBuiltin(*nodes[0])) {
      constexpr int kKeepDimsVersion = 5;
      NodeSpec spec = SpecOf(*nodes[0]);
      spec.inputs[0] = input;
      spec.attributes.Set("keep_num_dims", 1);
      return builtins::Reissue(emit, *nodes[0], std::move(spec),
                               kKeepDimsVersion);
    }
    Value* product = emit.Call(ops::kMatMul, {input, weights});
    return bias ? emit.Call(ops::kAdd, {product, bias}) : product;
  }
};

bool IsList(const Value* value) { return value->type().rank() == 1; }

std::optional<Dense> ProductOf(const Value* value, const Node& user) {
  const Node* node = SoleProducer(value, user);
  if (node && node->op() == builtins::Named("FULLY_CONNECTED")) {
    const std::optional<DenseView> view = ViewDense(*node);
    if (!view) return std::nullopt;
    return Dense{view->input, view->weights, view->bias, {node}};
  }
  const auto view =
      node && node->op().domain().empty() ? ViewDense(*node) : std::nullopt;
  if (!view || view->transposed || view->scale != 1 || view->bias_scale != 1 ||
      view->weights->type().rank() != 2 || (view->bias && !IsList(view->bias)))
    return std::nullopt;
  return Dense{view->input, view->weights, view->bias, {node}};
}

// The layer that computes `value` for `user` alone.
std::optional<Dense> DenseOf(const Value* value, const Node& user) {
  const Node* node = SoleProducer(value, user);
  const auto sum = node ? ViewArithmetic(*node) : std::nullopt;
  if (!sum || sum->op != ops::kAdd || builtins::IsBuiltin(*node))
    return ProductOf(value, user);
  const bool bias_is_first = IsList(sum->lhs);
  Value* bias = bias_is_first ? sum->lhs : sum->rhs;
  std::optional<Dense> dense =
      ProductOf(bias_is_first ? sum->rhs : sum->lhs, *node);
  if (!dense || dense->bias || !IsList(bias)) return std::nullopt;
  dense->bias = bias;
  dense->nodes.push_back(node);
  return dense;
}

}  // namespace

Pass::Result UnwrapDense(Node& node, PassContext& context) {
  std::optional<Dense> dense = DenseOf(node.input(0), node);
  if (!dense) return false;
  const Node* flatten = ProducerIn(node.graph(), *dense->input);
  if (!flatten || !IsReshape(*flatten)) return false;
  const std::span<const Dim> from = flatten->input(0)->type().dims();
  const std::span<const Dim> to = node.output(0)->type().dims();
  std::vector<Dim> matrix(dense->weights->type().dims().begin(),
                          dense->weights->type().dims().end());
  if (builtins::IsBuiltin(node)) {
    // FULLY_CONNECTED has a row of weights for each output.
    constexpr size_t kMostRank = 4;
    if (from.size() != to.size() || to.size() > kMostRank) return false;
    std::swap(matrix[0], matrix[1]);
  }
  if (to.size() < 2 || from.size() < to.size() || matrix[0].size() <= 0 ||
      matrix[1].size() <= 1 || to.back() != matrix[1])
    return false;
  const size_t leading = to.size() - 1;
  Dim width = 1;
  for (const Dim size : from.subspan(leading)) width = width * size;
  const bool merges_axes = from.size() > to.size();
  if (width != matrix[0] ||
      !std::ranges::equal(from.first(leading), to.first(leading)) ||
      (merges_axes && !dense->input->has_one_use()))
    return false;
  Rewrite rewrite(context, node, "chain.dense");
  rewrite.Cover(*flatten);
  return rewrite.ReplaceSite([&](Emitter& emit) {
    dense->input = flatten->input(0);
    if (merges_axes) {
      Ints shape(leading, 0);
      shape.push_back(width.size());
      dense->input = emit.Call(ops::kReshape, {dense->input, emit.List(shape)});
    }
    return dense->Emit(emit);
  });
}

// Unlike BATCH_MATMUL, it can take on a bias and an activation.
Pass::Result UseFullyConnected(Node& node, PassContext& context,
                               int64_t max_growth) {
  const auto dense = node.op() == builtins::Named("BATCH_MATMUL")
                         ? ViewDense(node)
                         : std::nullopt;
  if (!dense || ElementOf(dense->input) != ElementType::kF32 ||
      !ViewConstant(*dense->weights) ||
      dense->input->type().dims().size() < 2 ||
      !dense->input->type().is_static() ||
      !MayReplaceWeights(*dense->weights, max_growth))
    return false;
  return Rewrite(context, node, "chain.dense").ReplaceSite([&](Emitter& emit) {
    Value* columns = dense->transposed ? emit.Transpose(dense->weights, {1, 0})
                                       : dense->weights;
    return emit.Call(ops::kMatMul, {dense->input, columns});
  });
}

// A Mul by one number for all channels stays: attention absorbs such a scale at
// no cost, and the weights need not be read.
Pass::Result ScaleDense(Node& node, PassContext& context) {
  if (node.op() != ops::kMul) return false;
  const std::optional<ChannelOperand> scale = ViewChannelOperand(node);
  if (!scale || !scale->axis || !IsSafeScale(scale->data)) return false;
  const Node* move = SoleProducer(scale->input, node);
  const auto transpose = move ? ViewTranspose(*move) : std::nullopt;
  std::optional<Dense> dense = transpose ? DenseOf(transpose->input, *move)
                                         : DenseOf(scale->input, node);
  const size_t last = scale->input->type().dims().size() - 1;
  const auto is_own = [](const Value* weights) {
    return !weights || (weights->has_one_use() && ViewConstant(*weights));
  };
  if (!dense || dense->nodes[0]->op() != ops::kMatMul ||
      !is_own(dense->weights) || (dense->bias && !ViewConstant(*dense->bias)) ||
      MayRound(dense->bias) ||
      dense->weights->type().dims()[1] != scale->data.num_elements() ||
      (transpose
           ? std::cmp_not_equal(transpose->permutation[*scale->axis], last)
           : *scale->axis != last))
    return false;
  Rewrite rewrite(context, node, "scale");

  return rewrite.ReplaceSite([&](Emitter& emit) {
    Value* factors =
        IsList(scale->constant)
            ? scale->constant
            : emit.Call(ops::kReshape, {scale->constant, emit.List({-1})});
    for (Value** weights : {&dense->weights, &dense->bias}) {
      if (*weights) *weights = emit.Call(ops::kMul, {*weights, factors});
    }
    Value* result = dense->Emit(emit);
    if (transpose) {
      rewrite.Cover(*move);
      result = emit.Call(ops::kTranspose, {result}, move->attributes());
    }
    return result;
  });
}

}  // namespace graphir::simplify
