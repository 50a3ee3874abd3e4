#include "graphir/ops/circle.h"

#include <algorithm>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "lib/ops/circle_ops.h"
#include "lib/ops/circle_variables.h"

namespace graphir::circle {
namespace {

constexpr std::string_view kScale = "circle.quantization.scale";
constexpr std::string_view kZeroPoint = "circle.quantization.zero_point";

// A range beside a scale is only a record of how that was chosen.
bool HasOneScale(const Notes& notes) {
  return notes.FindFormatField(kScale) && notes.FindFormatField(kZeroPoint) &&
         std::ranges::all_of(notes.format_fields, [](const auto& field) {
           const auto& [key, text] = field;
           return (key == kScale || key == kZeroPoint ||
                   key == "circle.quantization.min" ||
                   key == "circle.quantization.max") &&
                  text.find(',') == std::string::npos;
         });
}

// A format field writes them as in "[0.5, 0.25]".
std::vector<double> NumbersIn(const Value& value, std::string_view key) {
  const std::string* text = value.notes().FindFormatField(key);
  if (!text) return {};
  std::vector<double> numbers;
  for (const std::string_view item :
       absl::StrSplit(*text, absl::ByAnyChar("[, ]"), absl::SkipEmpty())) {
    if (!absl::SimpleAtod(item, &numbers.emplace_back())) return {};
  }
  return numbers;
}

bool IsVariable(const Value* value) {
  return value && value->is_pinned() &&
         value->notes().FindFormatField("circle.is_variable");
}

}  // namespace

bool IsCircle(const Module& module) {
  return module.opsets().Find(kDomain).has_value();
}

bool IsPlain(const Value& value) {
  return std::ranges::none_of(
      value.notes().format_fields,
      [](const auto& field) { return field.first.starts_with("circle."); });
}

bool HaveSameEncoding(const Value& a, const Value& b) {
  if (IsPlain(a) && IsPlain(b)) return true;
  const auto agree = [&](std::string_view key) {
    return *a.notes().FindFormatField(key) == *b.notes().FindFormatField(key);
  };
  return HasOneScale(a.notes()) && HasOneScale(b.notes()) && agree(kScale) &&
         agree(kZeroPoint);
}

std::vector<double> ScalesOf(const Value& value) {
  return NumbersIn(value, kScale);
}

std::vector<double> ZeroPointsOf(const Value& value) {
  return NumbersIn(value, kZeroPoint);
}

Notes QuantizationNotes(double scale, int64_t zero_point) {
  return {.format_fields = {
              {std::string(kScale), absl::StrFormat("[%.8e]", scale)},
              {std::string(kZeroPoint), absl::StrCat("[", zero_point, "]")}}};
}

bool TouchesVariable(const Node& node) {
  return std::ranges::any_of(node.inputs(), IsVariable) ||
         std::ranges::any_of(node.outputs(), IsVariable);
}

}  // namespace graphir::circle
