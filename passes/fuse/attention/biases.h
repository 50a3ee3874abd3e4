// Moves the projections' biases into ONNX Runtime's MultiHeadAttention, which
// adds them while it splits the heads.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_BIASES_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_BIASES_H_

#include "graphir/pass/pass.h"

namespace graphir::attention {

Pass::Result AbsorbBiases(Node& node, PassContext& context);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_BIASES_H_
