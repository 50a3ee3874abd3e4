#include "lib/text/lexer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

constexpr std::string_view kSigns = "(){}[]<>,:=?*@.";

bool IsDigit(char c) { return absl::ascii_isdigit(c); }
bool ContinuesCharacter(char c) { return (c & 0xc0) == 0x80; }

bool IsOneOf(char c, std::string_view set) {
  return set.find(c) != std::string_view::npos;
}

// The line, and below it a caret under what follows `before`.
std::string PointedAt(std::string_view before, std::string_view rest) {
  constexpr size_t kLongest = 200;
  std::string line =
      absl::StrCat(before, rest.substr(0, rest.find_first_of("\r\n")));
  const auto is_control = [](char c) {
    return absl::ascii_iscntrl(c) && c != '\t';
  };
  if (line.size() > kLongest || std::ranges::any_of(line, is_control))
    return "";
  line += '\n';
  for (const char c : before) {
    if (!ContinuesCharacter(c)) line += c == '\t' ? '\t' : ' ';
  }
  return absl::StrCat("\n", line, "^");
}

}  // namespace

Lexer::Lexer(std::string_view text, Dialect dialect)
    : text_(absl::StripPrefix(text, "\xef\xbb\xbf")), dialect_(dialect) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    Fail(text_, "this is UTF-16; save it as UTF-8");
  Advance();
}

Token Lexer::Take() {
  Token taken = std::move(token_);
  Advance();
  return taken;
}

bool Lexer::Accept(std::string_view text) {
  if (!At(text)) return false;
  Advance();
  return true;
}

void Lexer::Expect(std::string_view text) {
  if (!Accept(text)) FailExpected(absl::StrCat("'", text, "'"));
}

Token Lexer::Expect(Token::Kind kind, std::string_view what) {
  if (token_.kind != kind) FailExpected(what);
  return Take();
}

std::string Lexer::ExpectString() {
  return Expect(Token::Kind::kString, "a string").content;
}

std::string Lexer::ExpectName() {
  if (token_.kind == Token::Kind::kWord) return std::string(Take().text);
  return Expect(Token::Kind::kString, "a name").content;
}

int64_t Lexer::ExpectInt() {
  int64_t number = 0;
  if (token_.kind != Token::Kind::kNumber ||
      !absl::SimpleAtoi(token_.text, &number)) {
    FailExpected("an integer of 64 bits");
    return 0;
  }
  Advance();
  return number;
}

void Lexer::List(std::string_view open, std::string_view close,
                 absl::FunctionRef<void()> item) {
  Expect(open);
  while (ok() && !Accept(close)) {
    item();
    if (!Accept(",") && !At(close)) {
      FailExpected(absl::StrCat("',' or '", close, "'"));
    }
  }
}

void Lexer::Fail(std::string_view where, std::string_view message) {
  if (!ok()) return;
  const std::string_view before = text_.substr(0, where.data() - text_.data());
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  const auto column =
      std::ssize(line) - std::ranges::count_if(line, ContinuesCharacter);
  status_ = Invalid(
      std::ranges::count(before, '\n') + 1, ":", column + 1, ": ", message,
      dialect_ == Dialect::kRules ? PointedAt(line, text_.substr(before.size()))
                                  : "");
  position_ = text_.size();
  token_ = {};
}

void Lexer::FailExpected(std::string_view what) {
  constexpr size_t kMostShown = 40;
  const std::string found = token_.kind == Token::Kind::kEnd
                                ? "the end of the text"
                                : Quote(token_.text.substr(0, kMostShown));
  Fail(token_.text, absl::StrCat("expected ", what, ", found ", found));
}

char Lexer::Next(size_t ahead) const {
  return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
}

void Lexer::SkipWhile(bool (*accepts)(char)) {
  while (accepts(Next()) && (Next() != '/' || Next(1) != '/')) ++position_;
}

void Lexer::SkipSpace() {
  while (true) {
    SkipWhile([](char c) { return absl::ascii_isspace(c); });
    if (Next() != '/' || Next(1) != '/') return;
    position_ = std::min(text_.find_first_of("\r\n", position_), text_.size());
  }
}

// Scans a token that only rule files have, or else returns false.
bool Lexer::ScanRuleToken() {
  const char c = Next();
  if (absl::ascii_isalpha(c) || c == '_') {
    token_.kind = Token::Kind::kWord;
    SkipWhile([](char next) { return next != '/' && ContinuesWord(next); });
    return true;
  }
  // Where no operand comes before it, as in a list, '-' belongs to a number.
  const bool at_number =
      IsDigit(Next(1)) ||
      (text_.substr(position_ + 1, 3) == "inf" && !ContinuesWord(Next(4)));
  if (c == '-' && at_number && IsOneOf(last_sign_, "{[,=")) return false;
  const bool is_pair = IsOneOf(c, "<>=!") && Next(1) == '=';
  if (!is_pair && !IsOneOf(c, "+-/^|&")) return false;
  token_.kind = Token::Kind::kSign;
  position_ += is_pair ? 2 : 1;
  return true;
}

void Lexer::Advance() {
  last_sign_ = token_.kind == Token::Kind::kSign && !token_.text.empty()
                   ? token_.text.back()
                   : '\0';
  token_ = {};
  SkipSpace();
  const size_t start = position_;
  const char c = Next();
  if (position_ == text_.size()) {
    token_.kind = Token::Kind::kEnd;
  } else if (dialect_ == Dialect::kRules && ScanRuleToken()) {
    // It has set the kind.
  } else if (StartsWord(c)) {
    token_.kind = Token::Kind::kWord;
    SkipWhile(ContinuesWord);
  } else if (IsDigit(c) || c == '-' || c == '+' ||
             (c == '.' && IsDigit(Next(1)))) {
    ScanNumber();
  } else if (c == '"') {
    token_.kind = Token::Kind::kString;
    ScanString();
  } else if (c == '%') {
    ScanValue();
  } else if (IsOneOf(c, kSigns)) {
    token_.kind = Token::Kind::kSign;
    ++position_;
  } else {
    ++position_;
    SkipWhile(ContinuesCharacter);
    const std::string_view odd = text_.substr(start, position_ - start);
    Fail(odd, absl::StrCat("unexpected character ", Quote(odd)));
  }
  if (ok()) {
    token_.text = text_.substr(start, position_ - start);
  } else {
    token_ = {};
  }
}

// Takes every character that may belong to a number. The parser validates it.
void Lexer::ScanNumber() {
  token_.kind = Token::Kind::kNumber;
  char last = text_[position_++];
  while (absl::ascii_isalnum(Next()) || Next() == '.' ||
         ((Next() == '-' || Next() == '+') && (last == 'e' || last == 'E'))) {
    last = text_[position_++];
  }
}

void Lexer::ScanString() {
  const std::string_view opening = text_.substr(position_++, 1);
  while (ok()) {
    const size_t stop = text_.find_first_of("\"\\\n", position_);
    if (stop == std::string_view::npos || text_[stop] == '\n') {
      return Fail(opening, "this string has no closing quote");
    }
    token_.content += text_.substr(position_, stop - position_);
    position_ = stop + 1;
    if (text_[stop] == '"') return;

    const char escape = Next();
    unsigned byte = 0;
    if (escape == '"' || escape == '\\') {
      token_.content += escape;
    } else if (escape == 'n' || escape == 't') {
      token_.content += escape == 'n' ? '\n' : '\t';
    } else if (escape == 'x' && absl::ascii_isxdigit(Next(1)) &&
               absl::ascii_isxdigit(Next(2))) {
      const char* digits = text_.data() + position_ + 1;
      std::from_chars(digits, digits + 2, byte, 16);
      token_.content += static_cast<char>(byte);
      position_ += 2;
    } else {
      return Fail(text_.substr(stop),
                  R"(unknown escape; there are \", \\, \n, \t and \xHH)");
    }
    ++position_;
  }
}

void Lexer::ScanValue() {
  token_.kind = Token::Kind::kValue;
  const size_t start = ++position_;
  if (Next() == '"') {
    ScanString();
  } else if (IsDigit(Next())) {
    SkipWhile(IsDigit);
  } else if (StartsWord(Next())) {
    SkipWhile(ContinuesWord);
    token_.content = text_.substr(start, position_ - start);
  }
  if (position_ == start) {
    return Fail(text_.substr(start - 1), "expected a name after '%'");
  }
  if (Next() == '#' && IsDigit(Next(1))) {
    ++position_;
    SkipWhile(IsDigit);
  }
}

}  // namespace graphir
