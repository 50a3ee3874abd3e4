// Keras computes a layer normalisation whose epsilon is large enough for cuDNN
// as a batch normalisation in training mode, with each row for a channel.

#ifndef GRAPHIR_PASSES_FUSE_NORM_BATCH_FORM_H_
#define GRAPHIR_PASSES_FUSE_NORM_BATCH_FORM_H_

#include "graphir/pattern/rule.h"

namespace graphir::norm {

// Finds that as tf2onnx writes it.
Rule BatchForm();

}  // namespace graphir::norm

#endif  // GRAPHIR_PASSES_FUSE_NORM_BATCH_FORM_H_
