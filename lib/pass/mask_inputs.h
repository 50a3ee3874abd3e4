// Masks for the numeric check. Random numbers never hide a key, and so would
// not test what an attention does with padding.

#ifndef GRAPHIR_LIB_PASS_MASK_INPUTS_H_
#define GRAPHIR_LIB_PASS_MASK_INPUTS_H_

#include <span>

#include "graphir/ir/node.h"
#include "lib/support/hash_tables.h"

namespace graphir {

bool IsAttention(const Node& node);

// The floats and bools from which `nodes` compute the masks of the attentions
// among them. `nodes` are in the order they run.
HashSet<const Value*> ValuesBehindMasks(std::span<const Node* const> nodes);

// For symbols among the sizes of `masks`, the size that one of `nodes`
// broadcasts each with. A model need not say that its mask is as long as its
// past and its new keys together.
HashMap<Dim, Dim> ImpliedSizes(std::span<const Node* const> nodes,
                               const HashSet<const Value*>& masks);

// `mask` with rows that take turns at being hidden whole, padded on the left,
// padded on the right and as they were. A float hides by being the lowest of
// its type, and in every other round by being minus infinity.
Tensor Padded(const Tensor& mask);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_MASK_INPUTS_H_
