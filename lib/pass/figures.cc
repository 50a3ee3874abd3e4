#include "lib/pass/figures.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/text/svg.h"
#include "lib/pass/html.h"

namespace graphir::html {
namespace {

// ToDot writes a line for each node and each edge. The time of a layout grows
// much faster than those, and the size of the page in step with them.
constexpr int64_t kMostLinesInFigure = 400;
constexpr int64_t kMostLinesInPage = 10'000;

}  // namespace

Figures::Figures(const std::vector<const Drawing*>& drawings) {
  std::vector<std::string_view> chosen;
  HashSet<std::string_view> seen;
  int64_t total = 0;
  const auto choose = [&](const Drawing::Side& side) {
    if (!seen.insert(side.dot).second) return;
    const int64_t lines = std::ranges::count(side.dot, '\n');
    if (lines > kMostLinesInFigure || total > kMostLinesInPage) return;
    total += lines;
    chosen.push_back(side.dot);
  };
  for (const Drawing* drawing : drawings) {
    choose(drawing->before);
    if (drawing->after) choose(*drawing->after);
  }

  absl::StatusOr<std::vector<std::string>> pictures = LayOutDrawings(chosen);
  if (!pictures.ok()) {
    note_ = absl::StrCat("The graphs are shown as text: ",
                         pictures.status().message());
    return;
  }
  for (size_t i = 0; i < chosen.size(); ++i)
    pictures_[chosen[i]] = std::move((*pictures)[i]);
  if (chosen.size() < seen.size()) {
    note_ =
        absl::StrCat("To keep this page light, ", seen.size() - chosen.size(),
                     " of its ", seen.size(), " graphs are shown as text.");
  }
}

std::string Figures::Show(const Drawing& drawing) const {
  return Element(
      "div class=sides",
      drawing.after
          ? Show("before", drawing.before) + Show("after", *drawing.after)
          : Show("the site, before its pass changed it directly",
                 drawing.before));
}

std::string Figures::Show(std::string_view caption,
                          const Drawing::Side& side) const {
  const auto picture = pictures_.find(side.dot);
  return Element("figure",
                 Text("figcaption", caption) +
                     (picture == pictures_.end()
                          ? Text("pre", side.text)
                          : Element("div class=scroll", picture->second)));
}

}  // namespace graphir::html
