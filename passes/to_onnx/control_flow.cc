// Operators that run subgraphs. Their nodes are copied as they are, to be
// converted in their turn.

#include <algorithm>
#include <span>

#include "graphir/ir/clone.h"
#include "graphir/ir/module.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "passes/to_onnx/operators.h"
#include "passes/to_onnx/site.h"

namespace graphir::to_onnx {
namespace {

const Graph& Callee(Site& s, std::string_view option, size_t num_inputs,
                    size_t num_outputs) {
  s.Ignore(option);
  const auto* name = s.node().attributes().Get<FunctionRef>(option);
  RequireWellFormed(name != nullptr);
  const Graph& body = s.node().graph().module().FindFunction(name->op)->body();
  RequireWellFormed(body.inputs().size() == num_inputs &&
                    body.outputs().size() == num_outputs);
  return body;
}

Values Inline(const Graph& callee, std::span<Value* const> arguments,
              const Builder& builder) {
  Cloner cloner;
  for (const Value* input : callee.inputs())
    cloner.Map(*input, *arguments[input->index()]);
  for (const Value& constant : callee.constants()) {
    RequireWellFormed(constant.initializer() != nullptr);
    Value* copy = builder.Constant(*constant.initializer());
    copy->set_name(constant.name());
    copy->set_notes(constant.notes());
    cloner.Map(constant, *copy);
  }
  for (const Node& node : callee.nodes())
    InferTypes(cloner.Clone(node, builder));
  Values results;
  for (const GraphOutput& output : callee.outputs())
    results.push_back(cloner.CopyOf(&output.value()));
  return results;
}

void AddOutput(Graph& region, Value* value) {
  GraphOutput& output = region.AddOutput(*value);
  output.set_declared_type(Type::UnrankedTensor(ElementOf(value)));
  // Without a name it gets a copy: ONNX Runtime cannot return a region's input.
  if (!value->producer()) output.set_name("");
}

Value* Test(const Graph& condition, const Values& state,
            const Builder& builder) {
  Value* flag = Inline(condition, state, builder).front();
  RequireWellFormed(ElementOf(flag) == ElementType::kBool);
  Value* scalar =
      builder.Call(ops::kReshape, {flag, builder.Constant(Tensor::Int64s({}))});
  InferTypes(*scalar->producer());
  return scalar;
}

// A carried value may change its sizes from trip to trip, whatever the file
// says. So they are only declared, for StatedSize.
Type CarriedType(const Value& initial, const Value& stated, const Value& next) {
  const std::optional<size_t> rank = initial.type().rank();
  if (!rank || next.type().rank().value_or(*rank) != rank)
    return Type::UnrankedTensor(ElementOf(&initial));
  if (stated.declared_type().rank() == rank)
    return stated.declared_type().WithElementType(ElementOf(&initial));
  return Type::Tensor(ElementOf(&initial), std::vector<Dim>(*rank));
}

// Loop tests after each trip, so the condition also runs once ahead of it. What
// the body hands on unchanged is not carried, and weights stay constants.
void While(Site& s) {
  Values state = s.inputs();
  const Graph& condition = Callee(s, "cond_subgraph", state.size(), 1);
  const Graph& step = Callee(s, "body_subgraph", state.size(), state.size());
  const auto next = [&](size_t i) { return &step.outputs()[i].value(); };
  std::vector<size_t> carried;
  for (size_t i = 0; i < state.size(); ++i) {
    if (next(i) != step.inputs()[i]) carried.push_back(i);
  }
  if (carried.empty()) Refuse("changes nothing from trip to trip");

  const Builder builder = s.builder();
  Values inputs = {nullptr, Test(condition, state, builder)};
  for (const size_t i : carried) inputs.push_back(state[i]);
  Node& loop = builder.Create({ops::kLoop, inputs, {}, carried.size()});
  Graph& body = loop.AddRegion("body");
  body.set_name(step.name());
  body.AddInput("trip", Type::Tensor(ElementType::kI64, {}));
  body.AddInput("go_on", Type::Tensor(ElementType::kBool, {}));
  for (const size_t i : carried) {
    const Value& stated = *step.inputs()[i];
    state[i] =
        &body.AddInput(stated.name(), CarriedType(*state[i], stated, *next(i)));
  }
  const Values results = Inline(step, state, Builder(body));
  AddOutput(body, Test(condition, results, Builder(body)));
  for (size_t slot = 0; slot < carried.size(); ++slot) {
    AddOutput(body, results[carried[slot]]);
    state[carried[slot]] = loop.output(slot);
  }
  InferTypes(loop);
  for (Value* result : state) s.Return(result);
}

void If(Site& s) {
  const size_t count = s.node().outputs().size();
  RequireWellFormed(ElementOf(s[0]) == ElementType::kBool);
  const Values inputs = s.inputs();
  const std::span<Value* const> arguments = std::span(inputs).subspan(1);
  Node& choice = s.builder().Create({ops::kIf, {s[0]}, {}, count});
  for (const std::string side : {"then", "else"}) {
    const Graph& callee =
        Callee(s, side + "_subgraph", arguments.size(), count);
    Graph& branch = choice.AddRegion(side + "_branch");
    branch.set_name(callee.name());
    for (Value* result : Inline(callee, arguments, Builder(branch)))
      AddOutput(branch, result);
  }
  InferTypes(choice);
  for (Value* result : choice.outputs()) s.Return(result);
}

// The decomposition defines it. The rest only lets a runtime recognise it.
void Composite(Site& s) {
  for (const char* option : {"name", "composite_attributes",
                             "composite_attributes_format", "version"})
    s.Ignore(option);
  const Values inputs = s.inputs();
  const Graph& callee = Callee(s, "decomposition_subgraph", inputs.size(),
                               s.node().outputs().size());
  for (Value* result : Inline(callee, inputs, s.builder())) s.Return(result);
}

constexpr Operator kControlFlowOperators[] = {
    {"IF", "If", If},
    {"STABLEHLO_COMPOSITE", "its decomposition", Composite},
    {"WHILE", "Loop", While},
};

}  // namespace

Operators ControlFlowOperators() { return kControlFlowOperators; }

}  // namespace graphir::to_onnx
