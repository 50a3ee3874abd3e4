#include "lib/pass/html.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace graphir::html {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<html lang=en>
<meta charset=utf-8>
<meta name=viewport content="width=device-width">
<meta http-equiv=Content-Security-Policy
      content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1f2328; background: #fff;
       max-width: 76rem; margin: 0 auto; padding: 0 1.5rem 3rem }
h2 { border-bottom: 1px solid #d1d9e0; margin-top: 2rem }
h3 { font-size: 1rem; margin: 1.2rem 0 .3rem }
nav a { margin-right: 1.2rem; color: #0550ae }
pre, table { font: 13px/1.45 ui-monospace, monospace }
pre { background: #f6f8fa; padding: .7rem; margin: .4rem 0 }
pre, .scroll { max-height: 80vh; overflow: auto }
table { border-collapse: collapse }
th { position: sticky; top: 0; background: #f6f8fa }
th, td { text-align: left; vertical-align: top; padding: .15rem .7rem;
         border-bottom: 1px solid #eaeef2 }
summary { cursor: pointer; padding: .15rem 0; overflow-wrap: anywhere }
details > :not(summary) { margin-left: 1.1rem }
.sides { display: grid; grid-template-columns: 1fr 1fr; gap: 1rem }
figure { margin: .4rem 0; min-width: 0; border: 1px solid #d1d9e0 }
figcaption { padding: .2rem .7rem; background: #ffebe9 }
figure + figure figcaption { background: #dafbe1 }
figure > p, figure > pre { margin: .7rem }
svg { display: block; margin: .7rem auto }
.note { background: #fff8c5; padding: .5rem .7rem }
</style>
)";

}  // namespace

std::string Element(std::string_view tag, std::string_view html) {
  return absl::StrCat("<", tag, ">", html, "</", tag.substr(0, tag.find(' ')),
                      ">\n");
}

std::string Text(std::string_view tag, std::string_view text) {
  return Element(
      tag, absl::StrReplaceAll(text,
                               {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}}));
}

std::string Folded(std::string_view title, std::string_view html) {
  return Element("details", absl::StrCat(Text("summary", title), html));
}

std::string Row(const std::vector<std::string>& cells, std::string_view html) {
  std::string row;
  for (const std::string& cell : cells) row += Text("td", cell);
  return Element("tr", absl::StrCat(row, html));
}

std::string Table(const std::vector<std::string>& headings,
                  std::string_view html) {
  if (html.empty()) return "";
  std::string head;
  for (const std::string& heading : headings) head += Text("th", heading);
  return Element("div class=scroll",
                 Element("table", absl::StrCat(Element("tr", head), html)));
}

std::string Page(std::string_view title, std::string_view html) {
  return absl::StrCat(kHead, Text("title", title), Text("h1", title), html,
                      "</html>\n");
}

}  // namespace graphir::html
