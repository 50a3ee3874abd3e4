// Finds the nodes whose weights can become integers.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_LAYER_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_LAYER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graphir/pass/pass.h"
#include "passes/approximate/numbers.h"

namespace graphir::approximate {

// Its weights are its second operand and its bias is its third, unless it is a
// table.
struct Layer {
  enum class Kind : uint8_t {
    kDense,
    kConvolution,
    kDepthwise,
    kTransposedConvolution,
    kTable
  };

  Kind kind;
  Node* node;
  const Value* stored;  // The constant that holds the weights.
  Tensor weights;
  // The axes of the weights: that of the output channels, and then the others
  // as integer kernels run through them. A table's channels are its rows.
  Ints order;
  // Of the products and the bias, as in Gemm.
  double scale = 1;
  double bias_scale = 1;

  int64_t num_channels() const { return weights.dims()[order[0]]; }
  int64_t channel_size() const {
    return weights.num_elements() / num_channels();
  }
  double bytes() const { return static_cast<double>(weights.bytes().size()); }
  // For reports: "dense layer".
  std::string subject() const;
  // A row for each output channel, with `scale` applied.
  Matrix ReadWeights() const;
};

// Layers that read the same weights in the same way.
using LayerGroup = std::vector<Layer>;

// In the order that they first run. It notes why other nodes keep their
// weights.
std::vector<LayerGroup> FindLayers(PassContext& context);

std::vector<Node*> NodesOf(const LayerGroup& group);

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_LAYER_H_
