#include "lib/text/literal_parser.h"

#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "graphir/support/advice.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

using Kind = Token::Kind;

// ONNX files cannot hold much deeper ones.
constexpr int kMostTypeNesting = 64;

Tensor Placeholder() { return Tensor::Scalar(ElementType::kF32, 0); }

Tensor Checked(Lexer& lexer, std::string_view where,
               absl::StatusOr<Tensor> tensor) {
  if (tensor.ok()) return *std::move(tensor);
  lexer.Fail(where, tensor.status().message());
  return Placeholder();
}

ElementType ParseElementType(Lexer& lexer) {
  const std::optional<ElementType> type =
      ElementTypeFromName(lexer.peek().text);
  if (!type) lexer.FailExpected("a type, such as f32[2, n]");
  lexer.Take();
  return type.value_or(ElementType::kUnknown);
}

Dim ParseDim(Lexer& lexer) {
  if (lexer.Accept("?")) return {};
  if (lexer.peek().kind == Kind::kNumber) return lexer.ExpectInt();
  return Dim::Symbol(lexer.ExpectName());
}

std::string ParseDenotation(Lexer& lexer) {
  return lexer.Accept("denotes") ? lexer.ExpectString() : "";
}

Type ParseTensorType(Lexer& lexer, std::vector<std::string>& denotations) {
  const ElementType element = ParseElementType(lexer);
  if (element == ElementType::kUnknown && !lexer.At("[")) return {};
  std::vector<Dim> dims;
  bool unranked = false;
  lexer.List("[", "]", [&] {
    if (unranked) return lexer.FailExpected("']'");
    unranked = dims.empty() && lexer.Accept("*");
    if (unranked) return;
    dims.push_back(ParseDim(lexer));
    denotations.push_back(ParseDenotation(lexer));
  });
  return unranked ? Type::UnrankedTensor(element)
                  : Type::Tensor(element, std::move(dims));
}

Type ParseNestedType(Lexer& lexer, int depth) {
  if (depth > kMostTypeNesting) {
    lexer.Fail(lexer.peek().text, "this type nests too deep");
    return {};
  }
  const auto opens = [&](std::string_view keyword) {
    if (!lexer.Accept(keyword)) return false;
    lexer.Expect("(");
    return true;
  };
  std::vector<std::string> denotations;
  Type type;
  bool bracketed = true;
  if (opens("sequence")) {
    type = Type::Sequence(ParseNestedType(lexer, depth + 1));
  } else if (opens("optional")) {
    type = Type::Optional(ParseNestedType(lexer, depth + 1));
  } else if (opens("sparse")) {
    type = Type::SparseTensor(ParseTensorType(lexer, denotations));
  } else if (opens("map")) {
    const ElementType key = ParseElementType(lexer);
    lexer.Expect(",");
    type = Type::Map(key, ParseNestedType(lexer, depth + 1));
  } else if (opens("opaque")) {
    std::string domain = lexer.ExpectString();
    lexer.Expect(",");
    type = Type::Opaque(std::move(domain), lexer.ExpectString());
  } else {
    bracketed = false;
    type = ParseTensorType(lexer, denotations);
  }
  if (bracketed) lexer.Expect(")");
  return type.WithDenotations(ParseDenotation(lexer), std::move(denotations));
}

std::optional<double> ToFloat(std::string_view text, ElementType element) {
  double number = 0;
  float single = 0;
  // A float32 read through a double would be rounded twice.
  if (element == ElementType::kF32 && absl::SimpleAtof(text, &single)) {
    number = single;
  } else if (!absl::SimpleAtod(text, &number)) {
    return std::nullopt;
  }
  const bool overflows =
      std::isinf(RoundTo(element, number)) && !text.ends_with("inf");
  if (overflows) return std::nullopt;
  return number;
}

std::optional<int64_t> ToInt(std::string_view text, ElementType element) {
  if (element == ElementType::kBool) {
    if (text != "true" && text != "false") return std::nullopt;
    return text == "true" ? 1 : 0;
  }
  const int spare_bits = 64 - BitWidth(element);
  if (IsSignedInteger(element)) {
    int64_t number = 0;
    const int64_t most = std::numeric_limits<int64_t>::max() >> spare_bits;
    if (!absl::SimpleAtoi(text, &number) || number > most || number < ~most) {
      return std::nullopt;
    }
    return number;
  }
  uint64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number > ~uint64_t{0} >> spare_bits) {
    return std::nullopt;
  }
  return static_cast<int64_t>(number);
}

template <typename Number>
std::vector<Number> Convert(Lexer& lexer, std::span<const Token> tokens,
                            ElementType element,
                            std::optional<Number> (*convert)(std::string_view,
                                                             ElementType)) {
  std::vector<Number> numbers;
  for (const Token& token : tokens) {
    const std::optional<Number> number = convert(token.text, element);
    if (!number) {
      lexer.Fail(token.text, absl::StrCat(Quote(token.text), " is not a valid ",
                                          ToString(element)));
    }
    numbers.push_back(number.value_or(0));
  }
  return numbers;
}

Tensor ParseData(Lexer& lexer, std::string_view where, ElementType element,
                 std::vector<int64_t> dims) {
  if (lexer.Accept("base64")) {
    std::string bytes;
    if (!absl::Base64Unescape(lexer.ExpectString(), &bytes)) {
      lexer.Fail(where, "the data of this tensor is not base64");
    }
    return Checked(
        lexer, where,
        Tensor::FromBytes(element, std::move(dims), Buffer(std::move(bytes))));
  }
  std::vector<Token> tokens;
  std::vector<std::string> strings;
  lexer.List("{", "}", [&] {
    if (lexer.At(".")) {
      lexer.Fail(where, absl::StrCat("this tensor's data was left out; ",
                                     advice::kPrintWeights));
    } else if (element == ElementType::kString) {
      strings.push_back(lexer.ExpectString());
    } else {
      if (!AtNumber(lexer) && lexer.peek().kind != Kind::kWord) {
        lexer.FailExpected("a number");
      }
      tokens.push_back(lexer.Take());
    }
  });
  if (element == ElementType::kString) {
    return Checked(lexer, where,
                   Tensor::FromStrings(std::move(dims), std::move(strings)));
  }
  const absl::StatusOr<int64_t> count = CountElements(dims);
  if (!count.ok()) {
    lexer.Fail(where, count.status().message());
  } else if (*count != std::ssize(tokens)) {
    lexer.Fail(where, absl::StrCat("this tensor needs ", *count,
                                   " elements, but has ", tokens.size()));
  } else if (!IsFloat(element) && !IsInteger(element) &&
             element != ElementType::kBool) {
    lexer.Fail(where, absl::StrCat("write the data of ", ToString(element),
                                   " as base64 \"...\""));
  }
  return ParseElements(lexer, element, std::move(dims), tokens);
}

Attribute ParseNumber(Lexer& lexer) {
  const std::string_view text = lexer.peek().text;
  if (text.find_first_not_of("+-0123456789") == std::string_view::npos) {
    return lexer.ExpectInt();
  }
  const Token token = lexer.Take();
  return Convert<double>(lexer, {&token, 1}, ElementType::kF32, ToFloat)[0];
}

std::optional<AttributeKind> KindFromName(std::string_view name) {
  for (int i = 0; i < static_cast<int>(AttributeKind::kParameter); ++i) {
    const auto kind = static_cast<AttributeKind>(i);
    if (ToString(kind) == name) return kind;
  }
  return std::nullopt;
}

Attribute ParseSingle(Lexer& lexer, absl::FunctionRef<Graph*()> parse_graph) {
  if (AtNumber(lexer)) return ParseNumber(lexer);
  if (lexer.peek().kind == Kind::kString) return lexer.ExpectString();
  if (lexer.Accept("type")) return ParseType(lexer);
  if (lexer.Accept("graph")) return parse_graph();
  if (lexer.Accept("function")) return FunctionRef{ParseOp(lexer)};
  if (lexer.At("sparse")) return ParseSparseTensor(lexer);
  if (!ElementTypeFromName(lexer.peek().text)) {
    lexer.FailExpected("an attribute's value");
  }
  return ParseTensor(lexer);
}

// Nothing unless each item is a T; integers also serve as floats.
template <typename T>
std::optional<Attribute> ListOf(const std::vector<Attribute>& items) {
  std::vector<T> list;
  for (const Attribute& item : items) {
    if constexpr (std::is_same_v<T, float>) {
      if (const auto* integer = item.get_if<int64_t>()) {
        list.push_back(static_cast<float>(*integer));
        continue;
      }
    }
    if (!item.get_if<T>()) return std::nullopt;
    list.push_back(*item.get_if<T>());
  }
  return list;
}

Attribute ParseList(Lexer& lexer, absl::FunctionRef<Graph*()> parse_graph) {
  const std::string_view where = lexer.peek().text;
  const std::optional<AttributeKind> stated = KindFromName(where);
  if (stated) lexer.Take();
  std::vector<Attribute> items;
  lexer.List("[", "]",
             [&] { items.push_back(ParseSingle(lexer, parse_graph)); });
  for (const auto list_of :
       {ListOf<int64_t>, ListOf<float>, ListOf<std::string>, ListOf<Tensor>,
        ListOf<SparseTensor>, ListOf<Type>, ListOf<Graph*>,
        ListOf<FunctionRef>}) {
    std::optional<Attribute> list = list_of(items);
    if (list && (!stated || list->kind() == stated)) return *std::move(list);
  }
  lexer.Fail(where, "the items of a list must be of one kind");
  return 0;
}

}  // namespace

Attribute ParseAttribute(Lexer& lexer,
                         absl::FunctionRef<Graph*()> parse_graph) {
  if (lexer.Accept("@")) {
    std::string name = lexer.ExpectName();
    lexer.Expect(":");
    const std::optional<AttributeKind> kind = KindFromName(lexer.peek().text);
    if (!kind) lexer.FailExpected("a kind of attribute, such as 'float'");
    lexer.Take();
    return ParameterRef{std::move(name), kind.value_or(AttributeKind::kInt)};
  }
  const std::optional<AttributeKind> kind = KindFromName(lexer.peek().text);
  if (lexer.At("[") ||
      (kind >= AttributeKind::kInts && kind != AttributeKind::kFunction)) {
    return ParseList(lexer, parse_graph);
  }
  return ParseSingle(lexer, parse_graph);
}

Op ParseOp(Lexer& lexer) {
  std::string domain;
  std::string name;
  if (lexer.peek().kind == Kind::kString) {
    domain = lexer.ExpectString();
    lexer.Expect(".");
    name = lexer.ExpectString();
  } else {
    const std::string_view word = lexer.Expect(Kind::kWord, "an operator").text;
    const size_t dot = word.rfind('.');
    if (dot != std::string_view::npos) domain = word.substr(0, dot);
    name = word.substr(dot + 1);
  }
  return {domain, name, lexer.Accept(":") ? lexer.ExpectString() : ""};
}

Type ParseType(Lexer& lexer) { return ParseNestedType(lexer, 0); }

bool AtNumber(const Lexer& lexer) {
  return lexer.peek().kind == Kind::kNumber || lexer.At("inf") ||
         lexer.At("nan");
}

Tensor ParseElements(Lexer& lexer, ElementType element,
                     std::vector<int64_t> dims, std::span<const Token> tokens) {
  if (!lexer.ok()) return Placeholder();
  if (IsFloat(element)) {
    return Tensor::FromDoubles(
        element, std::move(dims),
        Convert<double>(lexer, tokens, element, ToFloat));
  }
  return Tensor::FromInts(element, std::move(dims),
                          Convert<int64_t>(lexer, tokens, element, ToInt));
}

Tensor ParseTensor(Lexer& lexer) {
  const std::string_view where = lexer.peek().text;
  const ElementType element = ParseElementType(lexer);
  std::vector<int64_t> dims;
  lexer.List("[", "]", [&] { dims.push_back(lexer.ExpectInt()); });
  const Tensor tensor = ParseData(lexer, where, element, std::move(dims));
  return tensor.WithNotes(ParseNotes(lexer));
}

SparseTensor ParseSparseTensor(Lexer& lexer) {
  const std::string_view where = lexer.peek().text;
  lexer.Expect("sparse");
  std::vector<int64_t> dims;
  lexer.List("[", "]", [&] { dims.push_back(lexer.ExpectInt()); });
  if (const absl::Status shape = CountElements(dims).status(); !shape.ok()) {
    lexer.Fail(where, shape.message());
    dims.clear();
  }
  Tensor values = ParseTensor(lexer);
  lexer.Expect("at");
  return {std::move(values), ParseTensor(lexer), std::move(dims)};
}

Attributes ParseAttributes(Lexer& lexer,
                           absl::FunctionRef<Graph*()> parse_graph) {
  std::vector<NamedAttribute> entries;
  HashSet<std::string> names;
  lexer.List("{", "}", [&] {
    const std::string_view where = lexer.peek().text;
    std::string name = lexer.ExpectName();
    if (!names.insert(name).second) {
      lexer.Fail(where, absl::StrCat(Quote(name), " is given twice"));
    }
    std::string doc = lexer.Accept("doc") ? lexer.ExpectString() : "";
    lexer.Expect("=");
    entries.push_back(
        {std::move(name), ParseAttribute(lexer, parse_graph), std::move(doc)});
  });
  return Attributes(std::move(entries));
}

Notes ParseNotes(Lexer& lexer, std::string* name, bool* pinned) {
  Notes notes;
  if (!lexer.At("<")) return notes;
  const auto entry = [&](Notes::Entries& entries) {
    std::string key = lexer.ExpectString();
    lexer.Expect("=");
    entries.emplace_back(std::move(key), lexer.ExpectString());
  };
  lexer.List("<", ">", [&] {
    if (lexer.peek().kind == Kind::kString) {
      entry(notes.metadata);
    } else if (lexer.Accept("format")) {
      entry(notes.format_fields);
    } else if (lexer.Accept("doc")) {
      notes.doc = lexer.ExpectString();
    } else if (name && lexer.Accept("name")) {
      *name = lexer.ExpectString();
    } else if (pinned && lexer.Accept("pinned")) {
      *pinned = true;
    } else {
      lexer.FailExpected(R"(a note, such as doc "text" or "key" = "value")");
    }
  });
  return notes;
}

std::optional<Attribute> ParseAttributeValue(std::string_view text) {
  const std::string list = absl::StrCat("{value = ", text, "}");
  Lexer lexer(list);
  const Attributes parsed = ParseAttributes(lexer, [] { return nullptr; });
  if (!lexer.ok() || parsed.size() != 1 ||
      lexer.peek().kind != Token::Kind::kEnd)
    return std::nullopt;
  return parsed.begin()->value;
}

}  // namespace graphir
