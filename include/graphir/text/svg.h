// Lays drawings out, by running Graphviz's `dot` from the PATH. Nothing else in
// graphir needs Graphviz, and it is not linked because its plugins and font
// libraries would weigh on every build and archive.
//
//   absl::StatusOr<std::string> picture = ToSvg(module);

#ifndef GRAPHIR_TEXT_SVG_H_
#define GRAPHIR_TEXT_SVG_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// An <svg> element for each result of ToDot, from one run of `dot`. Fails with
// Unavailable if that is missing or fails. A thousand nodes can take minutes.
absl::StatusOr<std::vector<std::string>> LayOutDrawings(
    std::span<const std::string_view> drawings);

// The same for one module.
absl::StatusOr<std::string> ToSvg(const Module& module);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_TEXT_SVG_H_
