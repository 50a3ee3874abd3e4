#include "lib/check/stand_ins.h"

#include <algorithm>
#include <limits>

#include "absl/strings/str_cat.h"
#include "graphir/ops/layout_views.h"

namespace graphir::check {

StandIns::StandIns(std::vector<int64_t> sizes) {
  std::ranges::sort(sizes);
  for (const int64_t size : sizes) {
    if (!Apply(size).is_static()) continue;
    symbols_.emplace(symbols_.begin(), size,
                     Dim::Symbol(absl::StrCat("size ", size)));
  }
}

Dim StandIns::Apply(Dim size) const {
  // Larger numbers mean "to the end".
  constexpr int64_t kLargest = std::numeric_limits<int32_t>::max() - 1;
  if (!size.has_size() || size == 0 || size.size() > kLargest ||
      size.size() < -kLargest)
    return size;
  for (const auto& [true_size, symbol] : symbols_) {
    if (size.size() % true_size == 0)
      return symbol * Apply(size.size() / true_size);
  }
  return size;
}

std::optional<std::vector<Dim>> StandIns::Apply(const Tensor& list) const {
  if (symbols_.empty() || list.rank() != 1 || !IsInteger(list.element_type()) ||
      !LengthOfShapeTensor(list.type()))
    return std::nullopt;
  std::vector<Dim> elements;
  // The lowest int64 is no Dim, and means "to the start" as its neighbour does.
  for (const int64_t number : list.ToInts())
    elements.push_back(Apply(std::max(number, -INT64_MAX)));
  if (std::ranges::none_of(elements, &Dim::is_symbolic)) return std::nullopt;
  return elements;
}

}  // namespace graphir::check
