// The types that a model declares, as against those that are inferred.

#ifndef GRAPHIR_LIB_OPS_DECLARED_TYPES_H_
#define GRAPHIR_LIB_OPS_DECLARED_TYPES_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/dim.h"
#include "graphir/ir/module.h"
#include "graphir/ops/input_shapes.h"
#include "lib/support/hash_tables.h"

namespace graphir {

// Where a declared type contradicts the inferred one, the inferred one wins.
void CorrectDeclaredType(GraphOutput& output);
// The same for the whole module, except for the main graph's outputs.
void CorrectDeclaredTypes(Module& module);

// For a format that states every tensor's type. The first states the sizes that
// inference knows, and the second withdraws those that it doubts. Neither
// changes the inputs of an entry graph.
void DeclareKnownSizes(Module& module);
void WithdrawDoubtfulSizes(Module& module);

// `declared` with the static sizes of `known`. It keeps its denotations.
Type WithFixedSizes(const Type& declared, const Type& known);

// What FixInputShapes would declare, without declaring it. Fails for a name
// that `graph` lacks, and for a shape that contradicts the declared one.
absl::StatusOr<std::vector<Type>> InputTypesWith(const Graph& graph,
                                                 const InputShapes& shapes);
// The same for shapes that are keyed by the inputs themselves. `symbols` has
// sizes for the axes that no shape fixes.
using ShapesOfInputs = HashMap<const Value*, std::vector<int64_t>>;
absl::StatusOr<std::vector<Type>> InputTypesWith(const Graph& graph,
                                                 const ShapesOfInputs& shapes,
                                                 HashMap<Dim, Dim> symbols);

// Call the first before more becomes known of a module's inputs, and the second
// afterwards. That infers anew, and declares what follows.
void PrepareToFixInputs(Module& module);
void DeclareWhatInputsImply(Module& module);

// Some exporters write a name such as "?" for every size that they do not know.
// Two axes with such a name need not have one size.
inline bool IsPlaceholder(Dim dim) {
  const std::string_view name = dim.symbol();
  return name == "?" || name == "*" || name == "-1" || name == "None";
}

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_DECLARED_TYPES_H_
