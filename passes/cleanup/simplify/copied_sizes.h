// Inference takes a computed size of a Reshape to mean itself. But in a run in
// which it is 0, it copies the input's size on that axis: [b * s, 8] reshaped
// to [b, s, -1] with s = 0 is [b, 8, 0]. Such a run fails where that result
// meets another tensor, so rewrites within a model may rely on inference. Those
// on the way to an output may not.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_COPIED_SIZES_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_COPIED_SIZES_H_

#include "graphir/ir/node.h"

namespace graphir::simplify {

// If `node` is a Reshape that may copy sizes which then show in an output,
// makes its type say that they are unknown. Returns whether it did.
bool ForgetCopiedSizes(Node& node);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_COPIED_SIZES_H_
