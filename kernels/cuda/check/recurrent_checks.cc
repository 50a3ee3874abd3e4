// Checks the GRU and the LSTM. The rows of a case are those of the state.

#include <cmath>

#include "kernels/cuda/check/checks.h"
#include "kernels/cuda/check/reference.h"

namespace graphir::cuda::check {
namespace {

// `variant` is the GRU's linear_before_reset, or the LSTM's input_forget.
void CheckLayerWith(const Case& c, bool is_lstm, Direction direction,
                    bool variant) {
  constexpr int64_t kSteps = 4;
  constexpr int64_t kFeatures = 5;
  const bool full = c.offset == 0;  // Whether it has the optional inputs.
  const auto [batch, hidden] = c.rows;
  const int64_t units = (direction == Direction::kBoth ? 2 : 1) * hidden;
  const int64_t gates = is_lstm ? 4 : 3;
  const double gain = 1 / std::sqrt(hidden);
  const auto optional = [&](int64_t size) {
    return c.Input(Random(full ? size : 0, -1, 1));
  };
  const auto if_given = [&](const Tensor& tensor) {
    return full ? tensor.data() : nullptr;
  };
  const Tensor x = c.Input(Random(kSteps * batch * kFeatures, -1, 1));
  const Tensor w = c.Input(Random(gates * units * kFeatures, -1, 1));
  const Tensor r = c.Input(Random(gates * units * hidden, -gain, gain));
  const Tensor bias = optional(2 * gates * units);
  const Tensor peepholes = optional(3 * units);
  const Tensor initial = optional(batch * units);
  const Tensor initial_memory = optional(batch * units);
  const Tensor y = c.Output(kSteps * batch * units);
  const Tensor last = c.Output(batch * units);
  const Tensor last_memory = c.Output(batch * units);
  std::vector<int32_t> lengths(full ? batch : 0);
  for (size_t i = 0; i < lengths.size(); ++i) lengths[i] = (3 + i) % 5;
  Memory on_device;
  RecurrentArgs args{.type = c.type,
                     .direction = direction,
                     .clip = full ? 1.5F : INFINITY,
                     .steps = kSteps,
                     .batch = batch,
                     .features = kFeatures,
                     .hidden = hidden,
                     .x = x.data(),
                     .w = w.data(),
                     .r = r.data(),
                     .bias = if_given(bias),
                     .lengths = c.Upload(lengths, on_device),
                     .initial = if_given(initial),
                     .y = y.data(),
                     .last = last.data(),
                     .linear_before_reset = variant,
                     .input_forget = variant,
                     .peepholes = if_given(peepholes),
                     .initial_memory = if_given(initial_memory),
                     .last_memory = last_memory.data()};
  Memory workspace;
  args.workspace = c.Allocate(
      (is_lstm ? LstmWorkspaceBytes : GruWorkspaceBytes)(args), workspace);
  OrThrow((is_lstm ? Lstm : Gru)(args, c.device.blas(), c.stream()));
  reference::RecurrentTensors expected{
      x.numbers(),         w.numbers(),
      r.numbers(),         bias.numbers(),
      peepholes.numbers(), lengths,
      initial.numbers(),   initial_memory.numbers()};
  (is_lstm ? reference::Lstm : reference::Gru)(args, expected);
  y.ExpectNear(expected.y);
  last.ExpectNear(expected.state);
  if (is_lstm) last_memory.ExpectNear(expected.memory);
}

void CheckEachLayer(const Case& c, bool is_lstm) {
  for (const Direction direction :
       {Direction::kForward, Direction::kReverse, Direction::kBoth}) {
    for (const bool variant : {false, true})
      CheckLayerWith(c, is_lstm, direction, variant);
  }
}

}  // namespace

void CheckGru(const Case& c) { CheckEachLayer(c, false); }
void CheckLstm(const Case& c) { CheckEachLayer(c, true); }

}  // namespace graphir::cuda::check
