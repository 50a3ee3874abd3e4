#include "lib/pass/circle/writer.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "graphir/ir/module.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/views.h"
#include "lib/ir/limits.h"
#include "lib/ops/circle_ops.h"
#include "lib/pass/circle/builtins.h"
#include "lib/pass/circle/lowerings.h"

namespace graphir::circle::lowering {
namespace {

using enum ElementType;

[[noreturn]] void RefuseAsTooWide() {
  Refuse("needs a size or an index of more than 32 bits");
}

bool FitsInt32(ElementType element) {
  return element == kBool || (IsInteger(element) && BitWidth(element) < 32);
}

void CheckEncodings(std::string_view name, const Builtin& builtin,
                    const Values& inputs) {
  const Value* data = inputs[builtin.data_index];
  for (const Value* input : inputs) {
    if (!input) continue;
    const bool is_data = ElementOf(input) == ElementOf(data);
    if (IsPlain(*input) ? is_data && !IsPlain(*data)
                        : !builtin.moves || !HaveSameEncoding(*data, *input))
      Refuse("needs ", name, " for the quantised or encoded ",
             Describe(*input));
  }
}

int VersionForRank(std::string_view name, const Builtin& builtin,
                   const Type& result) {
  const size_t rank = result.rank().value_or(builtin.most_rank);
  if (rank > builtin.most_rank)
    Refuse("needs ", name, " of rank ", rank, ", which runtimes lack");
  return rank > Builtin::kUsualRank ? builtin.high_rank_version : 1;
}

}  // namespace

bool IsStatic(const Type& type) {
  return type.rank() && std::ranges::all_of(type.dims(), &Dim::is_static);
}

void Require32Bits(const Ints& numbers) {
  if (!std::ranges::all_of(numbers, std::in_range<int32_t, int64_t>))
    RefuseAsTooWide();
}

Ints SizesOf(const Value* value) {
  if (!IsStatic(value->type()))
    Refuse("needs static shapes; --input-shape can fix the sizes");
  Ints sizes;
  for (const Dim dim : value->type().dims()) sizes.push_back(dim.size());
  Require32Bits(sizes);
  return sizes;
}

size_t RankOf(const Value* value) {
  const std::optional<size_t> rank = value->type().rank();
  if (!rank) Refuse("needs operands whose rank is known");
  return *rank;
}

int64_t Product(const Ints& sizes, size_t from, size_t to) {
  int64_t product = 1;
  for (size_t i = from; i < std::min(to, sizes.size()); ++i) {
    if (__builtin_mul_overflow(product, sizes[i], &product)) RefuseAsTooWide();
  }
  return product;
}

Ints Around(const Ints& sizes, size_t axis) {
  return {Product(sizes, 0, axis), sizes.at(axis), Product(sizes, axis + 1)};
}

Ints Iota(int64_t count) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Type TensorType(ElementType element, const Ints& sizes) {
  return Type::Tensor(element, {sizes.begin(), sizes.end()});
}

Value* Writer::input(size_t index) const {
  ExpectWellFormed(node_.input(index) != nullptr);
  return node_.input(index);
}

Tensor Writer::Known(size_t index) const {
  std::optional<Tensor> data = ViewKnown(*input(index));
  if (!data) RefuseAsUnknown();
  ExpectWellFormed(data->is_numeric());
  return *std::move(data);
}

Ints Writer::KnownInts(size_t index) const {
  const Tensor data = Known(index);
  ExpectWellFormed(IsInteger(data.element_type()));
  return data.ToInts();
}

size_t Writer::Axis(int64_t stated) const {
  const auto rank = static_cast<int64_t>(RankOf(input(0)));
  ExpectWellFormed(stated >= -rank && stated < rank);
  return stated < 0 ? stated + rank : stated;
}

template <typename T>
T Writer::Get(std::string_view name, T fallback) {
  Ignore(name);
  std::optional<T> value = node_.attributes().GetOr(name, std::move(fallback));
  ExpectWellFormed(value.has_value());
  return std::move(value).value_or(T());
}

int64_t Writer::Int(std::string_view name, int64_t fallback) {
  return Get(name, fallback);
}

float Writer::Float(std::string_view name, float fallback) {
  return Get(name, fallback);
}

std::string Writer::String(std::string_view name, std::string fallback) {
  return Get(name, std::move(fallback));
}

Ints Writer::List(std::string_view name, Ints fallback) {
  return Get(name, std::move(fallback));
}

void Writer::RefuseUnreadAttributes() const {
  for (const NamedAttribute& attribute : node_.attributes()) {
    if (std::ranges::count(read_, attribute.name) == 0)
      Refuse("needs the attribute ", attribute.name, ", which Circle lacks");
  }
}

void Writer::ExpectWellFormed(bool condition) const {
  if (!condition)
    Refuse("cannot be written: its ", node_.op().name(), " is malformed");
}

void Writer::RefuseAsUnknown() const {
  Refuse("needs a ", node_.op().name(),
         " whose sizes, axes and indices are known");
}

void Writer::RequireRoom(double num_numbers, double num_nodes) const {
  // It is copied and converted on its way into the model, and through the
  // check.
  constexpr double kBytesPerNumber = 32;
  // Any site may add so many, however large the module is.
  constexpr double kFewNodes = 16;
  const Module& module = node_.graph().module();
  const Limits& limits = module.limits();
  if (num_numbers * kBytesPerNumber > limits.check_bytes)
    Refuse(OverLimit("needs too long a table", limits, &Limits::check_bytes)
               .message());
  if (num_nodes > kFewNodes &&
      module.num_nodes() + num_nodes > limits.added_nodes)
    Refuse(OverLimit("needs too many nodes", limits, &Limits::added_nodes)
               .message());
}

Ints Writer::Positions(int64_t count) const {
  RequireRoom(count);
  return Iota(count);
}

Value* Writer::Constant(Tensor data) const {
  return builder_.Constant(std::move(data));
}

Value* Writer::Int32s(const Ints& numbers) const {
  return Int32s(numbers, {std::ssize(numbers)});
}

Value* Writer::Int32s(const Ints& numbers, Ints sizes) const {
  Require32Bits(numbers);
  return Constant(Tensor::FromInts(kI32, std::move(sizes), numbers));
}

Value* Writer::Number(const Value* like, double number) const {
  const ElementType element = ElementOf(like);
  ExpectWellFormed(IsFloat(element) || IsInteger(element) || element == kBool);
  return Constant(Tensor::Scalar(element, number));
}

// NOLINTNEXTLINE(misc-no-recursion): once, for i32.
Values Writer::CallForAll(std::string_view name, Values inputs,
                          const std::vector<Type>& results, Attributes options,
                          int version) const {
  const Builtin& builtin = BuiltinNamed(name);
  CheckEncodings(name, builtin, inputs);
  const Value* data = inputs[builtin.data_index];
  const ElementType element = ElementOf(data);
  if (const auto entry = builtin.versions.find(element);
      entry != builtin.versions.end()) {
    version = std::max({version, entry->second,
                        VersionForRank(name, builtin, results.front())});
    const Notes encoding{.format_fields = data->notes().format_fields};
    Values values = *Emit(
        builder_, {Op(kDomain, name), std::move(inputs), std::move(options)},
        results, version);
    for (Value* value : values) value->set_notes(encoding);
    return values;
  }

  if (!FitsInt32(element) || !builtin.versions.contains(kI32))
    Refuse("needs ", name, " for ", ToString(element), ", which runtimes lack");
  for (Value*& input : inputs) {
    if (input && ElementOf(input) == element) input = Cast(input, kI32);
  }
  std::vector<Type> wide = results;
  for (Type& type : wide) {
    if (type.element_type() == element) type = type.WithElementType(kI32);
  }
  Values values =
      CallForAll(name, std::move(inputs), wide, std::move(options), version);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = Cast(values[i], results[i].element_type());
  return values;
}

Value* Writer::Call(std::string_view name, Values inputs, const Type& result,
                    Attributes options, int version) const {
  return CallForAll(name, std::move(inputs), {result}, std::move(options),
                    version)
      .front();
}

Value* Writer::Standard(Op op, Values inputs, Attributes attributes) const {
  const Emitted results =
      Lower(builder_, {op, std::move(inputs), std::move(attributes)});
  if (!results.ok()) Refuse(results.status().message());
  return results->front();
}

Value* Writer::Again(Values inputs, const Type& result,
                     std::optional<Attributes> options) const {
  Value* value = Emit(builder_,
                      {node_.op(), std::move(inputs),
                       std::move(options).value_or(node_.attributes())},
                      {result})
                     ->front();
  value->producer()->set_notes({.format_fields = node_.notes().format_fields});
  value->set_notes({.format_fields = node_.output(0)->notes().format_fields});
  return value;
}

Value* Writer::Requantize(Value* x, ElementType to, Notes encoding) const {
  Value* y = Emit(builder_, {Op(kDomain, "QUANTIZE"), {x}},
                  {x->type().WithElementType(to)})
                 ->front();
  y->set_notes(std::move(encoding));
  return y;
}

Value* Writer::Cast(Value* x, ElementType to) const {
  constexpr std::pair<ElementType, const char*> kNames[] = {
      {kI8, "INT8"},  {kI16, "INT16"},  {kI32, "INT32"},  {kI64, "INT64"},
      {kU8, "UINT8"}, {kU16, "UINT16"}, {kU32, "UINT32"}, {kBool, "BOOL"}};
  if (ElementOf(x) == to) return x;
  const auto& versions = BuiltinNamed("CAST").versions;
  if (!versions.contains(to))
    Refuse("needs CAST to ", ToString(to), ", which runtimes lack");
  Attributes options;  // Their default is f32.
  for (const auto& [element, name] : kNames) {
    if (element == ElementOf(x)) options.Set("in_data_type", name);
    if (element == to) options.Set("out_data_type", name);
  }
  return Call("CAST", {x}, x->type().WithElementType(to), std::move(options),
              versions.at(to));
}

}  // namespace graphir::circle::lowering
