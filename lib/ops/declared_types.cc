// Mends declared types where ONNX's checker would refuse the model.

#include "lib/ops/declared_types.h"

#include <algorithm>

#include "graphir/ir/walk.h"

namespace graphir {
namespace {

void Correct(auto& holder, const Type& inferred) {
  if (!AreCompatible(holder.declared_type(), inferred))
    holder.set_declared_type(RefineType(inferred, holder.declared_type()));
}

}  // namespace

void CorrectDeclaredType(GraphOutput& output) {
  Correct(output, output.value().type());
}

void CorrectDeclaredTypes(Module& module) {
  ForEachGraph(module, [&](Graph& graph) {
    for (const Node& node : graph.nodes()) {
      for (Value* output : node.outputs()) {
        if (output) Correct(*output, output->type());
      }
    }
    if (&graph != &module.main())
      std::ranges::for_each(graph.outputs(), CorrectDeclaredType);
  });
}

}  // namespace graphir
