// Operators that run subgraphs. Their nodes are copied as they are, to be
// converted in their turn.

#include <span>

#include "graphir/ir/clone.h"
#include "graphir/ir/module.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/operators.h"

namespace graphir::to_onnx {
namespace {

const Graph& Callee(Converter& s, std::string_view option, size_t num_inputs,
                    size_t num_outputs) {
  s.Ignore(option);
  const auto* name = s.node().attributes().Get<FunctionRef>(option);
  RequireWellFormed(name != nullptr);
  const Graph& body = s.node().graph().module().FindFunction(name->op)->body();
  RequireWellFormed(body.inputs().size() == num_inputs &&
                    body.outputs().size() == num_outputs);
  return body;
}

// Unlike CopyBody, it keeps names and notes, and infers the type of each copy.
Values CopyCallee(const Graph& callee, std::span<Value* const> arguments,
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

Value* EmitCondition(const Graph& condition, const Values& state,
                     Emitter& emit) {
  Value* flag = CopyCallee(condition, state, emit.builder()).front();
  RequireWellFormed(ElementOf(flag) == ElementType::kBool);
  return emit.Call(ops::kReshape, {flag, emit.List({})});
}

// A carried value may change its sizes from trip to trip, whatever the file
// says. So the file's sizes go only into the declared type, for StatedSize.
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
void While(Converter& s) {
  Values state = s.inputs();
  const Graph& condition = Callee(s, "cond_subgraph", state.size(), 1);
  const Graph& step = Callee(s, "body_subgraph", state.size(), state.size());
  const auto next = [&](size_t i) { return &step.outputs()[i].value(); };
  Ints carried;
  for (int64_t i = 0; i < std::ssize(state); ++i) {
    if (next(i) != step.inputs()[i]) carried.push_back(i);
  }
  Require(!carried.empty(), "changes nothing from trip to trip");

  const Values initial = Permuted(state, carried);
  const auto trip = [&](Emitter& emit, Value*, const Values& arguments) {
    for (size_t slot = 0; const int64_t i : carried) {
      const Value& stated = *step.inputs()[i];
      const Type type = CarriedType(*state[i], stated, *next(i));
      state[i] = arguments[slot++];
      state[i]->set_name(stated.name());
      state[i]->set_notes(stated.notes());
      state[i]->set_declared_type(type);
      state[i]->set_type(type.WithoutSizes());
    }
    const Values results = CopyCallee(step, state, emit.builder());
    return Emitter::Trip{Permuted(results, carried),
                         {},
                         EmitCondition(condition, results, emit)};
  };
  const Values last =
      s.Loop(nullptr, EmitCondition(condition, state, s), initial, trip);
  for (size_t slot = 0; const int64_t i : carried) state[i] = last[slot++];
  s.ReturnAll(state);
}

void If(Converter& s) {
  const size_t count = s.node().outputs().size();
  RequireWellFormed(ElementOf(s[0]) == ElementType::kBool);
  const Values inputs = s.inputs();
  const std::span<Value* const> arguments = std::span(inputs).subspan(1);
  const auto branch = [&](std::string_view option) {
    return [&, option](Emitter& emit) {
      return CopyCallee(Callee(s, option, arguments.size(), count), arguments,
                        emit.builder());
    };
  };
  s.ReturnAll(s.If(s[0], branch("then_subgraph"), branch("else_subgraph")));
}

// The decomposition defines it. Its other options only help a runtime spot it.
void Composite(Converter& s) {
  for (const char* option : {"name", "composite_attributes",
                             "composite_attributes_format", "version"})
    s.Ignore(option);
  const Values inputs = s.inputs();
  const Graph& callee = Callee(s, "decomposition_subgraph", inputs.size(),
                               s.node().outputs().size());
  s.ReturnAll(CopyCallee(callee, inputs, s.builder()));
}

constexpr Operator kControlFlowOperators[] = {
    {"IF", "If", If},
    {"STABLEHLO_COMPOSITE", "its decomposition", Composite},
    {"WHILE", "Loop", While},
};

}  // namespace

Operators ControlFlowOperators() { return kControlFlowOperators; }

}  // namespace graphir::to_onnx
