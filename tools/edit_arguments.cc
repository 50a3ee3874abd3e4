#include "tools/edit_arguments.h"

#include <cmath>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "graphir/support/status.h"

namespace graphir::tool {
namespace {

// A name may hold '=' itself, so the last one ends it.
template <typename T>
absl::StatusOr<std::map<std::string, T>> ParseAssignments(
    const std::vector<std::string>& texts, std::string_view option,
    std::string_view example, std::optional<T> (*parse)(std::string_view)) {
  std::map<std::string, T> values;
  for (const std::string_view text : texts) {
    const auto failure = [&](const auto&... reason) {
      return absl::InvalidArgumentError(
          absl::StrCat(option, " ", text, ": ", reason...));
    };
    const size_t equals = text.rfind('=');
    std::optional<T> value = equals == std::string_view::npos
                                 ? std::nullopt
                                 : parse(text.substr(equals + 1));
    if (!value) return failure("write it as ", example);
    if (!values.emplace(text.substr(0, equals), *std::move(value)).second)
      return failure("that name is given twice");
  }
  return values;
}

std::optional<int64_t> ParseSize(std::string_view text) {
  int64_t size = 0;
  if (!absl::SimpleAtoi(text, &size) || size < 0) return std::nullopt;
  return size;
}

std::optional<std::vector<int64_t>> ParseShape(std::string_view text) {
  std::vector<int64_t> sizes;
  if (text.empty()) return sizes;
  for (const std::string_view part : absl::StrSplit(text, 'x')) {
    const std::optional<int64_t> size =
        part == "?" ? kDeclaredSize : ParseSize(part);
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

std::optional<std::string> ParseName(std::string_view text) {
  if (text.empty()) return std::nullopt;
  return std::string(text);
}

// In the widest type that suits the text, for the library to convert. What is
// neither a number nor a list of numbers is a string.
std::optional<Tensor> ParseValue(std::string_view text) {
  if (text.empty()) return std::nullopt;
  std::string_view list = text;
  const bool has_brackets = text.starts_with('[') && text.ends_with(']');
  if (has_brackets) list = text.substr(1, text.size() - 2);
  std::vector<int64_t> integers;
  std::vector<double> numbers;
  if (list.empty()) return Tensor::Int64s({});
  for (std::string_view item : absl::StrSplit(list, ',')) {
    item = absl::StripAsciiWhitespace(item);
    if (absl::EqualsIgnoreCase(item, "true")) item = "1";
    if (absl::EqualsIgnoreCase(item, "false")) item = "0";
    if (int64_t integer = 0; absl::SimpleAtoi(item, &integer))
      integers.push_back(integer);
    double& number = numbers.emplace_back();
    if (!absl::SimpleAtod(item, &number) ||
        (std::isinf(number) && !absl::StrContainsIgnoreCase(item, "inf")))
      return *Tensor::FromStrings({}, {std::string(text)});
  }
  std::vector<int64_t> dims;
  if (has_brackets || numbers.size() > 1) dims.push_back(std::ssize(numbers));
  return integers.size() == numbers.size()
             ? Tensor::FromInts(ElementType::kI64, dims, integers)
             : Tensor::FromDoubles(ElementType::kF64, dims, numbers);
}

}  // namespace

absl::StatusOr<InputShapes> ParseShapes(const std::vector<std::string>& texts) {
  return ParseAssignments(texts, "--input-shape", "NAME=2x3 or NAME=?x3",
                          ParseShape);
}

absl::StatusOr<Edits> ParseEdits(const EditArguments& arguments) {
  Edits edits{.freeze_defaults = arguments.freeze_defaults,
              .drop_outputs = arguments.drop_outputs,
              .channels_last = arguments.nhwc};
  GRAPHIR_ASSIGN_OR_RETURN(edits.dims, ParseAssignments(arguments.dims, "--dim",
                                                        "SYMBOL=8", ParseSize));
  GRAPHIR_ASSIGN_OR_RETURN(edits.input_shapes,
                           ParseShapes(arguments.input_shapes));
  GRAPHIR_ASSIGN_OR_RETURN(
      edits.input_values,
      ParseAssignments(arguments.input_values, "--input-value",
                       "NAME=0.5, NAME=true or NAME=1,2,3", ParseValue));
  GRAPHIR_ASSIGN_OR_RETURN(
      edits.rename_outputs,
      ParseAssignments(arguments.rename_outputs, "--rename-output", "OLD=NEW",
                       ParseName));
  return edits;
}

}  // namespace graphir::tool
