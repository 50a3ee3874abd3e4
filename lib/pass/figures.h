// The pictures of one HTML report. They are laid out together, and only so many
// that the page is quick to write and to open. The others are shown as text.

#ifndef GRAPHIR_LIB_PASS_FIGURES_H_
#define GRAPHIR_LIB_PASS_FIGURES_H_

#include <string>
#include <string_view>
#include <vector>

#include "graphir/pass/report.h"
#include "lib/support/hash_tables.h"

namespace graphir::html {

// It borrows the drawings.
class Figures {
 public:
  // The most wanted come first.
  explicit Figures(const std::vector<const Drawing*>& drawings);

  // Both sides, next to each other.
  std::string Show(const Drawing& drawing) const;
  // Why some are text. Empty if none is.
  const std::string& note() const { return note_; }

 private:
  std::string Show(std::string_view caption, const Drawing::Side& side) const;

  HashMap<std::string_view, std::string> pictures_;  // By Drawing::Side::dot.
  std::string note_;
};

}  // namespace graphir::html

#endif  // GRAPHIR_LIB_PASS_FIGURES_H_
