// Joins the builtins that lowering one node at a time left apart.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_MERGE_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_MERGE_H_

#include "graphir/pass/pass.h"

namespace graphir::to_circle {

// Merges runs of RESHAPE and of TRANSPOSE, and folds biases and activations
// into the operators before them. All shapes must be static.
Pass MergeBuiltins();

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_MERGE_H_
