#include "lib/pattern/spelling.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "lib/pattern/expr.h"

namespace graphir::pattern::internal {
namespace {

// Exporters write real numbers with as few as five digits.
constexpr double kLeastTolerance = 1e-4;

struct MovedAttribute {
  std::string_view name;
  size_t input;
  int64_t since;
};

std::vector<MovedAttribute> MovedAttributesOf(Op op) {
  if (op == ops::kClip) return {{"min", 1, 11}, {"max", 2, 11}};
  if (op == ops::kPad) return {{"pads", 1, 11}, {"value", 2, 11}};
  if (op == ops::kSplit) return {{"split", 1, 13}};
  if (op == ops::kSqueeze || op == ops::kUnsqueeze || op == Op("ReduceSum"))
    return {{"axes", 1, 13}};
  const OpInfo* info = OpRegistry::Builtin().Find(op);
  if (info && info->Has(Trait::kReduces)) return {{"axes", 1, 18}};
  return {};
}

std::optional<Attribute> AsAttribute(const Value& input, bool is_list) {
  if (is_list) {
    const std::optional<Ints> list = ViewInts(input);
    return list ? std::optional<Attribute>(*list) : std::nullopt;
  }
  const std::optional<ScalarView> scalar = ViewScalar(input);
  if (!scalar || RoundTo(ElementType::kF32, scalar->number) != scalar->number)
    return std::nullopt;
  return scalar->number;
}

// The amounts for every axis, where a Pad lists some axes.
std::optional<Ints> PadsOfAllAxes(const Node& pad, const Ints& pads) {
  const Type& type = pad.input(0)->type();
  const std::optional<Ints> axes = ViewInts(*pad.input(3));
  if (!axes || pads.size() != 2 * axes->size()) return std::nullopt;
  Ints all(2 * type.dims().size());
  for (size_t i = 0; i < axes->size(); ++i) {
    const std::optional<size_t> axis = NormalizeAxis((*axes)[i], type);
    if (!axis) return std::nullopt;
    all[*axis] = pads[i];
    all[type.dims().size() + *axis] = pads[axes->size() + i];
  }
  return all;
}

Ints AxesFromFront(const Attribute& attribute, const Node& node) {
  const auto* one = attribute.get_if<int64_t>();
  Ints axes = one ? Ints{*one} : *attribute.get_if<Ints>();
  // These count the axes of their result.
  const bool adds_axes =
      node.op() == ops::kUnsqueeze || node.op().name() == "OneHot";
  const Value* whole = adds_axes ? node.output(0) : node.input(0);
  for (int64_t& axis : axes) {
    if (whole && axis < 0) axis += std::ssize(whole->type().dims());
  }
  // Elsewhere they pair up with other lists.
  if (!MovedAttributesOf(MeantOp(node)).empty()) std::ranges::sort(axes);
  return axes;
}

}  // namespace

std::optional<StandardCall> AsStandardCall(const Node& node) {
  if (node.op().domain().empty() || !Applies(node, node.op()))
    return std::nullopt;
  if (const Op op = StandardOp(node); op != node.op())
    return StandardCall{op, node.inputs().size(), StandardAttributes(node)};
  const Dialect* dialect = Dialect::Of(node);
  return dialect ? dialect->AsStandardCall(node) : std::nullopt;
}

Op MeantOp(const Node& node) {
  if (node.op().domain().empty()) {
    return node.op() == ops::kPow && RootExponent(node) ? ops::kSqrt
                                                        : node.op();
  }
  if (const auto arithmetic = ViewArithmetic(node)) return arithmetic->op;
  const std::optional<StandardCall> call = AsStandardCall(node);
  return call ? call->op : node.op();
}

bool BecameInput(Op op, std::string_view attribute) {
  return std::ranges::count(MovedAttributesOf(op), attribute,
                            &MovedAttribute::name) > 0;
}

std::optional<StandardCall> WithInputsAsAttributes(const Node& node) {
  if (!node.input(0)) return std::nullopt;
  StandardCall call{node.op(), 1, node.attributes()};
  for (const auto& [name, index, since] : MovedAttributesOf(node.op())) {
    if (!node.input(index)) continue;
    const bool is_list = node.op() != ops::kClip && index == 1;
    const std::optional<Attribute> known =
        AsAttribute(*node.input(index), is_list);
    // An empty list of axes does not mean what leaving them out does.
    if (!known || known == Attribute(Ints())) return std::nullopt;
    call.attributes.Set(name, *known);
  }
  if (node.op() != ops::kPad) return call;
  call.defaults = {{"value", 0.0}};
  const Ints* pads = call.attributes.Get<Ints>("pads");
  if (!node.input(3) || !pads) return call;
  const std::optional<Ints> all = PadsOfAllAxes(node, *pads);
  if (!all) return std::nullopt;
  call.attributes.Set("pads", *all);
  return call;
}

void MoveAttributesToInputs(NodeSpec& spec, int64_t opset,
                            absl::FunctionRef<Value*(Tensor)> add_constant) {
  if (spec.inputs.size() != 1 || !spec.inputs[0] || spec.attributes.empty())
    return;
  const ElementType element = ElementIfAny(spec.inputs[0]);
  for (const auto& [name, index, since] : MovedAttributesOf(spec.op)) {
    const auto* list = spec.attributes.Get<Ints>(name);
    const auto* number = graphir::IsFloat(element) || IsInteger(element)
                             ? spec.attributes.Get<float>(name)
                             : nullptr;
    if ((opset > 0 && opset < since) || (!list && !number)) continue;
    spec.inputs.resize(index);
    spec.inputs.push_back(add_constant(
        list ? Tensor::Int64s(*list) : Tensor::Scalar(element, *number)));
    spec.attributes.Erase(name);
  }
}

std::optional<Attribute> SchemaDefault(const Node& node,
                                       std::string_view name) {
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  return schemas ? schemas->DefaultAttribute(node, name) : std::nullopt;
}

bool MeanTheSame(const Attribute& a, const Attribute& b, const Node& node,
                 std::string_view name) {
  if (a == b || a.kind() != b.kind()) return a == b;
  const bool are_axes = (name == "axis" && a.get_if<int64_t>()) ||
                        (name == "axes" && a.get_if<Ints>());
  return are_axes && AxesFromFront(a, node) == AxesFromFront(b, node);
}

bool AreSameAttributes(const Attributes& a, const Attributes& b) {
  return a.size() == b.size() &&
         std::ranges::all_of(a, [&](const NamedAttribute& each) {
           const Attribute* other = b.Find(each.name);
           return other && *other == each.value;
         });
}

std::optional<ScalarView> ViewNumber(const Value& operand, const Node& user) {
  if (std::optional<ScalarView> scalar = ViewScalar(operand)) return scalar;
  const Node* maker = operand.producer();
  if ((maker && maker->op() != ops::kExpand &&
       maker->op() != ops::kConstantOfShape && maker->op() != ops::kConstant) ||
      !graphir::IsFloat(ElementIfAny(&operand)) || !IsElementwise(user))
    return std::nullopt;
  const std::optional<Tensor> fill = ViewFill(operand);
  const auto has_the_shape = [&](const Value* other) {
    return other && HaveSameShape(other->type(), user.output(0)->type()) &&
           !ViewFill(*other);
  };
  if (!fill || std::ranges::none_of(user.inputs(), has_the_shape))
    return std::nullopt;
  return ScalarView{fill->DoubleAt(0), 0, Epsilon(fill->element_type())};
}

bool IsNearly(double found, double expected, double relative_error) {
  // Every float type holds these exactly, so no rounding explains a difference.
  int exponent = 0;
  if (expected == 0 || std::abs(std::frexp(expected, &exponent)) == 0.5 ||
      std::isinf(expected))
    return found == expected;
  const auto is_whole = [](double number) {
    return number == std::round(number);
  };
  // 0.166667 is a sixth, but 1 / 4096 is not 1 / 4095.
  const double least = is_whole(expected)                     ? 0
                       : !is_whole(1 / expected)              ? kLeastTolerance
                       : std::abs(expected) > kLeastTolerance ? kSixDigits
                                                              : 0;
  return std::abs(found - expected) <=
         std::max(least, relative_error) * std::abs(expected);
}

}  // namespace graphir::pattern::internal
