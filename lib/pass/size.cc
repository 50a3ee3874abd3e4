#include "graphir/pass/size.h"

#include <algorithm>
#include <string_view>

#include "graphir/ops/layout_views.h"
#include "graphir/pass/emitter.h"

namespace graphir {
namespace {

bool AreKnown(Size a, Size b) { return a.is_known() && b.is_known(); }

Size Computed(std::string_view op, Size a, Size b) {
  Emitter& emit = *(a.is_known() ? b : a).emitter();
  return {emit, emit.Call(op, {emit.List({a}), emit.List({b})})};
}

// Dim's arithmetic notices an overflow.
Size Checked(Dim result) {
  RequireWellFormed(result.has_size());
  return result.size();
}

}  // namespace

Size::Size(Emitter& emitter, Value* value) {
  const std::optional<Ints> known = ViewInts(*value);
  if (known && known->size() == 1) {
    number_ = known->front();
  } else {
    emitter_ = &emitter;
    value_ = value->type().rank() == 0 ? emitter.Unsqueeze(value, {0}) : value;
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

Size Least(Size a, Size b) {
  if (AreKnown(a, b)) return std::min(a.number(), b.number());
  return Computed("Min", a, b);
}

Size Greatest(Size a, Size b) {
  if (AreKnown(a, b)) return std::max(a.number(), b.number());
  return Computed("Max", a, b);
}

Size IfLess(Size a, Size b, Size then, Size otherwise) {
  if (AreKnown(a, b)) return a.number() < b.number() ? then : otherwise;
  Emitter& emit = *(a.is_known() ? b : a).emitter();
  Value* less = emit.Call("Less", {emit.List({a}), emit.List({b})});
  if (const std::optional<Ints> known = ViewInts(*less))
    return known->front() != 0 ? then : otherwise;
  return {emit, emit.Call("Where",
                          {less, emit.List({then}), emit.List({otherwise})})};
}

Size Product(const Sizes& sizes) {
  Size product = 1;
  for (const Size size : sizes) product = product * size;
  return product;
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

}  // namespace graphir
