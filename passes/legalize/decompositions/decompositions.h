// The built-in decompositions, which read and write standard operators.

#ifndef GRAPHIR_PASSES_LEGALIZE_DECOMPOSITIONS_DECOMPOSITIONS_H_
#define GRAPHIR_PASSES_LEGALIZE_DECOMPOSITIONS_DECOMPOSITIONS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "graphir/pass/decomposer.h"

namespace graphir::legalize {

using Table = std::vector<Decomposition>;

// Each is in the file of that name.
Table ActivationRows();
Table ArithmeticRows();
Table AttentionRows();
Table EinsumRows();
Table FormulaRows();
Table FourierRows();
Table GenericRows();
Table IndexingRows();
Table LayerRows();
Table LogicRows();
Table MovementRows();
Table NormalizationRows();
Table RecurrentRows();
Table ReductionRows();
Table SelectionRows();
Table SequenceRows();

// As SizesOf, but the axes before `first` may be dynamic, and count as 1.
Ints SizesFrom(const Value* x, int64_t first);
// `x` with these sizes. It asks for no more of them in a run than it must.
Value* Reshaped(Decomposer& s, Value* x, const Sizes& sizes);
// Gives the axes from `first` on other sizes, which must be positive.
Value* ReshapedFrom(Decomposer& s, Value* x, int64_t first, const Ints& sizes);
// 0 to `count` - 1, along the axis that is followed by `num_later` others.
Value* Positions(Decomposer& s, Size count, int64_t num_later = 0);
// A tensor of these sizes that holds only the scalar `fill`.
Value* Filled(Decomposer& s, Value* fill, const Sizes& sizes);
// Combines the operands in turn, with a binary operator.
Value* Chained(Decomposer& s, std::string_view op, const Values& operands);
// Refuses a node whose first operand holds no floats.
Value* FloatInput(Decomposer& s);

}  // namespace graphir::legalize

#endif  // GRAPHIR_PASSES_LEGALIZE_DECOMPOSITIONS_DECOMPOSITIONS_H_
