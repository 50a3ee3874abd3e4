// Turns If and Loop into IF and WHILE. Their subgraphs capture nothing, so what
// a region reads from outside becomes an input. Constants are shared instead.

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ir/inlining.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "lib/support/hash_tables.h"
#include "passes/convert/to_circle/convertible.h"
#include "passes/convert/to_circle/steps.h"

namespace graphir::to_circle {
namespace {

using enum ElementType;

// Positions among the inputs of a Loop, of its body, and of the WHILE.
enum Position : uint8_t { kCounter, kCondition, kCarried };

struct Captures {
  Values variables;
  Values constants;
};

Captures CapturesOf(const Node& node) {
  Captures captures;
  HashSet<const Value*> seen;
  for (const auto& region : node.regions()) {
    const auto note = [&](Value& value) {
      if (&value.graph() == region.get() || !seen.insert(&value).second) return;
      const bool is_constant =
          value.kind() == Value::Kind::kConstant && value.initializer();
      (is_constant ? captures.constants : captures.variables).push_back(&value);
    };
    for (const Node& inner : region->nodes()) ForEachOperand(inner, note);
    for (const GraphOutput& output : region->outputs()) note(output.value());
  }
  return captures;
}

Graph& AddSubgraph(Module& module, std::string_view role,
                   std::span<Value* const> operands) {
  // A function that could not be inlined may have any name.
  std::string name = absl::StrCat("g", module.functions().size() + 1);
  while (module.FindFunction(Op("subgraph", name))) name += '_';
  Function& function = module.AddFunction(Op("subgraph", name));
  function.opsets() = module.opsets();
  Graph& graph = function.body();
  graph.set_name(absl::StrCat(role, "_", module.functions().size()));
  for (const Value* operand : operands)
    graph.AddInput(absl::StrCat("input_", graph.inputs().size()),
                   operand->type());
  return graph;
}

// The last inputs of `graph` stand for the captured variables.
Values CopyRegion(const Graph& region, const Values& arguments,
                  const Captures& captures, Graph& graph) {
  Cloner cloner;
  const auto inputs = graph.inputs().last(captures.variables.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    cloner.Map(*captures.variables[i], *inputs[i]);
  for (const Value* constant : captures.constants)
    cloner.Map(*constant, graph.AddConstant(*constant->initializer()));
  return CopyBody(region, arguments, Builder(graph), cloner);
}

// An input that is passed on as it is keeps its name, and so needs no copy.
FunctionRef Return(Graph& graph, const Values& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    GraphOutput& output = graph.AddOutput(*results[i]);
    if (results[i]->kind() != Value::Kind::kInput || results[i]->index() != i)
      output.set_name(absl::StrCat("output_", i));
  }
  return {graph.function()->op()};
}

// Replaces the outputs of the site with those of `spec` from `first` on.
void ReplaceOutputs(Emitter& emit, NodeSpec spec,
                    const std::vector<Type>& types, size_t first) {
  Rewrite& rewrite = emit.rewrite();
  spec.num_outputs = types.size();
  const Values results = emit.Emit(std::move(spec));
  for (size_t i = 0; i < types.size(); ++i) {
    results[i]->set_declared_type(types[i]);
    results[i]->set_type(types[i]);
  }
  for (Value* output : rewrite.site().outputs()) {
    if (!output) continue;
    output->set_declared_type(output->type());
    rewrite.Replace(output, results[first + output->index()]);
  }
}

void OutlineIf(Emitter& emit, const Node& node, Module& module) {
  const Captures captures = CapturesOf(node);
  NodeSpec spec{Op(circle::kDomain, "IF"), captures.variables};
  for (const std::string_view side : {"then", "else"}) {
    Graph& graph = AddSubgraph(module, side, captures.variables);
    const Graph& region = *node.region(absl::StrCat(side, "_branch"));
    spec.attributes.Set(absl::StrCat(side, "_subgraph"),
                        Return(graph, CopyRegion(region, {}, captures, graph)));
  }
  spec.inputs.insert(spec.inputs.begin(), node.input(0));
  std::vector<Type> types;
  for (const GraphOutput& output : node.region("then_branch")->outputs())
    types.push_back(output.value().type());
  ReplaceOutputs(emit, std::move(spec), types, 0);
}

FunctionRef WriteBody(const Graph& region, const Captures& captures,
                      Graph& graph) {
  const Builder builder(graph);
  const auto reshaped = [&](Value* x, bool as_list) {
    const Tensor sizes = Tensor::Int64s(Ints(as_list, 1));
    return builder.Call(ops::kReshape, {x, builder.Constant(sizes)});
  };
  Values passed(graph.inputs().begin(), graph.inputs().end());
  Values arguments = passed;
  for (const Position position : {kCounter, kCondition}) {
    if (region.inputs()[position]->declared_type().rank() == 1)
      arguments[position] = reshaped(arguments[position], true);
  }
  const Values results = CopyRegion(region, arguments, captures, graph);
  std::ranges::copy(results, passed.begin() + kCondition);
  passed[kCondition] = reshaped(passed[kCondition], false);
  passed[kCounter] = builder.Call(
      ops::kAdd, {passed[kCounter], builder.Constant(Tensor::Scalar(kI64, 1))});
  return Return(graph, passed);
}

// The WHILE carries the counter, the condition, the Loop's own values, the
// limit if there is one, and the captures.
void OutlineLoop(Emitter& emit, const Node& node, Module& module) {
  const Captures captures = CapturesOf(node);
  Values operands(node.inputs().begin(), node.inputs().end());
  Value* limit = std::exchange(operands[kCounter], emit.Scalar(0));
  operands[kCondition] = operands[kCondition]
                             ? emit.AsScalar(operands[kCondition])
                             : emit.Constant(Tensor::Scalar(kBool, 1));
  if (limit) operands.push_back(emit.AsScalar(limit));
  operands.insert(operands.end(), captures.variables.begin(),
                  captures.variables.end());

  Graph& test = AddSubgraph(module, "condition", operands);
  Value* goes_on = test.inputs()[kCondition];
  if (limit) {
    const Builder builder(test);
    Value* is_below = builder.Call(
        Op("Less"),
        {test.inputs()[kCounter], test.inputs()[node.inputs().size()]});
    goes_on = builder.Call(Op("And"), {goes_on, is_below});
  }
  Graph& body = AddSubgraph(module, "body", operands);
  Attributes options = {
      {"cond_subgraph", Return(test, {goes_on})},
      {"body_subgraph", WriteBody(*node.region("body"), captures, body)}};
  std::vector<Type> types;
  for (const Value* operand : operands) types.push_back(operand->type());
  ReplaceOutputs(emit, {circle::kWhile, operands, std::move(options)}, types,
                 kCarried);
}

std::optional<std::string_view> WhyNoIf(const Node& node) {
  const Graph* yes = node.region("then_branch");
  const Graph* no = node.region("else_branch");
  if (!yes || !no || !node.input(0) || !yes->inputs().empty() ||
      !no->inputs().empty() || yes->outputs().size() != no->outputs().size() ||
      yes->outputs().size() < std::max<size_t>(node.outputs().size(), 1))
    return "an If is malformed";
  for (size_t i = 0; i < yes->outputs().size(); ++i) {
    const Type& type = yes->outputs()[i].value().type();
    if (!type.is_static() || !IsConvertible(type) ||
        type != no->outputs()[i].value().type())
      return "the branches of an If give different or dynamic shapes";
  }
  return std::nullopt;
}

std::optional<std::string_view> WhyNoWhile(const Node& node) {
  const Graph* body = node.region("body");
  const size_t count = node.inputs().size();
  if (!body || count < kCarried || body->inputs().size() != count ||
      body->outputs().size() + 1 < count ||
      std::ranges::count(node.inputs().subspan(kCarried), nullptr) > 0 ||
      node.outputs().size() >= body->outputs().size())
    return "a Loop is malformed";
  if (body->outputs().size() + 1 > count)
    return "a Loop with scan outputs needs a known, moderate number of trips";
  for (const Value* argument : body->inputs().subspan(kCarried)) {
    if (!argument->type().is_static() || !IsConvertible(argument->type()))
      return "a Loop whose shapes change needs a known, moderate number of "
             "trips";
  }
  return std::nullopt;
}

Pass::Result Outline(Node& node, PassContext& context) {
  if (node.regions().empty() || !HasConvertibleOperands(node) ||
      WhyNoSubgraphs(node))
    return false;
  Module& module = context.module();
  const size_t count = module.functions().size();
  Rewrite rewrite(context, node, node.op().name());
  const auto outline = node.op() == ops::kIf ? OutlineIf : OutlineLoop;
  rewrite.Write([&](Emitter& emit) { outline(emit, node, module); });
  Pass::Result done = rewrite.Commit();
  // A refused site leaves its two subgraphs unused, if it got that far.
  if (!done.value_or(true) && module.functions().size() > count) {
    const Function* first = module.functions()[count].get();
    const Function* second = module.functions().back().get();
    module.EraseFunctionsIf([&](const Function& function) {
      return &function == first || &function == second;
    });
  }
  return done;
}

}  // namespace

std::optional<std::string_view> WhyNoSubgraphs(const Node& node) {
  bool is_static = true;
  ForEachOperand(
      node, [&](const Value& value) { is_static &= value.type().is_static(); });
  if (!is_static) return "an If or a Loop reads a tensor of dynamic shape";
  if (node.op() == ops::kIf) return WhyNoIf(node);
  if (node.op() == ops::kLoop) return WhyNoWhile(node);
  return "a Scan needs a moderate number of trips";
}

Pass OutlineControlFlow() {
  return Pass::OnEachNode("outline-control-flow", Outline);
}

}  // namespace graphir::to_circle
