#include "lib/ops/ivit_ops.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "graphir/ops/ivit.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/ivit/validation.h"
#include "lib/support/errors.h"

namespace graphir::ivit {
namespace {

// The inputs are [dy,] x, scale [, gamma, beta].
struct Signature {
  size_t x() const { return backward ? 1 : 0; }
  size_t scale() const { return x() + 1; }
  size_t gamma() const { return x() + 2; }
  size_t beta() const { return x() + 3; }
  size_t num_inputs() const { return (norm ? beta() : scale()) + 1; }
  size_t num_outputs() const { return !backward ? 2 : norm ? 3 : 1; }
  const char* NameOfInput(size_t index) const {
    static constexpr const char* kNames[] = {"dy", "x", "scale", "gamma",
                                             "beta"};
    return kNames[index + 1 - x()];
  }

  Op op;
  bool norm = false;
  bool backward = false;
};

std::span<const Signature> Signatures() {
  static const Signature kAll[] = {
      {.op = ops::kShiftMax},
      {.op = ops::kShiftGelu},
      {.op = ops::kILayerNorm, .norm = true},
      {.op = ops::kShiftMaxGrad, .backward = true},
      {.op = ops::kShiftGeluGrad, .backward = true},
      {.op = ops::kILayerNormGrad, .norm = true, .backward = true}};
  return kAll;
}

const Signature* FindSignature(Op op) {
  const auto found = std::ranges::find(Signatures(), op, &Signature::op);
  return found == Signatures().end() ? nullptr : &*found;
}

Dim WidthOf(const Type& x) {
  return x.dims().empty() ? Dim() : x.dims().back();
}

void InferResults(const Signature& signature, TypeContext& context) {
  const Type& x = context.input(signature.x());
  if (!x.is_tensor()) return;
  context.set_result(0, x);
  const Type vector =
      Type::Tensor(x.element_type(), {signature.norm ? WidthOf(x) : 1});
  for (size_t i = 1; i < signature.num_outputs(); ++i)
    context.set_result(i, vector);
}

absl::Status StatusOf(const std::string& fault) {
  return fault.empty() ? absl::OkStatus() : Invalid(fault);
}

absl::Status CheckAttributes(const Signature& signature, const Node& node) {
  for (const auto& [name, value, doc] : node.attributes()) {
    const bool is_bits = name == "bits" && !signature.norm;
    if (!is_bits && (name != "gradient" || !signature.backward))
      return Invalid("attribute '", name, "' is not supported");
    if (value.kind() == AttributeKind::kParameter) continue;
    const auto* bits = value.get_if<int64_t>();
    const auto* gradient = value.get_if<std::string>();
    if (is_bits ? !bits : !gradient)
      return Invalid("attribute '", name, "' is of the wrong kind");
    GRAPHIR_RETURN_IF_ERROR(
        StatusOf(is_bits ? BitsFault(*bits) : GradientFault(*gradient)));
  }
  return absl::OkStatus();
}

// Empty unless `value` is a constant.
std::vector<double> NumbersOf(const Value& value) {
  const std::optional<Tensor> data = ViewConstant(value);
  if (!data || !data->is_numeric()) return {};
  return data->ToDoubles();
}

// An operand that is no constant is checked as if it held valid numbers.
absl::Status CheckConstants(const Signature& signature, const Node& node) {
  std::vector<double> scale = NumbersOf(*node.input(signature.scale()));
  scale.resize(1, 1);
  if (!signature.norm) return StatusOf(ShiftFault(1, scale[0], kDefaultBits));
  const std::vector<double> gamma = NumbersOf(*node.input(signature.gamma()));
  std::vector<double> beta = NumbersOf(*node.input(signature.beta()));
  beta.resize(gamma.size(), 0);
  return StatusOf(
      NormFault(std::ssize(gamma), scale[0], gamma.data(), beta.data()));
}

}  // namespace

void RegisterOps(OpRegistry& registry) {
  for (const Signature& signature : Signatures()) {
    registry.Register(signature.op, {.effect = Effect::kNone,
                                     .infer_types =
                                         [signature](TypeContext& c) {
                                           InferResults(signature, c);
                                         },
                                     .inputs_share_element_type = true});
  }
}

absl::Status CheckInputTypes(Op op, std::span<const Type> types) {
  const Signature* signature = FindSignature(op);
  GRAPHIR_CHECK(signature);
  if (types.size() != signature->num_inputs()) {
    return Invalid("expected ", signature->num_inputs(), " inputs, found ",
                   types.size());
  }
  using enum ElementType;
  const Type& x = types[signature->x()];
  const ElementType element = x.element_type();
  if (element != kUnknown && element != kF32 && element != kF64)
    return Invalid("x must be of f32 or f64, found ", x.ToString());
  if (x.rank() == 0) return Invalid("x must have an axis, found a scalar");
  GRAPHIR_RETURN_IF_ERROR(StatusOf(WidthFault(WidthOf(x).size())));

  const Type& scale = types[signature->scale()];
  if (std::ranges::any_of(scale.dims(),
                          [](Dim dim) { return dim.is_static() && dim != 1; }))
    return Invalid("scale must have one element, found ", scale.ToString());
  for (size_t i = 0; i < types.size(); ++i) {
    const Type expected = i < signature->scale() ? x
                          : i == signature->scale()
                              ? scale.WithElementType(element)
                              : Type::Tensor(element, {WidthOf(x)});
    if (!AreCompatible(types[i], expected)) {
      return Invalid(signature->NameOfInput(i), " must be ",
                     expected.ToString(), ", found ", types[i].ToString());
    }
  }
  return absl::OkStatus();
}

absl::Status Validate(const Node& node) {
  const Signature* signature = FindSignature(node.op());
  if (!signature || !Applies(node, node.op())) return absl::OkStatus();
  std::vector<Type> types;
  for (const Value* input : node.inputs()) {
    if (!input) return Invalid("input ", types.size(), " is missing");
    types.push_back(input->type());
  }
  GRAPHIR_RETURN_IF_ERROR(CheckInputTypes(node.op(), types));
  if (node.outputs().size() > signature->num_outputs()) {
    return Invalid("expected at most ", signature->num_outputs(),
                   " outputs, found ", node.outputs().size());
  }
  GRAPHIR_RETURN_IF_ERROR(CheckAttributes(*signature, node));
  return CheckConstants(*signature, node);
}

}  // namespace graphir::ivit
