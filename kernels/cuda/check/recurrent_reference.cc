#include <algorithm>
#include <cmath>

#include "kernels/cuda/check/reference.h"

namespace graphir::cuda::check::reference {
namespace {

// One step of one sequence in one direction. A unit counts through all gates.
struct Step {
  double Input(int64_t unit) const {
    return Dot(&tensors.w[(side * units + unit) * args.features], x,
               args.features) +
           At(tensors.bias, side * 2 * units + unit);
  }
  double Feedback(int64_t unit, const Numbers& from) const {
    return Dot(&tensors.r[(side * units + unit) * args.hidden], from.data(),
               args.hidden) +
           At(tensors.bias, (side * 2 + 1) * units + unit);
  }
  double Total(int64_t unit, double feedback) const {
    return std::clamp<double>(Input(unit) + feedback, -args.clip, args.clip);
  }

  const RecurrentArgs& args;
  const RecurrentTensors& tensors;
  int64_t units;
  int64_t side;
  const double* x;
  Numbers before;  // The state as the step found it.
  double* state;
  double* memory;
};

void AdvanceGru(const Step& step) {
  const int64_t size = step.args.hidden;
  const auto gate = [&](int64_t unit) {
    return Sigmoid(step.Total(unit, step.Feedback(unit, step.before)));
  };
  Numbers reset(size);
  for (int64_t i = 0; i < size; ++i) reset[i] = gate(size + i) * step.before[i];
  for (int64_t i = 0; i < size; ++i) {
    const int64_t unit = 2 * size + i;
    const double recalled =
        step.args.linear_before_reset
            ? gate(size + i) * step.Feedback(unit, step.before)
            : step.Feedback(unit, reset);
    step.state[i] = std::lerp(std::tanh(step.Total(unit, recalled)),
                              step.before[i], gate(i));
  }
}

void AdvanceLstm(const Step& step) {
  const int64_t size = step.args.hidden;
  for (int64_t i = 0; i < size; ++i) {
    double& memory = step.memory[i];
    const auto gate = [&](int64_t unit) {
      const double peephole =
          At(step.tensors.peepholes, step.side * 3 * size + unit);
      return Sigmoid(step.Total(
          unit, step.Feedback(unit, step.before) + peephole * memory));
    };
    const int64_t unit = 3 * size + i;
    const double forget =
        step.args.input_forget ? 1 - gate(i) : gate(2 * size + i);
    memory =
        forget * memory +
        gate(i) * std::tanh(step.Total(unit, step.Feedback(unit, step.before)));
    step.state[i] = gate(size + i) * std::tanh(memory);
  }
}

void Recur(const RecurrentArgs& args, RecurrentTensors& tensors, int64_t gates,
           void (*advance)(const Step&)) {
  const int64_t rows = args.directions() * args.batch;
  const int64_t size = args.hidden;
  tensors.state.resize(rows * size);
  tensors.memory.resize(rows * size);
  tensors.y.assign(args.steps * rows * size, 0);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t side = row / args.batch;
    const int64_t sequence = row % args.batch;
    const int64_t length =
        tensors.lengths.empty() ? args.steps : tensors.lengths[sequence];
    const bool backward = side == 1 || args.direction == Direction::kReverse;
    double* state = &tensors.state[row * size];
    double* memory = &tensors.memory[row * size];
    if (length == 0) {
      std::fill_n(state, size, 0);
      std::fill_n(memory, size, 0);
    }
    for (int64_t step = 0; step < length; ++step) {
      const int64_t time = backward ? length - 1 - step : step;
      advance({args, tensors, gates * size, side,
               &tensors.x[(time * args.batch + sequence) * args.features],
               Numbers(state, state + size), state, memory});
      std::copy_n(state, size, &tensors.y[(time * rows + row) * size]);
    }
  }
}

}  // namespace

void Gru(const RecurrentArgs& args, RecurrentTensors& tensors) {
  Recur(args, tensors, 3, AdvanceGru);
}

void Lstm(const RecurrentArgs& args, RecurrentTensors& tensors) {
  Recur(args, tensors, 4, AdvanceLstm);
}

}  // namespace graphir::cuda::check::reference
