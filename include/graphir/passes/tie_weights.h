// tie-weights: where a layer's weights are the transpose of an embedding table,
// bit for bit, the layer reads that table and its own copy goes. It comes after
// simplify, which would fold a small table's Transpose again.

#ifndef GRAPHIR_PASSES_TIE_WEIGHTS_H_
#define GRAPHIR_PASSES_TIE_WEIGHTS_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

Pass TieWeights();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_TIE_WEIGHTS_H_
