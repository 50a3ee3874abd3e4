// Undoes the fusions that an integer kernel does better itself.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_UNFUSE_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_UNFUSE_H_

#include "graphir/pass/pass.h"

namespace graphir::approximate {

// An integer product adds its bias at no cost, so GELUs and attention give back
// the biases of dense layers. With a mask, ONNX Runtime's MultiHeadAttention is
// slower on a batch than its formula, by up to 5% of a model whose products are
// integers; so that is spelt out. With `convolutions`, a FusedConv gives back
// its activation, which the range of an integer result can apply. All this is
// exact.
Pass::Result UnfuseForIntegers(PassContext& context, bool convolutions);

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_UNFUSE_H_
