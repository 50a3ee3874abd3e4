// Quotes and escapes names for messages and for the text form.

#ifndef GRAPHIR_LIB_SUPPORT_QUOTE_H_
#define GRAPHIR_LIB_SUPPORT_QUOTE_H_

#include <string>
#include <string_view>

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

// `text` between double quotes. Quotes, backslashes, control characters and
// bytes that are not UTF-8 are escaped.
std::string Quote(std::string_view text);

// A word starts with a letter, '_' or '/', and goes on with those, digits and
// '.'; so PyTorch's "/layer.0/Add_output_0" is one.
bool StartsWord(char c);
bool ContinuesWord(char c);
bool IsWord(std::string_view text);

// `text` itself if it is a word, otherwise quoted.
std::string QuoteUnlessWord(std::string_view text);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_SUPPORT_QUOTE_H_
