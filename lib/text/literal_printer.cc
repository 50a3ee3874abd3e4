#include "lib/text/literal_printer.h"

#include <charconv>
#include <cmath>
#include <iterator>
#include <optional>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lib/support/overloaded.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

constexpr int64_t kMostSpelledElements = 32;

template <typename Float>
std::string Shortest(Float number) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), number).ptr};
}

// The fewest digits that read back as `number`, and never as an integer.
std::string FloatText(double number, ElementType element) {
  std::string text = element == ElementType::kF64
                         ? Shortest(number)
                         : Shortest(static_cast<float>(number));
  constexpr int kHalfDigits = 5;
  for (int digits = 1; BitWidth(element) == 16 && digits <= kHalfDigits;
       ++digits) {
    double rounded = 0;
    if (absl::SimpleAtod(absl::StrFormat("%.*g", digits, number), &rounded) &&
        RoundTo(element, rounded) == number) {
      text = Shortest(rounded);
      break;
    }
  }
  if (text.find_first_of(".en") == std::string::npos) text += ".0";
  return text;
}

// Nothing if some bits would be lost, such as a NaN's payload or those of a
// bool that is neither 0 nor 1.
std::optional<std::string> ElementsText(const Tensor& tensor) {
  const ElementType element = tensor.element_type();
  std::vector<std::string> parts;
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    if ((IsFloat(element) && std::isnan(tensor.DoubleAt(i))) ||
        (element == ElementType::kBool && (tensor.bytes()[i] & ~1) != 0))
      return std::nullopt;
    parts.push_back(ElementText(tensor, i));
  }
  return absl::StrJoin(parts, ", ");
}

}  // namespace

std::string ElementText(const Tensor& tensor, int64_t index) {
  const ElementType element = tensor.element_type();
  if (IsFloat(element)) {
    const double number = tensor.DoubleAt(index);
    return std::isnan(number) ? "nan" : FloatText(number, element);
  }
  const int64_t number = tensor.IntAt(index);
  if (element == ElementType::kBool) return number != 0 ? "true" : "false";
  return IsSignedInteger(element) ? absl::StrCat(number)
                                  : absl::StrCat(static_cast<uint64_t>(number));
}

void LiteralPrinter::PrintData(const Tensor& tensor) {
  const bool small = tensor.num_elements() <= kMostSpelledElements;
  if (!small && !weights_) return Write("{...}");
  if (tensor.element_type() == ElementType::kString) {
    Write("{");
    Join(tensor.strings(), [&](const std::string& s) { Write(Quote(s)); });
    return Write("}");
  }
  if (small && tensor.is_numeric()) {
    if (const auto text = ElementsText(tensor)) return Write("{", *text, "}");
  }
  // A multiple of three bytes, so that no piece but the last is padded.
  constexpr size_t kPiece = size_t{3} << 20;
  Write("base64 \"");
  for (size_t at = 0; at < tensor.bytes().size(); at += kPiece) {
    const Buffer piece =
        tensor.buffer().Slice(tensor.bytes().substr(at, kPiece));
    Write(absl::Base64Escape(piece.bytes()));
    piece.Evict();
  }
  Write("\"");
}

void LiteralPrinter::PrintTensor(const Tensor& tensor) {
  Write(tensor.type().ToString(), " ");
  PrintData(tensor);
  PrintNotes(tensor.notes());
}

void LiteralPrinter::PrintSparseTensor(const SparseTensor& tensor) {
  Write("sparse[", absl::StrJoin(tensor.dims, ", "), "] ");
  PrintTensor(tensor.values);
  Write(" at ");
  PrintTensor(tensor.indices);
}

void LiteralPrinter::PrintAttribute(const Attribute& attribute,
                                    GraphPrinter print_graph) {
  const Overloaded print_single{
      [&](int64_t number) { Write(absl::StrCat(number)); },
      [&](float number) { Write(FloatText(number, ElementType::kF32)); },
      [&](const std::string& text) { Write(Quote(text)); },
      [&](const Tensor& tensor) { PrintTensor(tensor); },
      [&](const SparseTensor& tensor) { PrintSparseTensor(tensor); },
      [&](const Type& type) { Write("type ", type.ToString()); },
      [&](const Graph* graph) { print_graph(*graph); },
      [&](const FunctionRef& callee) {
        Write("function ", callee.op.ToString());
      },
      [&](const ParameterRef& parameter) {
        Write("@", QuoteUnlessWord(parameter.name), ": ",
              ToString(parameter.kind));
      }};
  std::visit(Overloaded{[&]<typename T>(const std::vector<T>& list) {
                          if (list.empty()) Write(ToString(attribute.kind()));
                          Write("[");
                          Join(list, print_single);
                          Write("]");
                        },
                        [&](const auto& single) { print_single(single); }},
             attribute.variant());
}

void LiteralPrinter::PrintAttributes(const Attributes& attributes,
                                     GraphPrinter print_graph) {
  Write("{");
  Join(attributes, [&](const NamedAttribute& attribute) {
    Write(QuoteUnlessWord(attribute.name));
    if (!attribute.doc.empty()) Write(" doc ", Quote(attribute.doc));
    Write(" = ");
    PrintAttribute(attribute.value, print_graph);
  });
  Write("}");
}

void LiteralPrinter::PrintNotes(const Notes& notes, std::string_view first) {
  std::vector<std::string> items;
  if (!first.empty()) items.emplace_back(first);
  if (!notes.doc.empty()) items.push_back("doc " + Quote(notes.doc));
  for (const auto& [key, value] : notes.metadata) {
    items.push_back(absl::StrCat(Quote(key), " = ", Quote(value)));
  }
  for (const auto& [key, value] : notes.format_fields) {
    items.push_back(absl::StrCat("format ", Quote(key), " = ", Quote(value)));
  }
  if (!items.empty()) Write(" <", absl::StrJoin(items, ", "), ">");
}

}  // namespace graphir
