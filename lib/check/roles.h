// What a model does with its values, as far as that decides which numbers are
// valid for them, or are worth trying.

#ifndef GRAPHIR_LIB_CHECK_ROLES_H_
#define GRAPHIR_LIB_CHECK_ROLES_H_

#include "graphir/ir/module.h"
#include "lib/support/hash_tables.h"

namespace graphir::check {

// For each value whose elements become indices, the length of the shortest axis
// that they index.
HashMap<const Value*, Dim> FindIndexedLengths(const Module& module);

// The values that reach a Softmax, or an attention operator's mask, with no
// matrix product on the way.
HashSet<const Value*> FindScoreMasks(const Module& module);

// The values that reach a test for NaN or infinity in the same way.
HashSet<const Value*> FindValuesTestedForNaN(const Module& module);
// Whether `value` does, as far as a short walk along its uses can tell.
bool IsTestedForNaN(const Value& value);

// Null if there is none.
const Node* FindRandomNode(const Module& module);

// Whether a matrix product or a convolution takes it as its weights.
bool IsFilter(const Value& value);

// Whether input `index` of `node` lists the sizes of its result.
bool TakesShape(const Node& node, size_t index);
// The same, or the sizes of the parts that it cuts.
bool TakesSizes(const Node& node, size_t index);
bool IsTakenAsSizes(const Value& value);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_ROLES_H_
