// Other spellings for the nodes whose kernels a later opset loses.

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ir/clone.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

// An attribute of a definition, as `node` gives it or leaves it.
Attributes Bound(const Attributes& attributes, const Node& node,
                 const Function& definition) {
  Attributes bound;
  for (const NamedAttribute& stated : attributes) {
    const Attribute* value = &stated.value;
    if (const auto* parameter = value->get_if<ParameterRef>()) {
      value = node.attributes().Find(parameter->name);
      if (!value) value = definition.defaults().Find(parameter->name);
    }
    if (value) bound.Set(stated.name, *value);
  }
  return bound;
}

// It is what the runtime ran, so the numbers stay the same to the last bit.
Value* ByDefinition(Node& node) {
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  std::optional<Module> module = schemas ? schemas->Define(node) : std::nullopt;
  if (!module || !RaiseOpset(*module, node.graph().opset().value_or(0)).ok())
    return nullptr;
  const Function& definition = *module->functions().front();
  const Graph& body = definition.body();
  const Builder before(node);
  Cloner cloner;
  for (const Value* input : body.inputs()) {
    // All that these operators may omit is a list of axes.
    Value* given = node.input(input->index());
    cloner.Map(*input, given ? *given : *before.Constant(Tensor::Int64s({})));
  }
  for (const Value& constant : body.constants())
    cloner.Map(constant, *before.Constant(*constant.initializer()));
  for (const Node& step : body.nodes()) {
    Node& copy = cloner.Clone(step, before);
    copy.attributes() = Bound(step.attributes(), node, definition);
    copy.output(0)->set_name("");
  }
  return cloner.CopyOf(&body.outputs().front().value());
}

// The runtime has no float16 kernel for it either, and does the same.
Value* InFloat32(Node& node) {
  Emitter emit{Builder(node)};
  Value* wide = emit.Cast(node.input(0), ElementType::kF32);
  return emit.Cast(emit.Call(node.op(), {wide}, node.attributes()),
                   ElementType::kF16);
}

// sum(|x| ^ p) ^ (1 / p), over the axes after the channels.
Value* ByNorm(Node& pool) {
  Value* x = pool.input(0);
  const ElementType element = ElementOf(x);
  const auto p =
      static_cast<double>(pool.attributes().GetOr<int64_t>("p", 2).value_or(0));
  if (p < 1 || x->type().dims().size() < 3 || !IsFloat(element)) return nullptr;
  Emitter emit{Builder(pool)};
  // The powers of float16 would overflow.
  if (element == ElementType::kF16) x = emit.Cast(x, ElementType::kF32);
  Value* powers = emit.Call(ops::kPow, {emit.Call("Abs", {x}), p});
  Value* sum = emit.Reduce("ReduceSum", powers, Iota(2, RankOf(x)));
  return emit.Cast(emit.Call(ops::kPow, {sum, 1 / p}), element);
}

}  // namespace

bool Respell(Node& node) {
  Value* old = node.output(0);
  if (!node.input(0) || !old || old->is_pinned() || node.outputs().size() > 1)
    return false;
  const std::string& name = node.op().name();
  Value* result = name == "GlobalLpPool"                ? ByNorm(node)
                  : name == "MeanVarianceNormalization" ? InFloat32(node)
                                                        : ByDefinition(node);
  if (!result) return false;
  result->set_name(old->name());
  result->set_notes(old->notes());
  result->set_declared_type(old->declared_type());
  old->ReplaceAllUsesWith(*result);
  node.Erase();
  return true;
}

}  // namespace graphir::ort
