// RNN, GRU and LSTM. They share everything but the step of the cell, and
// compute in double whatever the type of their tensors.

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/matrix.h"

namespace graphir::cpu {
namespace {

using Activation = std::function<double(double)>;
using Names = std::vector<std::string>;

// activation_alpha or activation_beta. Each activation that has this parameter
// takes the next number; the others take none.
class Parameters {
 public:
  Parameters(const Args& args, std::string_view name)
      : name_(name),
        values_(args.Get<std::vector<float>>(name, std::vector<float>())) {}

  double Take(std::optional<float> fallback = {}) {
    if (next_ < values_.size()) return values_[next_++];
    if (!fallback) Reject(name_, " is too short");
    return *fallback;
  }

 private:
  std::string_view name_;
  std::vector<float> values_;
  size_t next_ = 0;
};

Activation ActivationNamed(const std::string& spelling, Parameters& alphas,
                           Parameters& betas) {
  const std::string name = absl::AsciiStrToLower(spelling);
  if (name == "relu") return [](double x) { return std::max(x, 0.0); };
  if (name == "tanh") return [](double x) { return std::tanh(x); };
  if (name == "sigmoid") return [](double x) { return 1 / (1 + std::exp(-x)); };
  if (name == "softsign") return [](double x) { return x / (1 + std::abs(x)); };
  if (name == "softplus")
    return [](double x) {
      return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    };
  if (name == "leakyrelu")
    return [a = alphas.Take(0.01F)](double x) { return x < 0 ? a * x : x; };
  if (name == "thresholdedrelu")
    return [a = alphas.Take(1)](double x) { return x > a ? x : 0; };
  if (name == "elu")
    return [a = alphas.Take(1)](double x) {
      return x < 0 ? a * std::expm1(x) : x;
    };
  if (name == "affine")
    return
        [a = alphas.Take(), b = betas.Take()](double x) { return a * x + b; };
  if (name == "scaledtanh")
    return [a = alphas.Take(), b = betas.Take()](double x) {
      return a * std::tanh(b * x);
    };
  if (name == "hardsigmoid")
    return [a = alphas.Take(0.2F), b = betas.Take(0.5F)](double x) {
      return std::clamp(a * x + b, 0.0, 1.0);
    };
  Unsupported("activation ", spelling);
}

// `defaults` are those of one direction.
std::vector<Activation> ReadActivations(const Args& args, const Names& defaults,
                                        int64_t directions) {
  Names both = defaults;
  both.insert(both.end(), defaults.begin(), defaults.end());
  const Names names = args.Get<Names>("activations", both);
  // RNN's own default lists two even for one direction.
  Require(names.size() == defaults.size() * directions ||
              names.size() == both.size(),
          "expected ", defaults.size() * directions, " activations, found ",
          names.size());
  Parameters alphas(args, "activation_alpha");
  Parameters betas(args, "activation_beta");
  std::vector<Activation> activations;
  for (const std::string& name : names)
    activations.push_back(ActivationNamed(name, alphas, betas));
  return activations;
}

// One sequence of the batch, in one direction, at one time.
struct Cell {
  int64_t size;
  double clip;
  const Activation* activations;
  const double* recurrence;       // [gates, size, size]
  const double* recurrence_bias;  // [gates, size]
  const double* peepholes;        // [3, size]
  const double* input;            // [gates, size], weighted and with its bias.
  double* hidden;
  double* memory;

  // What `state` contributes to `count` gates from `first` on.
  std::vector<double> Feedback(const double* state, int64_t first,
                               int64_t count) const {
    std::vector<double> result(count * size);
    Multiply(state, recurrence + first * size * size, result.data(), 1,
             count * size, size, false, /*transpose_b=*/true);
    for (int64_t i = 0; i < count * size; ++i)
      result[i] += recurrence_bias[first * size + i];
    return result;
  }
  double Activate(int which, int64_t gate, int64_t unit,
                  double feedback) const {
    return activations[which](
        std::clamp(input[gate * size + unit] + feedback, -clip, clip));
  }
};

struct CellKind {
  int64_t gates;
  Names activations;
  bool has_memory = false;
};

// Zeros if the input is omitted.
Tensor Operand(const Args& args, size_t index, const Ints& dims) {
  const Tensor* input = args.Optional(index);
  if (!input) return Broadcast(Tensor::Scalar(ElementType::kF64, 0), dims);
  RequireSameType(args[0], *input);
  Require(input->dims() == dims, "input ", index, " should have shape [",
          absl::StrJoin(dims, ", "), "], but is ", input->type());
  return *input;
}

Ints ReadLengths(const Args& args, int64_t batch, int64_t steps) {
  const Tensor* input = args.Optional(4);
  Ints lengths = input ? IntsOf(*input) : Ints(batch, steps);
  Require(std::ssize(lengths) == batch, "expected ", batch,
          " sequence lengths, found ", lengths.size());
  for (const int64_t length : lengths)
    Require(length >= 0 && length <= steps, "sequence length ", length,
            " is not within 0 to ", steps);
  return lengths;
}

void Recur(Args& args, const CellKind& kind,
           absl::FunctionRef<void(const Cell&)> advance) {
  const ElementType element = args[0].element_type();
  RequireFloat(args[0]);
  Require(args[0].rank() == 3 && args[1].rank() == 3 && args[2].rank() == 3,
          "X, W and R must have rank 3");
  const std::string direction = args.String("direction", "forward");
  if (direction != "forward" && direction != "reverse" &&
      direction != "bidirectional")
    Unsupported("direction=", direction);
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  const bool batch_first = args.Flag("layout");
  const auto swapped = [&](const Tensor& tensor) {
    return batch_first ? Transposed(tensor, {1, 0, 2}) : tensor;
  };
  const Tensor sequences = swapped(args[0]);
  const int64_t steps = sequences.dims()[0];
  const int64_t batch = sequences.dims()[1];
  const int64_t features = sequences.dims()[2];
  const int64_t size = args.Int("hidden_size", args[2].dims()[2]);
  Require(size > 0, "hidden_size must be positive, but is ", size);
  const int64_t width = Product({kind.gates, size});
  const double clip =
      args.Float("clip", std::numeric_limits<float>::infinity());
  Require(clip > 0, "clip must be positive, but is ", clip);
  const std::vector<Activation> activations =
      ReadActivations(args, kind.activations, directions);

  const Input<double> x(sequences);
  const Input<double> w(Operand(args, 1, {directions, width, features}));
  const Input<double> r(Operand(args, 2, {directions, width, size}));
  const Input<double> bias(Operand(args, 3, {directions, 2 * width}));
  const Input<double> peepholes(kind.has_memory
                                    ? Operand(args, 7, {directions, 3 * size})
                                    : Tensor::Int64s({}));
  const auto state_from = [&](size_t index) {
    const Input<double> initial(
        swapped(Operand(args, index,
                        batch_first ? Ints{batch, directions, size}
                                    : Ints{directions, batch, size})));
    Output<double> state({directions, batch, size});
    std::copy_n(initial.data(), initial.size(), state.data());
    return state;
  };
  std::vector<Output<double>> states = {state_from(5)};
  if (kind.has_memory) states.push_back(state_from(6));
  const Ints lengths = ReadLengths(args, batch, steps);

  const Output<double> y({steps, directions, batch, size});
  std::fill_n(y.data(), y.size(), 0);
  const Output<double> inputs({steps, batch, width});
  SpendOnProducts<double>(directions * inputs.size(), features + size);
  for (int64_t d = 0; d < directions; ++d) {
    Multiply(x.data(), w.data() + d * width * features, inputs.data(),
             steps * batch, width, features, false, /*transpose_b=*/true);
    const double* input_bias = bias.data() + d * 2 * width;
    for (int64_t i = 0; i < inputs.size(); ++i)
      inputs[i] += input_bias[i % width];
    const bool backward = d == 1 || direction == "reverse";
    for (int64_t b = 0; b < batch; ++b) {
      const int64_t row = (d * batch + b) * size;
      // As in runtimes, an empty sequence ends in zeros and not as it began.
      if (lengths[b] == 0) {
        for (const Output<double>& state : states)
          std::fill_n(state.data() + row, size, 0);
      }
      for (int64_t step = 0; step < lengths[b]; ++step) {
        const int64_t time = backward ? lengths[b] - 1 - step : step;
        advance({.size = size,
                 .clip = clip,
                 .activations = &activations[d * kind.activations.size()],
                 .recurrence = r.data() + d * width * size,
                 .recurrence_bias = input_bias + width,
                 .peepholes = kind.has_memory ? peepholes.data() + d * 3 * size
                                              : nullptr,
                 .input = &inputs[(time * batch + b) * width],
                 .hidden = &states[0][row],
                 .memory = kind.has_memory ? &states[1][row] : nullptr});
        std::copy_n(&states[0][row], size,
                    &y[time * directions * batch * size + row]);
      }
    }
  }

  const Tensor all = y.Finish(element);
  args.Return(batch_first ? Transposed(all, {2, 0, 1, 3}) : all);
  for (size_t i = 0; i < states.size(); ++i)
    args.Return(swapped(states[i].Finish(element)), i + 1);
}

void Rnn(Args& args) {
  Recur(args, {.gates = 1, .activations = {"Tanh"}}, [](const Cell& cell) {
    const std::vector<double> feedback = cell.Feedback(cell.hidden, 0, 1);
    for (int64_t i = 0; i < cell.size; ++i)
      cell.hidden[i] = cell.Activate(0, 0, i, feedback[i]);
  });
}

void Gru(Args& args) {
  enum Gate { kUpdate, kReset, kCandidate };
  const bool linear_first = args.Flag("linear_before_reset");
  Recur(args, {.gates = 3, .activations = {"Sigmoid", "Tanh"}},
        [&](const Cell& cell) {
          const std::vector<double> feedback =
              cell.Feedback(cell.hidden, kUpdate, 2);
          const auto gate = [&](Gate which, int64_t i) {
            return cell.Activate(0, which, i, feedback[which * cell.size + i]);
          };
          std::vector<double> recalled(cell.hidden, cell.hidden + cell.size);
          if (linear_first)
            recalled = cell.Feedback(recalled.data(), kCandidate, 1);
          for (int64_t i = 0; i < cell.size; ++i)
            recalled[i] *= gate(kReset, i);
          if (!linear_first)
            recalled = cell.Feedback(recalled.data(), kCandidate, 1);
          for (int64_t i = 0; i < cell.size; ++i) {
            const double update = gate(kUpdate, i);
            cell.hidden[i] =
                (1 - update) * cell.Activate(1, kCandidate, i, recalled[i]) +
                update * cell.hidden[i];
          }
        });
}

void Lstm(Args& args) {
  enum Gate { kInput, kOutput, kForget, kCandidate };
  const bool coupled = args.Flag("input_forget");
  Recur(args,
        {.gates = 4,
         .activations = {"Sigmoid", "Tanh", "Tanh"},
         .has_memory = true},
        [&](const Cell& cell) {
          const std::vector<double> feedback =
              cell.Feedback(cell.hidden, kInput, 4);
          for (int64_t i = 0; i < cell.size; ++i) {
            double& memory = cell.memory[i];
            const auto gate = [&](Gate which) {
              const int64_t at = which * cell.size + i;
              return cell.Activate(0, which, i,
                                   feedback[at] + cell.peepholes[at] * memory);
            };
            const double input = gate(kInput);
            const double forget = coupled ? 1 - input : gate(kForget);
            memory =
                forget * memory +
                input * cell.Activate(1, kCandidate, i,
                                      feedback[kCandidate * cell.size + i]);
            // Runtimes clip the gates, but not the memory.
            cell.hidden[i] = gate(kOutput) * cell.activations[2](memory);
          }
        });
}

}  // namespace

void AddRecurrentKernels(KernelTable& table) {
  Register(table, "RNN", Rnn);
  Register(table, "GRU", Gru);
  Register(table, "LSTM", Lstm);
}

}  // namespace graphir::cpu
