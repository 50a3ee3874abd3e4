#include "lib/pass/respell.h"

#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ir/builder.h"
#include "graphir/ir/clone.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"

namespace graphir {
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
  const Builder before(node);
  Value* wide =
      before.Call(ops::kCast, {node.input(0)}, {{"to", ElementType::kF32}});
  return before.Call(ops::kCast,
                     {before.Call(node.op(), {wide}, node.attributes())},
                     {{"to", ElementType::kF16}});
}

// sum(|x| ^ p) ^ (1 / p), over the axes after the channels.
Value* ByNorm(Node& pool) {
  const Type& type = pool.input(0)->type();
  const std::optional<int64_t> p = pool.attributes().GetOr<int64_t>("p", 2);
  if (!p || *p < 1 || type.dims().size() < 3 || !IsFloat(type.element_type()))
    return nullptr;
  std::vector<int64_t> axes(type.dims().size() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  const Builder before(pool);
  // The powers of float16 would overflow.
  const bool widens = type.element_type() == ElementType::kF16;
  const ElementType element = widens ? ElementType::kF32 : type.element_type();
  const auto power = [&](Value* base, double exponent) {
    return before.Call(
        ops::kPow, {base, before.Constant(Tensor::Scalar(element, exponent))});
  };
  Value* x = widens ? before.Call(ops::kCast, {pool.input(0)},
                                  {{"to", ElementType::kF32}})
                    : pool.input(0);
  const auto exponent = static_cast<double>(*p);
  NodeSpec sum{Op("ReduceSum"), {power(before.Call(Op("Abs"), {x}), exponent)}};
  if (pool.graph().opset() >= 13) {
    sum.inputs.push_back(before.Constant(Tensor::Int64s(axes)));
  } else {
    sum.attributes.Set("axes", axes);
  }
  Value* norm = power(before.Create(std::move(sum)).output(0), 1 / exponent);
  return widens ? before.Call(ops::kCast, {norm}, {{"to", ElementType::kF16}})
                : norm;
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

}  // namespace graphir
