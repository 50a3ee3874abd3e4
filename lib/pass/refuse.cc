#include "graphir/pass/refuse.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "graphir/support/advice.h"

namespace graphir {

absl::Status Attempt(const std::function<void()>& work) try {
  work();
  return absl::OkStatus();
} catch (const internal::Refused& refused) {
  return absl::InvalidArgumentError(refused.what());
}

int64_t RankOf(const Value* value) {
  RequireWellFormed(value != nullptr);
  Require(value->type().rank().has_value(),
          "needs the rank of an operand; if an input has none, ",
          advice::kFixInputShapes);
  return std::ssize(value->type().dims());
}

int64_t AxisIn(int64_t axis, int64_t rank) {
  RequireWellFormed(axis >= -rank && axis < rank);
  return axis < 0 ? axis + rank : axis;
}

Dim DimOf(const Value* value, int64_t axis) {
  return value->type().dims()[AxisIn(axis, RankOf(value))];
}

Ints SizesOf(const Value* value) {
  RequireWellFormed(value != nullptr);
  Require(value->type().is_static(),
          "needs static shapes: ", advice::kFixInputShapes);
  Ints sizes;
  for (const Dim dim : value->type().dims()) sizes.push_back(dim.size());
  Require32Bits(sizes);
  return sizes;
}

Ints OpenSizesOf(const Value* value) {
  RequireWellFormed(value != nullptr);
  Ints sizes;
  for (const Dim dim : value->type().dims())
    sizes.push_back(dim.is_static() ? dim.size() : -1);
  // Beside a 0, the number of elements does not tell the dynamic size.
  if (std::ranges::count(sizes, -1) != 1 || std::ranges::count(sizes, 0) > 0)
    return SizesOf(value);
  Require32Bits(sizes);
  return sizes;
}

void Require32Bits(const Ints& numbers) {
  Require(std::ranges::all_of(numbers, std::in_range<int32_t, int64_t>),
          "needs a size or an index of more than 32 bits");
}

Tensor KnownData(const Value* value, std::string_view what) {
  std::optional<Tensor> data = ViewKnown(*value);
  if (!data) Refuse("needs its ", what, " to be constant");
  RequireWellFormed(data->is_numeric());
  return *std::move(data);
}

Ints KnownInts(const Value* value, std::string_view what) {
  RequireWellFormed(IsInteger(ElementOf(value)));
  return KnownData(value, what).ToInts();
}

int64_t KnownInt(const Value* value, std::string_view what) {
  const Ints numbers = KnownInts(value, what);
  RequireWellFormed(numbers.size() == 1);
  return numbers.front();
}

}  // namespace graphir
