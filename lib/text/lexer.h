// Splits `.gir` text or a rule file into tokens, and keeps the first error.

#ifndef GRAPHIR_LIB_TEXT_LEXER_H_
#define GRAPHIR_LIB_TEXT_LEXER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

inline constexpr int64_t kTextVersion = 1;

struct Token {
  enum class Kind : uint8_t { kEnd, kWord, kNumber, kString, kValue, kSign };

  Kind kind = Kind::kEnd;
  std::string_view text;  // As written.
  std::string content;    // A string's or a value's name, with escapes undone.
};

// After an error only the end token is left, so a parser can go on without
// checking and look at status() once.
class Lexer {
 public:
  // Rules have arithmetic signs where `.gir` has signed numbers and '/' in
  // words.
  enum class Dialect : uint8_t { kGir, kRules };

  explicit Lexer(std::string_view text, Dialect dialect = Dialect::kGir);

  const Token& peek() const { return token_; }
  Token Take();

  // For keywords and signs.
  bool At(std::string_view text) const { return token_.text == text; }
  bool Accept(std::string_view text);
  void Expect(std::string_view text);

  Token Expect(Token::Kind kind, std::string_view what);
  std::string ExpectString();
  // A word or a string.
  std::string ExpectName();
  int64_t ExpectInt();

  // Parses items separated by commas, between two signs.
  void List(std::string_view open, std::string_view close,
            absl::FunctionRef<void()> item);

  // `where` is a part of the text.
  void Fail(std::string_view where, std::string_view message);
  void FailExpected(std::string_view what);
  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }

 private:
  void Advance();
  void SkipSpace();
  void SkipWhile(bool (*accepts)(char));
  void ScanNumber();
  void ScanString();
  void ScanValue();
  bool ScanRuleToken();
  char Next(size_t ahead = 0) const;

  std::string_view text_;
  Dialect dialect_;
  char last_sign_ = 0;  // If the last token was one.
  size_t position_ = 0;
  Token token_;
  absl::Status status_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_TEXT_LEXER_H_
