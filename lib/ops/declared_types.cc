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

void Redeclare(Module& module,
               Type (*merge)(const Type& declared, const Type& inferred)) {
  const auto redeclare = [&](auto& holder, const Type& inferred) {
    if (holder.declared_type().is_tensor())
      holder.set_declared_type(merge(holder.declared_type(), inferred));
  };
  ForEachGraph(module, [&](Graph& graph) {
    for (Value* value : ValuesOf(graph)) {
      if (value->producer() ||
          (graph.function() && value->kind() == Value::Kind::kInput))
        redeclare(*value, value->type());
    }
    for (GraphOutput& output : graph.outputs())
      redeclare(output, output.value().type());
  });
}

}  // namespace

Type WithFixedSizes(const Type& declared, const Type& known) {
  if (!declared.rank()) return RefineType(declared, known);
  if (declared.rank() != known.rank()) return declared;
  auto next = known.dims().begin();
  return declared.MapDims([&](Dim dim) {
    const Dim size = *next++;
    return size.is_static() ? size : dim;
  });
}

void DeclareKnownSizes(Module& module) {
  Redeclare(module, [](const Type& declared, const Type& inferred) {
    if (declared.rank() == inferred.rank())
      return WithFixedSizes(declared, inferred);
    return inferred.is_static() ? inferred : declared;
  });
}

void WithdrawDoubtfulSizes(Module& module) {
  Redeclare(module, [](const Type& declared, const Type& inferred) {
    if (declared.rank() != inferred.rank()) return declared;
    auto next = inferred.dims().begin();
    return declared.MapDims(
        [&](Dim dim) { return next++->is_static() ? dim : Dim(); });
  });
}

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
