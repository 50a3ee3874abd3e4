// Merges runs of Reshape, Flatten, Squeeze and Unsqueeze.

#ifndef GRAPHIR_PASSES_SIMPLIFY_RESHAPES_H_
#define GRAPHIR_PASSES_SIMPLIFY_RESHAPES_H_

#include "graphir/pass/pass.h"

namespace graphir::simplify {

// Requires IsReshape of both, and that `node` reshapes the output of `inner`.
Pass::Result MergeReshapes(Node& node, const Node& inner, PassContext& context);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_SIMPLIFY_RESHAPES_H_
