// The Q/DQ form of a quantised ONNX model.
//
// Such a model spells each integer kernel as a float operator between
// DequantizeLinear and QuantizeLinear nodes, and a runtime fuses that group:
//
//   DequantizeLinear -> Slice -> Conv -> Relu -> QuantizeLinear
//
// Rewrite::Commit keeps these groups whole. A pass that changes the graph by
// other means asks here first.

#ifndef GRAPHIR_OPS_QUANTIZATION_H_
#define GRAPHIR_OPS_QUANTIZATION_H_

#include "graphir/ir/node.h"

#pragma GCC visibility push(default)
namespace graphir {

// QuantizeLinear and DequantizeLinear, the standard ones or a runtime's own.
bool IsQuantize(const Node& node);
bool IsDequantize(const Node& node);

// Whether it is one of those two, an operator that a runtime can fuse with
// them, or one that moves dequantised elements on their way there. O(inputs).
bool IsInQdqGroup(const Node& node);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_QUANTIZATION_H_
