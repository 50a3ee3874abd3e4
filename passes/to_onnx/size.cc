#include "passes/to_onnx/size.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "graphir/ops/layout_views.h"

namespace graphir::to_onnx {
namespace {

constexpr int64_t kMostEntries = 4096;

bool AreKnown(Size a, Size b) { return a.is_known() && b.is_known(); }

Size Computed(std::string_view op, Size a, Size b) {
  Site& s = *(a.is_known() ? b : a).site();
  return {s, s.Emit(op, {a.In(s), b.In(s)})};
}

// Dim's arithmetic notices an overflow.
Size Checked(Dim result) {
  RequireWellFormed(result.has_size());
  return result.size();
}

}  // namespace

Size::Size(Site& site, Value* value) {
  const std::optional<Ints> known = ViewInts(*value);
  if (known && known->size() == 1) {
    number_ = known->front();
  } else {
    site_ = &site;
    value_ = value;
  }
}

Size operator+(Size a, Size b) {
  if (AreKnown(a, b)) return Checked(Dim(a.number()) + b.number());
  return a.Is(0) ? b : b.Is(0) ? a : Computed("Add", a, b);
}

Size operator-(Size a, Size b) {
  if (AreKnown(a, b)) return Checked(Dim(a.number()) - b.number());
  return b.Is(0) ? a : Computed("Sub", a, b);
}

Size operator*(Size a, Size b) {
  if (AreKnown(a, b)) return Checked(Dim(a.number()) * b.number());
  return a.Is(1) ? b : b.Is(1) ? a : Computed("Mul", a, b);
}

Size operator/(Size a, Size b) {
  RequireWellFormed(!b.is_known() || b.number() > 0);
  if (AreKnown(a, b)) return a.number() / b.number();
  return b.Is(1) ? a : Computed("Div", a, b);
}

Size Min(Size a, Size b) {
  if (AreKnown(a, b)) return std::min(a.number(), b.number());
  return Computed("Min", a, b);
}

Size Max(Size a, Size b) {
  if (AreKnown(a, b)) return std::max(a.number(), b.number());
  return Computed("Max", a, b);
}

Size IfLess(Size a, Size b, Size then, Size otherwise) {
  if (AreKnown(a, b)) return a.number() < b.number() ? then : otherwise;
  Site& s = *(a.is_known() ? b : a).site();
  Value* less = s.Emit("Less", {a.In(s), b.In(s)});
  if (const std::optional<Ints> known = ViewInts(*less))
    return known->front() != 0 ? then : otherwise;
  return {s, s.Emit("Where", {less, then.In(s), otherwise.In(s)})};
}

Size SizeOf(Site& s, Value* value, int64_t axis) {
  if (const Dim dim = DimOf(value, axis); dim.is_static()) return dim.size();
  axis = AxisIn(axis, RankOf(value));
  return {s, s.Emit("Shape", {value}, {{"start", axis}, {"end", axis + 1}})};
}

Sizes SizesOf(Site& s, Value* value, int64_t first) {
  Sizes sizes;
  for (int64_t axis = first; axis < RankOf(value); ++axis)
    sizes.push_back(SizeOf(s, value, axis));
  return sizes;
}

Size Product(const Sizes& sizes) {
  Size product = 1;
  for (const Size size : sizes) product = product * size;
  return product;
}

Sizes EntriesOf(Site& s, Value* list) {
  Size count = 1;
  for (int64_t axis = 0; axis < RankOf(list); ++axis)
    count = count * StatedSize(list, axis, "length for a list");
  return EntriesOf(s, list, count.number());
}

Sizes EntriesOf(Site& s, Value* list, int64_t count) {
  RequireWellFormed(IsInteger(ElementOf(list)) && count >= 0 &&
                    count <= kMostEntries);
  if (const std::optional<Tensor> data = ViewKnown(*list)) {
    RequireWellFormed(data->num_elements() == count);
    const Ints numbers = data->ToInts();
    return {numbers.begin(), numbers.end()};
  }
  Value* flat = Reshape(s, s.AsInt64(list), Sizes{count});
  Sizes entries;
  for (int64_t i = 0; i < count; ++i)
    entries.emplace_back(s, s.Emit("Gather", {flat, s.List({i})}));
  return entries;
}

Sizes Joined(Sizes first, const Sizes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::optional<Ints> NumbersOf(const Sizes& sizes) {
  Ints numbers;
  for (const Size size : sizes) {
    if (!size.is_known()) return std::nullopt;
    numbers.push_back(size.number());
  }
  return numbers;
}

Value* ScalarOf(Site& s, Size size) {
  if (!size.is_known()) return s.AsScalar(size.In(s));
  return s.Constant(
      Tensor::FromInts(ElementType::kI64, {}, Ints{size.number()}));
}

Value* ListOf(Site& s, const Sizes& sizes) {
  if (const std::optional<Ints> numbers = NumbersOf(sizes))
    return s.List(*numbers);
  Values parts;
  for (const Size size : sizes) parts.push_back(size.In(s));
  return parts.size() == 1 ? parts.front()
                           : s.Emit("Concat", std::move(parts), {{"axis", 0}});
}

Value* Reshape(Site& s, Value* value, Value* shape) {
  const std::optional<Ints> known = ViewInts(*shape);
  if (!known || std::ranges::count(*known, 0) > 0)
    return s.Emit("Reshape", {value, shape}, {{"allowzero", 1}});
  const auto fits = [](Dim dim, int64_t size) { return dim == size; };
  if (value->type().rank() &&
      std::ranges::equal(value->type().dims(), *known, fits))
    return value;
  return s.Emit("Reshape", {value, shape});
}

Value* Reshape(Site& s, Value* value, const Sizes& sizes) {
  return Reshape(s, value, ListOf(s, sizes));
}

Value* Range(Site& s, Size start, Size limit, int64_t step) {
  return s.Emit("Range",
                {ScalarOf(s, start), ScalarOf(s, limit), ScalarOf(s, step)});
}

Value* Pad(Site& s, Value* value, const Sizes& before, const Sizes& after,
           Value* fill) {
  const Sizes pads = Joined(before, after);
  if (std::ranges::all_of(pads, [](Size size) { return size.Is(0); }))
    return value;
  Values inputs = {value, ListOf(s, pads)};
  if (fill) inputs.push_back(s.AsScalar(fill));
  return s.Emit("Pad", std::move(inputs));
}

}  // namespace graphir::to_onnx
