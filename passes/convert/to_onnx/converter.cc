#include "passes/convert/to_onnx/converter.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <set>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/support/advice.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/cleanup/layout/order.h"
#include "passes/convert/to_onnx/operators.h"

namespace graphir::to_onnx {
namespace {

using enum ElementType;

std::optional<Tensor> Converted(const Tensor& data, ElementType to) {
  const ElementType from = data.element_type();
  if (IsSignedInteger(from) && to == ElementType::kI64)
    return Tensor::FromInts(to, data.dims(), data.ToInts());
  if (!HoldsEvery(to, from)) return std::nullopt;
  return Tensor::FromDoubles(to, data.dims(), data.ToDoubles());
}

}  // namespace

int64_t StatedSize(const Value* value, int64_t axis, std::string_view what) {
  const size_t index = AxisIn(axis, RankOf(value));
  for (const Type* type : {&value->type(), &value->declared_type()}) {
    if (type->rank() == value->type().rank() && type->dims()[index].is_static())
      return type->dims()[index].size();
  }
  Refuse("needs a static ", what, ": ", advice::kFixInputShapes);
}

double StartOfExtreme(ElementType element, bool is_max) {
  if (element == kBool) return is_max ? 0 : 1;
  if (IsFloat(element))
    return (is_max ? -1.0 : 1.0) * std::numeric_limits<float>::max();
  const double span = std::exp2(BitWidth(element));
  const double least = IsSignedInteger(element) ? -span / 2 : 0;
  return is_max ? least : least + span - 1;
}

Ints DistinctAxes(const Ints& axes, const Value* value) {
  std::set<int64_t> distinct;
  for (const int64_t axis : axes) distinct.insert(AxisIn(axis, RankOf(value)));
  return {distinct.begin(), distinct.end()};
}

ElementType Converter::ResultElement(size_t index) const {
  const Value* result = node().output(index);
  RequireWellFormed(result && ElementOf(result) != ElementType::kUnknown);
  return ElementOf(result);
}

Values Converter::Convert(NodeSpec spec, const std::vector<Type>& types) {
  spec.num_outputs = types.size();
  Node& builtin = builder().Create(std::move(spec));
  for (Value* output : builtin.outputs()) {
    output->set_type(types[output->index()]);
    output->set_declared_type(types[output->index()]);
  }
  Converter inner(*this, builtin, transposed_);
  Lower(inner);
  Values results = inner.Finish();
  builtin.Erase();
  return results;
}

Values Converter::Emit(NodeSpec spec) {
  if (Value* moved = MoveIntegers(spec)) return {moved};
  const Op op = spec.op;
  const size_t first = op == ops::kWhere ? 1 : 0;
  RequireWellFormed(spec.num_outputs > 0);
  const ElementType element = ElementOf(At(spec.inputs, first));
  const std::optional<ElementType> wide =
      ort::KernelTypeFor(op, element, opset());
  if (!wide)
    Refuse("needs ", op.name(), " for ", ToString(element),
           ", which ONNX Runtime lacks");
  if (wide == element) return Emitter::Emit(std::move(spec));
  for (Value*& input : std::span(spec.inputs).subspan(first)) {
    if (input && ElementOf(input) == element) input = Cast(input, *wide);
  }
  Values results = Emitter::Emit(std::move(spec));
  const bool gives_positions =
      op.name().starts_with("Arg") || op.name() == "NonZero";
  if (!gives_positions && ElementOf(results[0]) != kBool)
    results[0] = Cast(results[0], element);
  return results;
}

Value* Converter::Cast(Value* value, ElementType to) {
  const auto data = ElementOf(value) == to ? std::nullopt : ViewKnown(*value);
  const auto converted = data ? Converted(*data, to) : std::nullopt;
  return converted ? Constant(*converted) : Emitter::Cast(value, to);
}

Value* Converter::Transpose(Value* value, const Ints& order) {
  RequireWellFormed(std::ranges::is_permutation(order, Iota(RankOf(value))));
  const std::optional<Tensor> data = ViewConstant(*value);
  if (std::ranges::is_sorted(order) || !data || !data->is_numeric())
    return Emitter::Transpose(value, order);
  const std::pair key(value->id(), order);
  const auto known = transposed_.find(key);
  const Tensor copy = known != transposed_.end()
                          ? known->second
                          : layout::Transposed(*data, order);
  if (!value->has_one_use()) transposed_.try_emplace(key, copy);
  Value* transposed = Constant(copy);
  transposed->set_name(value->name());
  return transposed;
}

Value* Converter::ChannelsFirst(Value* value, int64_t rank) {
  return Emitter::Transpose(value, OrderMoving(rank, rank - 1, 1));
}

Value* Converter::ChannelsLast(Value* value, int64_t rank) {
  return Emitter::Transpose(value, OrderMoving(rank, 1, rank - 1));
}

Sizes Converter::EntriesOf(Value* list) {
  Size count = 1;
  for (int64_t axis = 0; axis < RankOf(list); ++axis)
    count = count * StatedSize(list, axis, "length for a list");
  return EntriesOf(list, count.number());
}

Sizes Converter::EntriesOf(Value* list, int64_t count) {
  constexpr int64_t kMostEntries = 4096;
  RequireWellFormed(IsInteger(ElementOf(list)) && count >= 0 &&
                    count <= kMostEntries);
  if (const std::optional<Tensor> data = ViewKnown(*list)) {
    RequireWellFormed(data->num_elements() == count);
    return data->ToInts();
  }
  Value* flat = Reshape(AsInt64(list), Sizes{count});
  Sizes entries;
  for (int64_t i = 0; i < count; ++i)
    entries.emplace_back(*this, Call("Gather", {flat, List({i})}));
  return entries;
}

// Runtimes disagree on whether to apply the schema's TANH and SIGN_BIT.
Value* Converter::Activated(Value* value) {
  const auto name = String("fused_activation_function", "NONE");
  if (name == "NONE") return value;
  if (name == "RELU") return Relu(value);
  if (name == "RELU6") return Clip(value, 0, 6);
  if (name == "RELU_N1_TO_1") return Clip(value, -1, 1);
  Refuse("has the fused activation ", name, ", which runtimes disagree on");
}

Value* Converter::Clip(Value* value, double low, double high) {
  return Call("Clip", {value, Like(value, low), Like(value, high)});
}

Value* Converter::Relu(Value* value) {
  return IsFloat(ElementOf(value)) ? Call("Relu", {value})
                                   : Call("Max", {value, 0.0});
}

const Values& Converter::Finish() const {
  // These options matter only to quantised arithmetic.
  for (const char* option :
       {"asymmetric_quantize_inputs", "pot_scale_int16", "quantized_bias_type"})
    Ignore(option);
  RequireAllRead();
  RequireWellFormed(results_.size() == node().outputs().size());
  for (const Value* output : node().outputs()) {
    if (!output) continue;
    const ElementType element = ElementOf(results_[output->index()]);
    if (element == ElementType::kUnknown || element == ElementOf(output) ||
        ElementOf(output) == ElementType::kUnknown)
      continue;
    Refuse("gives ", ToString(element), ", but declares ",
           ToString(ElementOf(output)));
  }
  return results_;
}

void Lower(Converter& s) {
  const Operator* entry = FindOperator(s.node().op());
  RequireWellFormed(entry != nullptr);
  if (entry->lower) return entry->lower(s);
  s.Return(s.Activated(s.Call(entry->becomes, s.inputs())));
}

}  // namespace graphir::to_onnx
