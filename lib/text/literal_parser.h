// Parses the parts of `.gir` that name no value: types, data and notes. On an
// error each fails the lexer, and returns something harmless.

#ifndef GRAPHIR_LIB_TEXT_LITERAL_PARSER_H_
#define GRAPHIR_LIB_TEXT_LITERAL_PARSER_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "graphir/ir/attribute.h"
#include "graphir/ir/op.h"
#include "lib/text/lexer.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

Op ParseOp(Lexer& lexer);
Type ParseType(Lexer& lexer);

// Whether a number, `inf` or `nan` comes next.
bool AtNumber(const Lexer& lexer);
// The numbers that `tokens` spell, as a tensor.
Tensor ParseElements(Lexer& lexer, ElementType element,
                     std::vector<int64_t> dims, std::span<const Token> tokens);
Tensor ParseTensor(Lexer& lexer);
SparseTensor ParseSparseTensor(Lexer& lexer);

// `parse_graph` is called after the keyword `graph`.
Attribute ParseAttribute(Lexer& lexer, absl::FunctionRef<Graph*()> parse_graph);
Attributes ParseAttributes(Lexer& lexer,
                           absl::FunctionRef<Graph*()> parse_graph);

// Gives empty notes unless '<' comes next. `name` and `pinned` are refused
// where there is nowhere to put them.
Notes ParseNotes(Lexer& lexer, std::string* name = nullptr,
                 bool* pinned = nullptr);

// The value of one attribute, such as "[1, 2]". Nothing if `text` is not one.
std::optional<Attribute> ParseAttributeValue(std::string_view text);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_TEXT_LITERAL_PARSER_H_
