// MatMul and Einsum, read alike.

#include <algorithm>
#include <string_view>
#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/fuse/attention/path.h"

namespace graphir::attention {
namespace {

constexpr std::string_view kEllipsis = "...";
// Labels for the axes of an ellipsis, which align from the right.
constexpr std::string_view kSpareLabels = "9876543210";

std::optional<std::string> Labels(std::string term, const Value& value) {
  const size_t rank = value.type().dims().size();
  if (const size_t at = term.find(kEllipsis); at != std::string::npos) {
    const size_t named = term.size() - kEllipsis.size();
    if (rank < named || rank - named > kSpareLabels.size()) return std::nullopt;
    term.replace(at, kEllipsis.size(),
                 kSpareLabels.substr(kSpareLabels.size() - (rank - named)));
  }
  const auto is_unique = [&](char label) {
    return std::ranges::count(term, label) == 1;
  };
  if (rank < 2 || term.size() != rank || !std::ranges::all_of(term, is_unique))
    return std::nullopt;
  return term;
}

}  // namespace

bool IsProduct(const Node& node) {
  return (Applies(node, ops::kMatMul) || Applies(node, ops::kEinsum)) &&
         node.inputs().size() == 2 && node.input(0) && node.input(1) &&
         node.output(0);
}

std::optional<ProductView> ViewProduct(const Node& node) {
  if (!IsProduct(node)) return std::nullopt;
  std::string equation =
      node.op() == ops::kMatMul
          ? "...ij,...jk->...ik"
          : node.attributes().GetOr<std::string>("equation", "").value_or("");
  std::erase(equation, ' ');
  const size_t comma = equation.find(',');
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos || comma > arrow) return std::nullopt;
  auto a = Labels(equation.substr(0, comma), *node.input(0));
  auto b =
      Labels(equation.substr(comma + 1, arrow - comma - 1), *node.input(1));
  auto result = Labels(equation.substr(arrow + 2), *node.output(0));
  if (!a || !b || !result) return std::nullopt;
  const std::string all = *a + *b + *result;
  if (std::ranges::any_of(
          all, [&](char label) { return std::ranges::count(all, label) < 2; }))
    return std::nullopt;
  return ProductView{{*std::move(a), *std::move(b)}, *std::move(result)};
}

}  // namespace graphir::attention
