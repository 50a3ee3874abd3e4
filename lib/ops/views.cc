#include "graphir/ops/views.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "graphir/ir/module.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "lib/ops/arithmetic.h"
#include "lib/ops/dialect.h"

namespace graphir {
namespace {

// How many nodes a view of a constant looks through, so that it stays O(1).
constexpr int kMostIdentities = 8;
constexpr int kMostFoldedNodes = 8;

bool HasArity(const Node& node, size_t inputs) {
  return node.inputs().size() == inputs && node.outputs().size() == 1 &&
         node.output(0) && std::ranges::count(node.inputs(), nullptr) == 0;
}

std::optional<StandardForm> StandardFormOf(const Node& node) {
  const OpInfo* info = node.op().domain().empty() ? nullptr : FindOpInfo(node);
  return info && info->as_standard ? info->as_standard(node) : std::nullopt;
}

// Whether `node` is `op`, or a dialect's name for it.
bool Means(const Node& node, Op op) {
  return StandardOp(node) == op && Applies(node, node.op());
}

std::optional<Tensor> ConstantNodeData(const Node& node) {
  if (node.attributes().size() != 1) return std::nullopt;
  const Attribute& value = node.attributes().begin()->value;
  if (const auto* tensor = value.get_if<Tensor>()) return *tensor;
  if (const auto* number = value.get_if<float>()) {
    return Tensor::Scalar(ElementType::kF32, *number);
  }
  if (const auto* number = value.get_if<int64_t>()) {
    return Tensor::Scalar(ElementType::kI64, *number);
  }
  if (const auto* numbers = value.get_if<Ints>()) {
    return Tensor::Int64s(*numbers);
  }
  if (const auto* numbers = value.get_if<std::vector<float>>()) {
    return Tensor::FromDoubles(
        ElementType::kF32, {std::ssize(*numbers)},
        std::vector<double>(numbers->begin(), numbers->end()));
  }
  if (const auto* text = value.get_if<std::string>()) {
    return Tensor::FromStrings({}, {*text}).value();
  }
  if (const auto* texts = value.get_if<std::vector<std::string>>()) {
    return Tensor::FromStrings({std::ssize(*texts)}, *texts).value();
  }
  return std::nullopt;
}

std::optional<ScalarView> StoredScalar(const Tensor& data) {
  if (data.num_elements() != 1 || !data.is_numeric()) return std::nullopt;
  const double number = data.DoubleAt(0);
  if (IsFloat(data.element_type())) {
    return ScalarView{number, data.rank(), Epsilon(data.element_type())};
  }
  if (std::abs(number) >= 0x1p53) return std::nullopt;
  return ScalarView{number, data.rank(), 0};
}

std::optional<ScalarView> FoldScalar(const Value& value, int& budget) {
  const Type& type = value.type();
  const auto could_be_one = [](Dim dim) {
    return !dim.is_static() || dim == 1;
  };
  if (!std::ranges::all_of(type.dims(), could_be_one)) return std::nullopt;
  if (const auto data = ViewConstant(value)) return StoredScalar(*data);
  const Node* node = value.producer();
  if (!node || value.is_pinned() || !IsFloat(type.element_type()) ||
      --budget < 0)
    return std::nullopt;
  const std::optional<ArithmeticView> arithmetic = ViewArithmetic(*node);
  const bool is_sqrt = Means(*node, ops::kSqrt) && HasArity(*node, 1);
  if (!arithmetic && !is_sqrt && !ViewCast(*node)) return std::nullopt;

  const std::optional<ScalarView> a = FoldScalar(*node->input(0), budget);
  if (!a) return std::nullopt;
  const std::optional<ScalarView> b =
      arithmetic && arithmetic->rhs ? FoldScalar(*arithmetic->rhs, budget) : a;
  if (!b) return std::nullopt;
  const ElementType element = type.element_type();
  double number = a->number;
  if (arithmetic) number = ComputeArithmetic(arithmetic->op, number, b->number);
  if (is_sqrt) number = std::sqrt(number);
  return ScalarView{
      RoundTo(element, number), std::max(a->rank, b->rank),
      std::max({a->relative_error, b->relative_error, Epsilon(element)})};
}

// The last part takes what is left: 7 in 3 parts gives 3, 3 and 1.
std::optional<Ints> EqualParts(Dim whole, int64_t count) {
  if (!whole.is_static()) return std::nullopt;
  const int64_t part = whole.size() / count + (whole.size() % count ? 1 : 0);
  Ints sizes(count, part);
  const int64_t spare = (count - whole.size() % count) % count;
  sizes.back() = part - spare;
  return sizes;
}

}  // namespace

bool Applies(const Node& node, Op op) {
  return node.op() == op && !node.graph().module().FindFunction(op);
}

Op StandardOp(const Node& node) {
  const std::optional<StandardForm> form = StandardFormOf(node);
  return form ? form->op : node.op();
}

Attributes StandardAttributes(const Node& node) {
  std::optional<StandardForm> form = StandardFormOf(node);
  if (!form) return node.attributes();
  return std::move(form->attributes);
}

bool MayHaveOperator(const Module& module, Op op) {
  return module.num_nodes(op) > 0 ||
         std::ranges::any_of(module.operators(), [&](Op other) {
           const OpInfo* info = other.domain().empty()
                                    ? nullptr
                                    : OpRegistry::Of(module).Find(other);
           return info && info->as_standard;
         });
}

bool IsElementwise(const Node& node) {
  // Before this opset, attributes ask for another kind of broadcasting.
  constexpr int64_t kBroadcastOpset = 7;
  return node.outputs().size() == 1 && node.output(0) && node.input(0) &&
         HasTrait(node, Trait::kElementwise) &&
         (!node.op().domain().empty() ||
          node.graph().opset() >= kBroadcastOpset);
}

bool IsPlain(const Value& value) { return !Dialect::Of(value); }

std::optional<Tensor> ViewConstant(const Value& value) {
  if (!IsPlain(value)) return std::nullopt;
  const Value* source = &value;
  for (int i = 0; i <= kMostIdentities && !source->is_pinned(); ++i) {
    const Node* node = source->producer();
    if (!node) {
      if (source->kind() != Value::Kind::kConstant) break;
      if (!source->initializer()) break;
      return *source->initializer();
    }
    if (Applies(*node, ops::kConstant)) return ConstantNodeData(*node);
    if (!Applies(*node, ops::kIdentity) || !HasArity(*node, 1)) break;
    source = node->input(0);
  }
  return std::nullopt;
}

std::optional<ScalarView> ViewScalar(const Value& value) {
  int budget = kMostFoldedNodes;
  return FoldScalar(value, budget);
}

std::optional<Tensor> ViewFill(const Value& value) {
  const Node* node = value.producer();
  std::optional<Tensor> data = ViewConstant(value);
  if (node && Applies(*node, ops::kExpand) && node->input(0))
    data = ViewConstant(*node->input(0));
  if (node && Applies(*node, ops::kConstantOfShape)) {
    data =
        node->attributes().GetOr("value", Tensor::Scalar(ElementType::kF32, 0));
  }
  if (!data || !data->is_numeric() || data->num_elements() == 0)
    return std::nullopt;
  // All elements are equal if a shift by one leaves the bytes as they were.
  const size_t width = BitWidth(data->element_type()) / 8;
  const std::string_view bytes = data->bytes();
  if (width == 0 || !bytes.starts_with(bytes.substr(width)))
    return std::nullopt;
  return Tensor::FromBytes(data->element_type(), {},
                           Buffer(std::string(bytes.substr(0, width))))
      .value();
}

bool IsConstantOf(const Value* value, double number) {
  const auto data = value ? ViewConstant(*value) : std::nullopt;
  return data && data->is_numeric() && data->num_elements() > 0 &&
         data->DoubleAt(0) == number && ViewFill(*value);
}

std::optional<ArithmeticView> ViewArithmetic(const Node& node) {
  if (HasForm(node, Dialect::Form::kSquare)) {
    return ArithmeticView{ops::kMul, node.input(0), node.input(0)};
  }
  const Op op = StandardOp(node);
  const size_t arity = ArithmeticArity(op);
  // Attributes, before opset 7, ask for another kind of broadcasting.
  if (arity == 0 || !HasArity(node, arity) ||
      (op == node.op() && !node.attributes().empty()) ||
      !Applies(node, node.op())) {
    return std::nullopt;
  }
  return ArithmeticView{op, node.input(0), node.input(1)};
}

std::optional<CastView> ViewCast(const Node& node) {
  ElementType to = ElementType::kUnknown;
  if (Means(node, ops::kCast) && HasArity(node, 1)) {
    const Attributes attributes = StandardAttributes(node);
    if (const auto* number = attributes.Get<int64_t>("to")) {
      to = ElementTypeFromNumber(*number).value_or(to);
    }
  } else if (Applies(node, ops::kCastLike) && HasArity(node, 2)) {
    to = node.input(1)->type().element_type();
  }
  if (to == ElementType::kUnknown) return std::nullopt;
  return CastView{node.input(0), to};
}

std::optional<ConcatView> ViewConcat(const Node& node) {
  if (!Means(node, ops::kConcat) || node.inputs().empty() ||
      !HasArity(node, node.inputs().size())) {
    return std::nullopt;
  }
  const Attributes attributes = StandardAttributes(node);
  const auto* axis = attributes.Get<int64_t>("axis");
  if (!axis) return std::nullopt;
  return ConcatView{node.inputs(), *axis};
}

std::optional<SplitView> ViewSplit(const Node& node) {
  if (const Dialect* dialect = Dialect::Of(node)) return dialect->AsSplit(node);
  const int64_t count = std::ssize(node.outputs());
  if (!Applies(node, ops::kSplit) || !node.input(0) || count == 0) {
    return std::nullopt;
  }
  const Attributes& attributes = node.attributes();
  const auto axis = attributes.GetOr<int64_t>("axis", 0);
  const auto listed = attributes.GetOr<Ints>("split", {});
  if (!axis || !listed || attributes.GetOr("num_outputs", count) != count) {
    return std::nullopt;
  }

  SplitView view{node.input(0), *axis, std::nullopt, node.input(1)};
  const Type& whole = view.input->type();
  if (view.sizes_input) {
    if (const auto data = ViewConstant(*view.sizes_input)) {
      if (data->element_type() != ElementType::kI64) return std::nullopt;
      if (data->num_elements() != count) return std::nullopt;
      view.sizes = data->ToInts();
    }
  } else if (!listed->empty()) {
    view.sizes = listed;
  } else if (const auto index = NormalizeAxis(*axis, whole)) {
    view.sizes = EqualParts(whole.dims()[*index], count);
  }
  if (view.sizes) {
    if (std::ssize(*view.sizes) != count) return std::nullopt;
    int64_t total = 0;
    for (const int64_t size : *view.sizes) {
      if (size < 0 || __builtin_add_overflow(total, size, &total)) {
        return std::nullopt;
      }
    }
  }
  return view;
}

std::optional<size_t> NormalizeAxis(int64_t axis, const Type& type) {
  const int64_t rank = std::ssize(type.dims());
  if (axis < -rank || axis >= rank) return std::nullopt;
  return axis < 0 ? axis + rank : axis;
}

}  // namespace graphir
