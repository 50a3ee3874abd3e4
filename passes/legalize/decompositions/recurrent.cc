// GRU, LSTM and RNN, step by step, or as a Loop if the number of steps is
// dynamic. The input's share of the gates is computed for all steps at once.

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

using Names = std::vector<std::string>;

enum RecurrentInput : uint8_t {
  kX,
  kW,
  kR,
  kB,
  kLengths,
  kInitial,
  kPeepholes = 7
};

struct Activation {
  std::string_view op;
  Attributes attributes = {};
};

// One direction of a layer.
struct Cell {
  int64_t hidden;
  std::vector<Activation> activations;
  Value* weights;    // For the state.
  Value* bias;       // For the state; may be null.
  Value* peepholes;  // May be null.
};

struct CellKind {
  int64_t num_gates;
  size_t num_states;
  Names activations;
  // From the input's share of the gates and the states to the next states.
  Values (*step)(Decomposer&, const Cell&, Value*, const Values&);
};

// Each takes as many of the listed alphas and betas as it has parameters.
std::vector<Activation> ReadActivations(const Decomposer& s,
                                        const Names& names) {
  struct Known {
    std::string_view op;
    size_t num_parameters;
  };
  constexpr Known kKnown[] = {
      {"Relu", 0}, {"Sigmoid", 0}, {"Softplus", 0},  {"Softsign", 0},
      {"Tanh", 0}, {"Elu", 1},     {"LeakyRelu", 1}, {"HardSigmoid", 2}};
  struct Parameter {
    std::string_view name;
    std::vector<float> values;
    size_t next = 0;
  };
  Parameter parameters[] = {
      {"alpha", s.Get<std::vector<float>>("activation_alpha", {})},
      {"beta", s.Get<std::vector<float>>("activation_beta", {})}};
  std::vector<Activation> activations;
  for (const std::string& name : names) {
    const Known* known = std::ranges::find_if(kKnown, [&](const Known& each) {
      return absl::EqualsIgnoreCase(each.op, name);
    });
    Require(known != std::end(kKnown), "needs the activation ", name);
    Activation& activation = activations.emplace_back(known->op);
    for (auto& [parameter, values, next] :
         std::span(parameters).first(known->num_parameters)) {
      if (next < values.size())
        activation.attributes.Set(parameter, values[next++]);
    }
  }
  return activations;
}

Value* Activate(Decomposer& s, const Activation& activation, Value* x) {
  return s.Call(activation.op, {x}, activation.attributes);
}

Value* Gate(Decomposer& s, const Activation& activation, Value* x) {
  if (s.node().attributes().Find("clip"))
    x = s.Call("Clip", {x, -s.Float("clip", 0), s.Float("clip", 0)});
  return Activate(s, activation, x);
}

Value* Dense(Decomposer& s, Value* x, Value* weights, Value* bias) {
  return s.Call("Gemm", {x, weights, bias}, {{"transB", 1}});
}

Values RnnStep(Decomposer& s, const Cell& cell, Value* x,
               const Values& states) {
  Value* recurrent = Dense(s, states[0], cell.weights, cell.bias);
  return {Gate(s, cell.activations[0], s.Call("Add", {x, recurrent}))};
}

Values GruStep(Decomposer& s, const Cell& cell, Value* x,
               const Values& states) {
  const Ints parts = {2 * cell.hidden, cell.hidden};
  const bool resets_after = s.Flag("linear_before_reset");
  Value* state = states[0];
  const Values inputs = s.Split(x, 1, parts);
  Values weights;
  Values biases(2);
  Values products;
  if (resets_after) {
    products = s.Split(Dense(s, state, cell.weights, cell.bias), 1, parts);
  } else {
    weights = s.Split(cell.weights, 0, parts);
    if (cell.bias) biases = s.Split(cell.bias, 0, parts);
    products = {Dense(s, state, weights[0], biases[0])};
  }
  const Values gates = s.Split(
      Gate(s, cell.activations[0], s.Call("Add", {inputs[0], products[0]})), 1,
      {cell.hidden, cell.hidden});
  Value* recurrent = resets_after ? s.Call("Mul", {gates[1], products[1]})
                                  : Dense(s, s.Call("Mul", {gates[1], state}),
                                          weights[1], biases[1]);
  Value* candidate =
      Gate(s, cell.activations[1], s.Call("Add", {inputs[1], recurrent}));
  Value* kept = s.Call("Mul", {gates[0], s.Call("Sub", {state, candidate})});
  return {s.Call("Add", {candidate, kept})};
}

Values LstmStep(Decomposer& s, const Cell& cell, Value* x,
                const Values& states) {
  enum Part : uint8_t { kIn, kOut, kForget, kCandidate };
  Require(!s.Flag("input_forget"), "needs coupled gates");
  Value* sum = s.Call("Add", {x, Dense(s, states[0], cell.weights, cell.bias)});
  const Values sums = s.Split(sum, 1, Ints(4, cell.hidden));
  const Values peepholes =
      cell.peepholes ? s.Split(cell.peepholes, 0, Ints(3, cell.hidden))
                     : Values();
  const auto gate = [&](Part part, Value* memory) {
    Value* total = sums[part];
    if (part < peepholes.size())
      total = s.Call("Add", {total, s.Call("Mul", {peepholes[part], memory})});
    return Gate(s, cell.activations[part == kCandidate ? 1 : 0], total);
  };
  Value* kept = s.Call("Mul", {gate(kForget, states[1]), states[1]});
  Value* input_gate = gate(kIn, states[1]);
  Value* memory = s.Call(
      "Add", {kept, s.Call("Mul", {input_gate, gate(kCandidate, nullptr)})});
  Value* output_gate = gate(kOut, memory);
  return {
      s.Call("Mul", {output_gate, Activate(s, cell.activations[2], memory)}),
      memory};
}

class Layer {
 public:
  Layer(Decomposer& s, const CellKind& kind)
      : s_(s),
        kind_(kind),
        batch_first_(s.Flag("layout")),
        x_(SwapIfBatchFirst(s.input(kX))),
        steps_(s.SizeOf(x_, 0)),
        batch_(s.SizeOf(x_, 1)),
        directions_(At(SizesOf(s.input(kR)), 0)),
        hidden_(At(SizesOf(s.input(kR)), 2)) {}

  Values Write() {
    const std::string way = s_.String("direction", "forward");
    RequireWellFormed(directions_ == (way == "bidirectional" ? 2 : 1));
    Names names = kind_.activations;
    names.insert(names.end(), kind_.activations.begin(),
                 kind_.activations.end());
    activations_ = ReadActivations(s_, s_.Get("activations", names));

    std::vector<Values> parts(1 + kind_.num_states);
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const Values results = Run(direction, way == "reverse" || direction == 1);
      for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
    }
    Value* all = s_.Concat(parts[0], 1);
    Values results = {batch_first_ ? s_.Transpose(all, {2, 0, 1, 3}) : all};
    for (size_t i = 1; i < parts.size(); ++i)
      results.push_back(SwapIfBatchFirst(s_.Concat(parts[i], 0)));
    return results;
  }

 private:
  Value* SwapIfBatchFirst(Value* x) {
    return batch_first_ && x ? s_.Transpose(x, {1, 0, 2}) : x;
  }

  // The slice of `whole` for one direction. Null for an omitted input.
  Value* ForDirection(Value* whole, int64_t direction) {
    if (!whole) return nullptr;
    return s_.Squeeze(s_.Split(whole, 0, Ints(directions_, 1)) [direction],
                      { 0 });
  }

  // Null if all samples have all steps. `step` is an i32.
  Value* IsWithinLength(Value* step) {
    Value* lengths = s_.node().input(kLengths);
    return lengths ? s_.Call("Greater", {s_.Unsqueeze(lengths, {1}), step})
                   : nullptr;
  }

  Value* StepNumber(int64_t step) {
    return s_.Constant(Tensor::Scalar(ElementType::kI32, step));
  }

  // Updates `states`, and returns the step's output.
  Value* Step(const Cell& cell, Value* input, Value* number, Values& states) {
    Values next = kind_.step(s_, cell, input, states);
    Value* output = next[0];
    if (Value* is_real = IsWithinLength(number)) {
      output = s_.Call("Where", {is_real, output, 0.0});
      for (size_t j = 0; j < next.size(); ++j)
        next[j] = s_.Call("Where", {is_real, next[j], states[j]});
    }
    states = std::move(next);
    return output;
  }

  // These two return all outputs, as [step, 1, sample, channel].
  Value* Unrolled(const Cell& cell, Value* inputs, bool backwards,
                  Values& states) {
    constexpr int64_t kMostSteps = 1 << 14;
    constexpr double kNodesPerStep = 24;
    const int64_t steps = steps_.number();
    Require(steps > 0 && steps <= kMostSteps,
            "needs too many steps to be unrolled, or none");
    s_.RequireRoom(0, kNodesPerStep * steps * directions_);
    const Values rows = batch_.is_known()
                            ? s_.Split(inputs, 0, Ints(steps, batch_.number()))
                            : Values();
    if (rows.empty()) inputs = ByStep(inputs);
    Values outputs(steps);
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t step = backwards ? steps - 1 - i : i;
      Value* input = rows.empty() ? s_.Call("Gather", {inputs, s_.Scalar(step)})
                                  : rows[step];
      outputs[step] = Step(cell, input, StepNumber(step), states);
    }
    return Reshaped(s_, s_.Concat(outputs, 0), {steps, 1, batch_, hidden_});
  }

  Value* Looped(const Cell& cell, Value* inputs, bool backwards,
                Values& states) {
    inputs = ByStep(inputs);
    const auto body = [&](Emitter&, Value* trip, Values state) {
      const Size count(s_, trip);
      Value* step = backwards ? s_.Scalar(steps_ - 1 - count) : trip;
      Value* input = s_.Call("Gather", {inputs, step});
      Value* output =
          Step(cell, input, s_.Cast(step, ElementType::kI32), state);
      return Emitter::Trip{state, {output}};
    };
    states = s_.Loop(s_.Scalar(steps_), nullptr, states, body);
    // With no trips, only this gives the result its sizes.
    Value* all = s_.Reshape(states.back(), {steps_, 1, batch_, hidden_});
    states.pop_back();
    return backwards ? s_.Slice(all, 0, -1, INT64_MIN, -1) : all;
  }

  Value* ByStep(Value* rows) {
    return Reshaped(s_, rows, {steps_, batch_, kind_.num_gates * hidden_});
  }

  // All outputs, then each last state.
  Values Run(int64_t direction, bool backwards) {
    const Node& node = s_.node();
    Values biases(2);
    if (Value* both = ForDirection(node.input(kB), direction))
      biases = s_.Split(both, 0, Ints(2, kind_.num_gates * hidden_));
    Cell cell{hidden_,
              {},
              ForDirection(s_.input(kR), direction),
              biases[1],
              ForDirection(node.input(kPeepholes), direction)};
    const size_t count = kind_.activations.size();
    for (size_t i = 0; i < count; ++i)
      cell.activations.push_back(At(activations_, direction * count + i));

    Value* weights = ForDirection(s_.input(kW), direction);
    Value* rows = Reshaped(s_, x_, {-1, At(SizesOf(weights), 1)});
    Value* inputs = Dense(s_, rows, weights, biases[0]);
    Values states;
    for (size_t i = 0; i < kind_.num_states; ++i) {
      Value* given =
          ForDirection(SwapIfBatchFirst(node.input(kInitial + i)), direction);
      states.push_back(given ? given
                             : Filled(s_, s_.Like(x_, 0), {batch_, hidden_}));
    }

    Values results = {steps_.is_known()
                          ? Unrolled(cell, inputs, backwards, states)
                          : Looped(cell, inputs, backwards, states)};
    for (Value* state : states) {
      // ONNX Runtime gives zeros for an empty sample.
      if (Value* has_steps = IsWithinLength(StepNumber(0)))
        state = s_.Call("Where", {has_steps, state, 0.0});
      results.push_back(s_.Unsqueeze(state, {0}));
    }
    return results;
  }

  Decomposer& s_;
  const CellKind& kind_;
  const bool batch_first_;
  Value* const x_;
  const Size steps_;
  const Size batch_;
  const int64_t directions_;
  const int64_t hidden_;
  std::vector<Activation> activations_;
};

Values Gru(Decomposer& s) {
  return Layer(s, {3, 1, {"Sigmoid", "Tanh"}, GruStep}).Write();
}

Values Lstm(Decomposer& s) {
  return Layer(s, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, LstmStep}).Write();
}

Values Rnn(Decomposer& s) {
  return Layer(s, {1, 1, {"Tanh"}, RnnStep}).Write();
}

}  // namespace

Table RecurrentRows() {
  return {{Op("GRU"), Gru}, {Op("LSTM"), Lstm}, {Op("RNN"), Rnn}};
}

}  // namespace graphir::legalize
