#include "lib/pattern/reduction.h"

#include <algorithm>
#include <utility>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/pattern/spelling.h"

namespace graphir::pattern::internal {
namespace {

const Op kGlobalAveragePool("GlobalAveragePool");
const Op kReduceSum("ReduceSum");

// Counts `axes` from the end, and sorts them. Nothing if they are no valid set.
std::optional<Ints> FromEnd(Ints axes, const Type& type) {
  for (int64_t& axis : axes) {
    if (axis < 0 && !type.rank()) continue;
    const std::optional<size_t> index = NormalizeAxis(axis, type);
    if (!index) return std::nullopt;
    axis = static_cast<int64_t>(*index) - std::ssize(type.dims());
  }
  std::ranges::sort(axes);
  if (axes.empty() || std::ranges::adjacent_find(axes) != axes.end())
    return std::nullopt;
  return axes;
}

std::optional<Reduction> ReadNode(Op op, Node& node) {
  Value* input = node.input(0);
  if (!input) return std::nullopt;
  const int64_t rank = std::ssize(input->type().dims());
  if (op == ops::kReduceMean && Applies(node, kGlobalAveragePool) && rank > 2)
    return Reduction{input, Iota(2 - rank, 0), true, {&node}};

  const std::optional<StandardCall> foreign = AsStandardCall(node);
  const Attributes& attributes =
      foreign ? foreign->attributes : node.attributes();
  if ((foreign ? foreign->op : node.op()) != op) return std::nullopt;
  std::optional<Ints> axes =
      foreign ? attributes.GetOr("axes", Ints()) : ViewAxes(node);
  const auto keeps_dims = attributes.GetOr<int64_t>("keepdims", 1);
  if (!axes || !keeps_dims) return std::nullopt;
  if (axes->empty() &&
      attributes.GetOr<int64_t>("noop_with_empty_axes", 0) == 0)
    axes = Iota(-rank, 0);
  axes = FromEnd(*std::move(axes), input->type());
  if (!axes) return std::nullopt;
  return Reduction{input, *std::move(axes), *keeps_dims == 1, {&node}};
}

// Whether `node` gives the reduced axes back, each with size 1.
bool RestoresAxes(const Node& node, const Reduction& reduction) {
  const Type& result = node.output(0)->type();
  if (reduction.keeps_dims) return false;
  if (node.op() == ops::kUnsqueeze) {
    const std::optional<Ints> axes = ViewAxes(node);
    return axes && FromEnd(*axes, result) == reduction.axes;
  }
  const Type& whole = reduction.input->type();
  if (!whole.rank()) return false;
  std::vector<Dim> dims(whole.dims().begin(), whole.dims().end());
  for (const int64_t axis : reduction.axes) dims.end()[axis] = 1;
  return HaveSameShape(result,
                       Type::Tensor(result.element_type(), std::move(dims)));
}

// A float that is multiplied or divided by a constant.
struct Scaling {
  Value* operand;
  ScalarView scalar;
  bool divides;
};

std::optional<Scaling> ReadScaling(const Node& node) {
  std::optional<ArithmeticView> view = ViewArithmetic(node);
  if (!view || (view->op != ops::kMul && view->op != ops::kDiv) ||
      !graphir::IsFloat(node.output(0)->type().element_type()))
    return std::nullopt;
  if (view->op == ops::kMul && ViewScalar(*view->lhs))
    std::swap(view->lhs, view->rhs);
  const std::optional<ScalarView> scalar = ViewScalar(*view->rhs);
  if (!scalar || scalar->rank > view->lhs->type().dims().size())
    return std::nullopt;
  return Scaling{view->lhs, *scalar, view->op == ops::kDiv};
}

// No tolerance: dividing by one less is the unbiased variance.
bool DividesByCount(const Scaling& scaling, const Reduction& sum) {
  const Type& type = sum.input->type();
  if (!type.rank()) return false;
  double count = 1;
  for (const int64_t axis : sum.axes) {
    const Dim dim = type.dims().end()[axis];
    if (dim.size() <= 0) return false;
    count *= static_cast<double>(dim.size());
  }
  return scaling.scalar.number ==
         RoundTo(scaling.operand->type().element_type(),
                 scaling.divides ? count : 1 / count);
}

// The reshape and the division come at most once each, in either order.
std::optional<Reduction> Read(Op op, const Value& value, const Graph& graph,
                              bool may_reshape) {
  Node* node = value.producer();
  if (!node || &node->graph() != &graph || value.index() != 0)
    return std::nullopt;
  std::optional<Reduction> reduction;
  if (may_reshape && IsReshape(*node)) {
    reduction = Read(op, *node->input(0), graph, false);
    if (!reduction || !RestoresAxes(*node, *reduction)) return std::nullopt;
    reduction->keeps_dims = true;
  } else if (const std::optional<Scaling> scaling =
                 op == ops::kReduceMean ? ReadScaling(*node) : std::nullopt) {
    reduction = Read(kReduceSum, *scaling->operand, graph, may_reshape);
    if (!reduction || !DividesByCount(*scaling, *reduction))
      return std::nullopt;
  } else {
    return ReadNode(op, *node);
  }
  reduction->nodes.insert(reduction->nodes.begin(), node);
  return reduction;
}

}  // namespace

std::optional<Reduction> ReadReduction(Op op, const Value& value) {
  return Read(op, value, value.graph(), true);
}

std::vector<Op> ReducersOf(Op op) {
  if (op != ops::kReduceMean) return {op};
  return {op, kReduceSum, kGlobalAveragePool};
}

std::vector<Op> ReductionFollowers() {
  return {ops::kDiv, ops::kMul, ops::kReshape, ops::kUnsqueeze};
}

}  // namespace graphir::pattern::internal
