#include "lib/support/quote.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace graphir {
namespace {

// The length of the printable UTF-8 character that opens `text`, or 0.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return absl::ascii_isprint(lead) ? 1 : 0;
  const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xc0) != 0x80) return 0;
    code = code << 6 | (c & 0x3f);
  }
  // Below these lie overlong encodings and the C1 control characters.
  constexpr char32_t kLeast[] = {0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kLeast[length - 2] && code <= 0x10ffff && !surrogate ? length
                                                                      : 0;
}

}  // namespace

std::string Quote(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const char c = text[0];
    const size_t length = PrintableLength(text);
    if (c == '"' || c == '\\') {
      out += {'\\', c};
    } else if (c == '\n') {
      out += "\\n";
    } else if (length == 0) {
      absl::StrAppend(
          &out, "\\x",
          absl::Hex(static_cast<unsigned char>(c), absl::kZeroPad2));
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out += '"';
}

bool StartsWord(char c) {
  return absl::ascii_isalpha(c) || c == '_' || c == '/';
}

bool ContinuesWord(char c) {
  return StartsWord(c) || absl::ascii_isdigit(c) || c == '.';
}

bool IsWord(std::string_view text) {
  return !text.empty() && StartsWord(text[0]) &&
         std::ranges::all_of(text, ContinuesWord) &&
         text.find("//") == std::string_view::npos;  // That opens a comment.
}

std::string QuoteUnlessWord(std::string_view text) {
  return IsWord(text) ? std::string(text) : Quote(text);
}

}  // namespace graphir
