// Undoes the fusions that an integer kernel does better itself.

#ifndef GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_UNFUSE_H_
#define GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_UNFUSE_H_

#include "graphir/pass/pass.h"

namespace graphir::approximate {

// An integer product adds its bias at no cost, so GELUs and attention give back
// the biases of dense layers. With `convolutions`, a FusedConv gives back its
// activation too, which the range of an integer result can apply. It is exact.
Pass::Result UnfuseForIntegers(PassContext& context, bool convolutions);

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_QUANTIZE_UNFUSE_H_
