// How integers stand for real numbers.
//
// A format may note that on each tensor. In the Q/DQ form, a model spells each
// integer kernel as a float operator between DequantizeLinear and
// QuantizeLinear nodes, and a runtime fuses that group:
//
//   DequantizeLinear -> Slice -> Conv -> Relu -> QuantizeLinear
//
// Rewrite::Commit keeps these groups whole. A pass that changes the graph by
// other means asks here first.

#ifndef GRAPHIR_OPS_QUANTIZATION_H_
#define GRAPHIR_OPS_QUANTIZATION_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/node.h"

#pragma GCC visibility push(default)
namespace graphir {

// An element q stands for `scale * (q - zero_point)`.
struct Quantization {
  // One for the whole tensor, or one for each place on `axis`.
  std::vector<double> scales;
  std::vector<int64_t> zero_points;
  int64_t axis = 0;  // May count from the end.
  // What else the format says, such as the size of its blocks. If there is
  // anything, the formula above may not hold.
  Notes::Entries details = {};

  bool is_per_tensor() const {
    return scales.size() == 1 && zero_points.size() == 1 && details.empty();
  }
  friend bool operator==(const Quantization&, const Quantization&) = default;
};
// From the value's notes, or else from the QuantizeLinear that computes it.
std::optional<Quantization> ViewQuantization(const Value& integers);
// Of a QuantizeLinear or DequantizeLinear whose parameters are constants.
// Declines one to a float type, such as float8.
std::optional<Quantization> ViewQuantization(const Node& node);

// QuantizeLinear and DequantizeLinear, the standard ones or a runtime's own.
bool IsQuantize(const Node& node);
bool IsDequantize(const Node& node);

// Whether it is one of those two, an operator that a runtime can fuse with
// them, or one that moves dequantised elements on their way there. O(inputs).
bool IsInQdqGroup(const Node& node);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_QUANTIZATION_H_
