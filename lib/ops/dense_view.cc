#include "graphir/ops/dense_view.h"

#include <cstdint>

#include "graphir/ops/circle.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/circle_layout.h"

namespace graphir {
namespace {

const Op kFullyConnected(circle::kDomain, "FULLY_CONNECTED");
const Op kBatchMatMul(circle::kDomain, "BATCH_MATMUL");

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

// It cuts its input into rows as long as the weights', wherever the axes end.
std::optional<DenseView> ViewFullyConnected(const Node& node, DenseView view) {
  const auto dims = view.input->type().dims();
  if (!circle::IsPlainNode(node,
                           {"keep_num_dims", "asymmetric_quantize_inputs"}) ||
      dims.empty() || !dims.back().is_static() ||
      dims.back() != view.weights->type().dims().back()) {
    return std::nullopt;
  }
  view.transposed = true;
  return view;
}

std::optional<DenseView> ViewBatchMatMul(const Node& node, DenseView view) {
  const auto transposed = node.attributes().GetOr<int64_t>("adjoint_rhs", 0);
  if (!transposed || !circle::IsPlainNode(
                         node, {"adjoint_rhs", "asymmetric_quantize_inputs"})) {
    return std::nullopt;
  }
  view.transposed = *transposed != 0;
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
  if (Applies(node, kFullyConnected)) return ViewFullyConnected(node, view);
  if (view.bias) return std::nullopt;
  if (Applies(node, kBatchMatMul)) return ViewBatchMatMul(node, view);
  if (Applies(node, ops::kMatMul)) return view;
  return std::nullopt;
}

}  // namespace graphir
