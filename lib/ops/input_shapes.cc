#include "graphir/ops/input_shapes.h"

#include <algorithm>

#include "graphir/ops/inference.h"
#include "graphir/support/status.h"
#include "lib/ops/declared_types.h"
#include "lib/ops/dialect.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"

namespace graphir {

absl::StatusOr<std::vector<Type>> InputTypesWith(const Graph& graph,
                                                 const InputShapes& shapes) {
  std::vector<std::string> names;
  std::vector<Type> types;
  HashMap<Dim, Dim> symbols;
  for (const Value* input : graph.inputs()) {
    names.push_back(input->name());
    Type& type = types.emplace_back(input->declared_type());
    const auto shape = shapes.find(input->name());
    if (shape == shapes.end()) continue;
    const std::vector<int64_t>& sizes = shape->second;
    const Type given =
        Type::Tensor(type.element_type(), {sizes.begin(), sizes.end()});
    if (!AreCompatible(type, given) ||
        !std::ranges::all_of(given.dims(), &Dim::is_static)) {
      return Invalid("input ", Quote(input->name()), " is ", type.ToString(),
                     ", not ", given.ToString());
    }
    if (const Tensor* fallback = input->initializer();
        fallback && fallback->dims() != sizes) {
      return Invalid("input ", Quote(input->name()), " has a default of ",
                     fallback->type().ToString(), ", not ", given.ToString());
    }
    for (size_t axis = 0; axis < type.dims().size(); ++axis) {
      if (type.dims()[axis].is_symbol() && !IsPlaceholder(type.dims()[axis]))
        symbols.emplace(type.dims()[axis], sizes[axis]);
    }
    type = WithFixedSizes(type, given);
  }
  std::ranges::sort(names);
  for (const auto& [name, sizes] : shapes) {
    if (!std::ranges::binary_search(names, name))
      return UnknownName("input", name, names);
  }
  for (const Value* input : graph.inputs()) {
    const Type bound = types[input->index()].MapDims([&](Dim dim) {
      const auto size = symbols.find(dim);
      return size == symbols.end() ? dim : size->second;
    });
    const Tensor* fallback = input->initializer();
    if (!fallback || AreCompatible(bound, fallback->type()))
      types[input->index()] = bound;
  }
  return types;
}

absl::Status FixInputShapes(Module& module, const InputShapes& shapes) try {
  Graph& graph = module.main();
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Type> types,
                           InputTypesWith(graph, shapes));
  // Once the inputs are static, nothing else would show that a size is stale.
  if (Dialect::Of(module)) {
    InferTypes(module);
    WithdrawDoubtfulSizes(module);
  }
  for (Value* input : graph.inputs())
    input->set_declared_type(types[input->index()]);
  InferTypes(module);
  if (Dialect::Of(module)) {
    DeclareKnownSizes(module);
  } else {
    CorrectDeclaredTypes(module);
  }
  for (GraphOutput& output : graph.outputs())
    output.set_declared_type(
        WithFixedSizes(output.declared_type(), output.value().type()));
  return absl::OkStatus();
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
