#include "graphir/ops/dense_view.h"

#include <cstdint>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/dialect.h"

namespace graphir {
namespace {

std::optional<DenseView> ViewGemm(const Node& node, DenseView view) {
  const Attributes& attributes = node.attributes();
  const auto transposed = attributes.GetOr<int64_t>("transB", 0);
  const auto alpha = attributes.GetOr<float>("alpha", 1);
  const auto beta = attributes.GetOr<float>("beta", 1);
  if (attributes.GetOr<int64_t>("transA", 0) != 0 || !transposed || !alpha ||
      !beta) {
    return std::nullopt;
  }
  view.transposed = *transposed != 0;
  view.scale = *alpha;
  view.bias_scale = *beta;
  return view;
}

}  // namespace

std::optional<DenseView> ViewDense(const Node& node) {
  const DenseView view{node.input(0), node.input(1), false, node.input(2)};
  if (!view.input || !view.weights || !node.output(0) ||
      view.weights->type().rank() != 2 ||
      view.weights->type().element_type() !=
          view.input->type().element_type()) {
    return std::nullopt;
  }
  if (Applies(node, ops::kGemm)) return ViewGemm(node, view);
  if (Applies(node, ops::kMatMul) && !view.bias) return view;
  if (const Dialect* dialect = Dialect::Of(node))
    return dialect->AsDense(node, view);
  return std::nullopt;
}

}  // namespace graphir
