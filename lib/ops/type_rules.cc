// Type rules for the commonest operators. They spare most nodes a trip through
// the schemas, and serve hosts that have none.

#include <algorithm>
#include <optional>
#include <span>

#include "graphir/ops/views.h"
#include "lib/ops/builtin_ops.h"
#include "lib/ops/dims.h"

namespace graphir {
namespace {

using enum ElementType;

ElementType SharedElementType(const TypeContext& c, size_t first = 0) {
  for (size_t i = first; i < c.node().inputs().size(); ++i) {
    if (c.input(i).element_type() != kUnknown) return c.input(i).element_type();
  }
  return kUnknown;
}

Type BroadcastType(const TypeContext& c, ElementType element) {
  Type type = c.input(0);
  // Before opset 7, this attribute made the first input's shape the result's.
  if (c.node().attributes().Find("broadcast")) {
    return type.WithElementType(element);
  }
  for (size_t i = 1; i < c.node().inputs().size(); ++i) {
    const Type& other = c.input(i);
    if (!type.rank() || !other.rank()) return Type::UnrankedTensor(element);
    // The commonest case, as with a bias or a mean, needs no new list of sizes.
    if (other.dims().size() <= type.dims().size() &&
        std::ranges::equal(other.dims(), type.dims().last(other.dims().size()),
                           [](Dim a, Dim b) { return a == 1 || a == b; }))
      continue;
    Dims dims = BroadcastDims(type.dims(), other.dims());
    if (std::ranges::equal(dims, type.dims())) continue;
    type = Type::Tensor(element, std::move(dims));
  }
  return type.WithElementType(element);
}

void InferMatMul(TypeContext& c) {
  c.set_result(0, MatMulType(c.input(0), c.input(1), SharedElementType(c)));
}

void InferConcat(TypeContext& c) {
  c.set_result(0, Type::UnrankedTensor(SharedElementType(c)));
  if (const std::optional<ConcatView> concat = ViewConcat(c.node()))
    InferJoin(c, concat->axis);
}

void InferSplit(TypeContext& c) {
  const Type& whole = c.input(0);
  const std::optional<SplitView> split = ViewSplit(c.node());
  const std::optional<size_t> axis =
      split ? NormalizeAxis(split->axis, whole) : std::nullopt;
  for (size_t i = 0; i < c.node().outputs().size(); ++i) {
    if (!split || !axis) {
      c.set_result(i, Type::UnrankedTensor(whole.element_type()));
      continue;
    }
    Dims dims = DimsOf(whole);
    dims[*axis] = split->sizes ? Dim((*split->sizes)[i]) : Dim();
    c.set_result(i, Type::Tensor(whole.element_type(), std::move(dims)));
  }
}

void InferConstant(TypeContext& c) {
  const Node& node = c.node();
  if (const auto* sparse =
          node.attributes().Get<SparseTensor>("sparse_value")) {
    c.set_result(0, Type::Tensor(sparse->values.element_type(),
                                 {sparse->dims.begin(), sparse->dims.end()}));
  } else if (node.output(0)) {
    if (const auto data = ViewConstant(*node.output(0))) {
      c.set_result(0, data->type());
    }
  }
}

void InferCast(TypeContext& c) {
  const std::optional<CastView> cast = ViewCast(c.node());
  c.set_result(0, c.input(0).WithElementType(cast ? cast->to : kUnknown));
}

}  // namespace

void InferLikeInput(TypeContext& c) { c.set_result(0, c.input(0)); }

void InferBroadcast(TypeContext& c) {
  c.set_result(0, BroadcastType(c, SharedElementType(c)));
}

void InferPredicate(TypeContext& c) {
  c.set_result(0, BroadcastType(c, kBool));
}

Type MatMulType(const Type& a, const Type& b, ElementType element) {
  const std::span<const Dim> left = a.dims();
  const std::span<const Dim> right = b.dims();
  if (left.empty() || right.empty()) return Type::UnrankedTensor(element);
  const auto batch = [](std::span<const Dim> dims) {
    return dims.first(std::max<size_t>(dims.size(), 2) - 2);
  };
  Dims dims = BroadcastDims(batch(left), batch(right));
  if (left.size() > 1) dims.push_back(left[left.size() - 2]);
  if (right.size() > 1) dims.push_back(right.back());
  return Type::Tensor(element, std::move(dims));
}

void InferJoin(TypeContext& c, int64_t along) {
  const ElementType element = SharedElementType(c);
  std::optional<Dims> dims;
  std::optional<size_t> axis;
  Dim total = 0;
  for (size_t i = 0; i < c.node().inputs().size(); ++i) {
    const Type& type = c.input(i);
    if (!type.rank()) {
      total = Dim();
      continue;
    }
    if (!dims) {
      dims = DimsOf(type);
      axis = NormalizeAxis(along, type);
    }
    if (!axis || type.rank() != dims->size()) return;
    std::ranges::transform(*dims, type.dims(), dims->begin(),
                           [](Dim x, Dim y) { return y.is_static() ? y : x; });
    total = total + type.dims()[*axis];
  }
  if (!dims || !axis) return;
  (*dims)[*axis] = total;
  c.set_result(0, Type::Tensor(element, *std::move(dims)));
}

void AddTypeRules(OpTable& table) {
  table.SetTypeRule(
      "CumSum GroupNormalization Hardmax InstanceNormalization LRN LogSoftmax "
      "LpNormalization MeanVarianceNormalization RotaryEmbedding Softmax Trilu",
      InferLikeInput);
  table.SetTypeRule("Pow", [](TypeContext& c) {
    c.set_result(0, BroadcastType(c, c.input(0).element_type()));
  });
  table.SetTypeRule("Where", [](TypeContext& c) {
    c.set_result(0, BroadcastType(c, SharedElementType(c, 1)));
  });
  table.SetTypeRule("Cast CastLike", InferCast);
  table.SetTypeRule("Concat", InferConcat);
  table.SetTypeRule("Constant", InferConstant);
  table.SetTypeRule("MatMul", InferMatMul);
  table.SetTypeRule("Split", InferSplit);
}

}  // namespace graphir
