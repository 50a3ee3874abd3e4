// The pieces of an HTML page. A parameter called `html` is markup. All others
// are text, which is escaped here and nowhere else.

#ifndef GRAPHIR_LIB_PASS_HTML_H_
#define GRAPHIR_LIB_PASS_HTML_H_

#include <string>
#include <string_view>
#include <vector>

namespace graphir::html {

// `tag` may have attributes, as in "p class=note".
std::string Element(std::string_view tag, std::string_view html);
std::string Text(std::string_view tag, std::string_view text);

// Shows `html` once the reader opens it, or searches the page for its words.
std::string Folded(std::string_view title, std::string_view html);

// A row of a table, with `html` as its last cells.
std::string Row(const std::vector<std::string>& cells,
                std::string_view html = "");
// It scrolls if it is long. Empty if it has no rows.
std::string Table(const std::vector<std::string>& headings,
                  std::string_view html);

// It may neither run a script nor load anything.
std::string Page(std::string_view title, std::string_view html);

}  // namespace graphir::html

#endif  // GRAPHIR_LIB_PASS_HTML_H_
