#include "lib/targets/circle/lowerings/writer.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "graphir/ops/circle.h"
#include "graphir/ops/inference.h"
#include "lib/targets/circle/lowerings/builtins.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle::lowering {
namespace {

using enum ElementType;

bool FitsInt32(ElementType element) {
  return element == kBool || (IsInteger(element) && BitWidth(element) < 32);
}

// Only a builtin that moves elements takes quantised data, and then all of its
// data must be quantised alike.
void RequireFittingEncodings(std::string_view name, const Builtin& builtin,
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
  Require(rank <= builtin.most_rank, "needs ", name, " of rank ", rank,
          ", which runtimes lack");
  return rank > Builtin::kUsualRank ? builtin.high_rank_version : 1;
}

}  // namespace

int64_t Product(const Ints& sizes, size_t from, size_t to) {
  int64_t product = 1;
  for (size_t i = from; i < std::min(to, sizes.size()); ++i) {
    Require(!__builtin_mul_overflow(product, sizes[i], &product),
            "needs a size or an index of more than 32 bits");
  }
  return product;
}

Ints Around(const Ints& sizes, size_t axis) {
  return {Product(sizes, 0, axis), At(sizes, axis), Product(sizes, axis + 1)};
}

Type TensorType(ElementType element, const Ints& sizes) {
  return Type::Tensor(element, {sizes.begin(), sizes.end()});
}

Type TypeLike(const Value* x, const Ints& sizes) {
  const std::span<const Dim> own = x->type().dims();
  const auto dynamic = std::ranges::find_if_not(own, &Dim::is_static);
  std::vector<Dim> dims;
  for (const int64_t size : sizes) {
    RequireWellFormed(size >= 0 || dynamic != own.end());
    dims.push_back(size < 0 ? *dynamic : size);
  }
  return Type::Tensor(ElementOf(x), std::move(dims));
}

std::vector<Dim> DimsOf(const Value* value) {
  const int64_t rank = RankOf(value);
  return {value->type().dims().begin(), value->type().dims().begin() + rank};
}

void Writer::RefuseAsUnknown() const {
  Refuse("needs a ", node().op().name(),
         " whose sizes, axes and indices are known");
}

Value* Writer::Constant(Tensor data) const {
  return builder_.Constant(std::move(data));
}

Value* Writer::ConstantPart(const Tensor& data, size_t index, size_t count,
                            Ints sizes) const {
  const size_t length = data.bytes().size() / count;
  absl::StatusOr<Tensor> part = Tensor::FromBytes(
      data.element_type(), std::move(sizes),
      data.buffer().Slice(data.bytes().substr(index * length, length)));
  RequireWellFormed(part.ok());
  return Constant(*std::move(part));
}

Value* Writer::Int32s(const Ints& numbers) const {
  return Int32s(numbers, {std::ssize(numbers)});
}

Value* Writer::Int32s(const Ints& numbers, Ints sizes) const {
  Require32Bits(numbers);
  return Constant(Tensor::FromInts(kI32, std::move(sizes), numbers));
}

Value* Writer::Measure(Value* x, size_t first, size_t count) const {
  const std::vector<Dim> dims = DimsOf(x);
  RequireWellFormed(first + count <= dims.size());
  Ints sizes;
  for (const Dim dim : std::span(dims).subspan(first, count)) {
    if (dim.is_static()) sizes.push_back(dim.size());
  }
  if (sizes.size() == count) return Int32s(sizes);
  const Values shape = Add({Op(kDomain, "SHAPE"), {x}, {{"out_type", "INT32"}}},
                           {TensorType(kI32, {std::ssize(dims)})});
  return Slice(shape.front(), 0, static_cast<int64_t>(first),
               static_cast<int64_t>(count));
}

Value* Writer::SizeList(const Ints& sizes,
                        const std::function<Value*(size_t)>& dynamic) const {
  const auto open =
      std::ranges::find_if(sizes, [](int64_t size) { return size < 0; });
  if (open == sizes.end()) return Int32s(sizes);
  Values parts;
  if (open != sizes.begin()) parts.push_back(Int32s({sizes.begin(), open}));
  parts.push_back(dynamic(open - sizes.begin()));
  if (open + 1 != sizes.end()) parts.push_back(Int32s({open + 1, sizes.end()}));
  return Concat(std::move(parts), 0);
}

Value* Writer::Number(const Value* like, double number) const {
  return Emitter(builder_).Like(like, number);
}

Values Writer::Add(NodeSpec spec, const std::vector<Type>& results,
                   int version) const {
  spec.num_outputs = results.size();
  Node& node = builder_.Create(std::move(spec));
  if (version != 1)
    node.set_notes({.format_fields = {
                        {std::string(kVersionKey), std::to_string(version)}}});
  for (Value* output : node.outputs())
    output->set_declared_type(results[output->index()]);
  InferTypes(node);
  return {node.outputs().begin(), node.outputs().end()};
}

// NOLINTNEXTLINE(misc-no-recursion): once, for i32.
Values Writer::CallForAll(std::string_view name, Values inputs,
                          const std::vector<Type>& results, Attributes options,
                          int version) const {
  const Builtin& builtin = BuiltinNamed(name);
  RequireFittingEncodings(name, builtin, inputs);
  const Value* data = inputs[builtin.data_index];
  const ElementType element = ElementOf(data);
  if (const auto entry = builtin.versions.find(element);
      entry != builtin.versions.end()) {
    version = std::max({version, entry->second,
                        VersionForRank(name, builtin, results.front())});
    const Notes encoding{.format_fields = data->notes().format_fields};
    Values values =
        Add({Op(kDomain, name), std::move(inputs), std::move(options)}, results,
            version);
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

Value* Writer::Standard(Op op, const Values& inputs,
                        Attributes attributes) const {
  return Emitter(builder_, BuiltinLowerings())
      .Call(op, inputs, std::move(attributes));
}

Value* Writer::Again(Values inputs, const Type& result,
                     std::optional<Attributes> options) const {
  RequireWellFormed(node().output(0));
  Value* value = Add({node().op(), std::move(inputs),
                      std::move(options).value_or(node().attributes())},
                     {result})
                     .front();
  value->producer()->set_notes({.format_fields = node().notes().format_fields});
  value->set_notes({.format_fields = node().output(0)->notes().format_fields});
  return value;
}

Value* Writer::Requantize(Value* x, ElementType to, Notes encoding) const {
  Value* y =
      Add({Op(kDomain, "QUANTIZE"), {x}}, {x->type().WithElementType(to)})
          .front();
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
  Attributes options;  // An absent type means f32.
  for (const auto& [element, name] : kNames) {
    if (element == ElementOf(x)) options.Set("in_data_type", name);
    if (element == to) options.Set("out_data_type", name);
  }
  return Call("CAST", {x}, x->type().WithElementType(to), std::move(options),
              versions.at(to));
}

}  // namespace graphir::circle::lowering
