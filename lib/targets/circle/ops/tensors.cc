// What the notes of a Circle tensor say about its elements.

#include <algorithm>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "graphir/ops/circle_tensors.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle {
namespace {

constexpr std::string_view kQuantization = "circle.quantization.";
constexpr std::string_view kScale = "circle.quantization.scale";
constexpr std::string_view kZeroPoint = "circle.quantization.zero_point";
constexpr std::string_view kAxis = "circle.quantization.quantized_dimension";

// Parses a format field such as "[0.5, 0.25]". False if an item is no number.
template <typename T>
bool ReadNumbers(std::string_view text, bool (*parse)(std::string_view, T*),
                 std::vector<T>& numbers) {
  for (const std::string_view item :
       absl::StrSplit(text, absl::ByAnyChar("[, ]"), absl::SkipEmpty())) {
    if (!parse(item, &numbers.emplace_back())) return false;
  }
  return true;
}

bool IsOnlyQuantized(const Value& value) {
  return std::ranges::all_of(
      value.notes().format_fields,
      [](const auto& field) { return field.first.starts_with(kQuantization); });
}

}  // namespace

bool IsCircle(const Module& module) {
  return module.opsets().Find(kDomain).has_value();
}

std::optional<Quantization> QuantizationOf(const Value& value) {
  std::optional<Quantization> view;
  for (const auto& [key, text] : value.notes().format_fields) {
    // A range is only a record of how the scale was chosen.
    if (!key.starts_with(kQuantization) || key.ends_with(".min") ||
        key.ends_with(".max"))
      continue;
    if (!view) view.emplace();
    const bool is_read =
        key == kScale ? ReadNumbers(text, absl::SimpleAtod, view->scales)
        : key == kZeroPoint
            ? ReadNumbers<int64_t>(text, absl::SimpleAtoi, view->zero_points)
            : key == kAxis && absl::SimpleAtoi(text, &view->axis);
    if (!is_read) view->details.emplace_back(key, text);
  }
  // The text has only as many digits as tell one float from another.
  for (double& scale : view ? view->scales : std::span<double>())
    scale = RoundTo(ElementType::kF32, scale);
  return view;
}

Notes QuantizationNotes(const Quantization& by) {
  const auto spell = [](std::string* text, double scale) {
    absl::StrAppendFormat(text, "%.8e", scale);
  };
  Notes notes{
      .format_fields = {
          {std::string(kScale),
           absl::StrCat("[", absl::StrJoin(by.scales, ", ", spell), "]")},
          {std::string(kZeroPoint),
           absl::StrCat("[", absl::StrJoin(by.zero_points, ", "), "]")}}};
  if (by.axis != 0)
    notes.format_fields.emplace_back(kAxis, absl::StrCat(by.axis));
  return notes;
}

Notes QuantizationNotesOf(const Value& value) {
  Notes notes{.format_fields = value.notes().format_fields};
  std::erase_if(notes.format_fields, [](const auto& field) {
    return !field.first.starts_with(kQuantization);
  });
  return notes;
}

bool HaveSameEncoding(const Value& a, const Value& b) {
  if (IsPlain(a) && IsPlain(b)) return true;
  const std::optional<Quantization> scale = QuantizationOf(a);
  return scale && scale->is_per_tensor() && scale == QuantizationOf(b) &&
         IsOnlyQuantized(a) && IsOnlyQuantized(b);
}

bool AreEncodedLike(const Value& whole, std::span<Value* const> parts) {
  return std::ranges::all_of(parts, [&](const Value* part) {
    return part && HaveSameEncoding(whole, *part);
  });
}

}  // namespace graphir::circle
