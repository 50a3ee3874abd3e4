// Lets a model take and return images with their channels last.
//
//   absl::Status status = MoveChannelsLast(module, {"image", "heatmap"});
//
// A conversion to Circle or TFLite then needs no Transposes at those ends.

#ifndef GRAPHIR_OPS_CHANNELS_LAST_H_
#define GRAPHIR_OPS_CHANNELS_LAST_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// In the inputs and outputs of an ONNX model that have these names, axis 1
// becomes the last: NCHW becomes NHWC. Each must have rank 3, 4 or 5. A failure
// changes nothing. Like InferTypes, it invalidates references to types.
absl::Status MoveChannelsLast(Module& module,
                              const std::vector<std::string>& names);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_CHANNELS_LAST_H_
