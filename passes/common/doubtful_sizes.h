// Two sizes that inference states hold only while no tensor is empty:
//
// - A computed size of a Reshape, if it is 0, copies the input's size on that
//   axis: [b * s, 8] reshaped to [b, s, -1] with s = 0 is [b, 8, 0].
// - A Loop with no trips has seen no item to stack. ONNX Runtime gives 0 for
//   each of an item's dynamic sizes.
//
// Such a run usually fails where that result meets another tensor, so rewrites
// within a model may rely on inference. Those on the way to an output may not.

#ifndef GRAPHIR_PASSES_COMMON_DOUBTFUL_SIZES_H_
#define GRAPHIR_PASSES_COMMON_DOUBTFUL_SIZES_H_

#include <vector>

#include "graphir/ir/module.h"

namespace graphir {

// InferTypes(module) brings back what it forgets.
class DoubtfulSizes {
 public:
  // With `shows_all`, every Reshape's sizes count as if an output showed them.
  explicit DoubtfulSizes(Module& module, bool shows_all = false);

  // If `node` gives such sizes and an output would show it, makes its types say
  // that they are unknown. Returns whether it did.
  bool Forget(Node& node) const;
  // The same for every node, and for what is computed from them.
  bool ForgetAll() const;

 private:
  Module& module_;
  // Also where an output holds sizes: then even a run on empty tensors gives
  // numbers.
  bool shows_all_;
};

// The symbols that several axes of the model's inputs have, or the items of a
// sequence. Runtimes let those axes differ, and some models rely on that.
std::vector<Dim> RepeatedSymbols(const Module& module);

}  // namespace graphir

#endif  // GRAPHIR_PASSES_COMMON_DOUBTFUL_SIZES_H_
