// MatMul and Einsum, read alike.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_PRODUCT_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_PRODUCT_H_

#include <array>
#include <optional>
#include <string>

#include "graphir/ir/node.h"

namespace graphir::attention {

bool IsProduct(const Node& node);

// A label for each axis, as in an Einsum without an ellipsis. None comes twice
// in one tensor, and each comes in at least two of the three.
struct ProductView {
  std::array<std::string, 2> operands;
  std::string result;
};
// Declines vectors, and tensors of unknown rank.
std::optional<ProductView> ViewProduct(const Node& node);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_PRODUCT_H_
