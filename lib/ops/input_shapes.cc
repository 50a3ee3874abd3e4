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
namespace {

absl::StatusOr<Type> TypeWithShape(const Value& input,
                                   const std::vector<int64_t>& sizes) {
  const Type& declared = input.declared_type();
  std::vector<Dim> dims;
  for (const int64_t size : sizes) {
    if (size < 0 && size != kDeclaredSize)
      return Invalid("input ", Quote(input.name()), " cannot have size ", size);
    dims.push_back(size == kDeclaredSize ? Dim() : size);
  }
  const Type given = Type::Tensor(declared.element_type(), std::move(dims));
  if (!AreCompatible(declared, given)) {
    return Invalid("input ", Quote(input.name()), " is ", declared.ToString(),
                   ", not ", given.ToString());
  }
  if (const Tensor* fallback = input.initializer();
      fallback && !AreCompatible(fallback->type(), given)) {
    return Invalid("input ", Quote(input.name()), " has a default of ",
                   fallback->type().ToString(), ", not ", given.ToString());
  }
  return WithFixedSizes(declared, given);
}

}  // namespace

absl::StatusOr<std::vector<Type>> InputTypesWith(const Graph& graph,
                                                 const ShapesOfInputs& shapes,
                                                 HashMap<Dim, Dim> symbols) {
  std::vector<Type> types;
  for (const Value* input : graph.inputs()) {
    Type& type = types.emplace_back(input->declared_type());
    const auto shape = shapes.find(input);
    if (shape == shapes.end()) continue;
    const std::vector<int64_t>& sizes = shape->second;
    GRAPHIR_ASSIGN_OR_RETURN(type, TypeWithShape(*input, sizes));
    const std::span<const Dim> dims = input->declared_type().dims();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].is_symbol() && !IsPlaceholder(dims[axis]) &&
          sizes[axis] != kDeclaredSize)
        symbols.emplace(dims[axis], sizes[axis]);
    }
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

absl::StatusOr<std::vector<Type>> InputTypesWith(const Graph& graph,
                                                 const InputShapes& shapes) {
  std::vector<std::string> names;
  ShapesOfInputs of_inputs;
  for (const Value* input : graph.inputs()) {
    const auto shape = shapes.find(names.emplace_back(input->name()));
    if (shape != shapes.end()) of_inputs[input] = shape->second;
  }
  std::ranges::sort(names);
  for (const auto& [name, sizes] : shapes) {
    if (!std::ranges::binary_search(names, name))
      return UnknownName("input", name, names);
  }
  return InputTypesWith(graph, of_inputs, {});
}

// Once the inputs are static, nothing else would show that a size is stale.
void PrepareToFixInputs(Module& module) {
  if (!Dialect::Of(module)) return;
  InferTypes(module);
  WithdrawDoubtfulSizes(module);
}

void DeclareWhatInputsImply(Module& module) {
  InferTypes(module);
  if (Dialect::Of(module)) {
    DeclareKnownSizes(module);
  } else {
    CorrectDeclaredTypes(module);
  }
  for (GraphOutput& output : module.main().outputs())
    output.set_declared_type(
        WithFixedSizes(output.declared_type(), output.value().type()));
}

absl::Status FixInputShapes(Module& module, const InputShapes& shapes) try {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Type> types,
                           InputTypesWith(module.main(), shapes));
  PrepareToFixInputs(module);
  for (Value* input : module.main().inputs())
    input->set_declared_type(types[input->index()]);
  DeclareWhatInputsImply(module);
  return absl::OkStatus();
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
