// The builtins that keep their state in variable tensors. A runtime changes
// those in place. Here a node may have the new states as further results.

#include <algorithm>
#include <utility>
#include <vector>

#include "lib/targets/circle/kernels/kernels.h"
#include "lib/targets/circle/kernels/quantized.h"

namespace graphir::cpu::circle {
namespace {

Tensor Plus(const Tensor& a, const Tensor& b) {
  return Standard("Add", {a, b});
}
Tensor Times(const Tensor& a, const Tensor& b) {
  return Standard("Mul", {a, b});
}

Tensor Dense(const Tensor& x, const Tensor& weights) {
  return Standard("Gemm", {x, weights}, {{"transB", 1}});
}

// Unlike the fused activation of other operators, it may be TANH.
Tensor CellActivation(const Args& args, const Tensor& x) {
  return args.String("fused_activation_function", "NONE") == "TANH"
             ? Standard("Tanh", {x})
             : Activated(args, x);
}

bool IsIntegerLayer(const Args& args) {
  return graphir::circle::IsQuantized(*args.context().node().input(0));
}

class Lstm {
 public:
  explicit Lstm(const Args& args)
      : args_(args), h_(args[kState]), c_(args[kCell]) {}

  void Run() {
    const size_t time = args_.Flag("time_major") ? 0 : 1;
    const Tensor& x = args_[0];
    RequireRank(x, 3);
    Require(x.num_elements() > 0, "its input is empty");
    if (IsIntegerLayer(args_) &&
        (args_.Optional(kProjection) || args_.Optional(kNorms + kForget)))
      Unsupported("an integer LSTM with a projection or normalisation");
    const int64_t batch = x.dims()[1 - time];
    h_ = Reshaped(h_, {batch, h_.num_elements() / batch});
    c_ = Reshaped(c_, {batch, c_.num_elements() / batch});
    std::vector<Tensor> states;
    for (int64_t step = 0; step < x.dims()[time]; ++step) {
      Step(Reshaped(Sliced(x, time, step, 1), {batch, x.dims()[2]}));
      states.push_back(h_);
    }
    args_.Return(Stacked(std::move(states), static_cast<int64_t>(time)));
    args_.Return(Reshaped(h_, args_[kState].dims()), 1);
    args_.Return(Reshaped(c_, args_[kCell].dims()), 2);
  }

 private:
  // Each group of inputs has its gates in this order.
  static constexpr size_t kInput = 0, kForget = 1, kCandidate = 2, kOutput = 3;
  static constexpr size_t kWeights = 1, kRecurrences = 5, kPeepholes = 9,
                          kBiases = 12, kProjection = 16, kState = 18,
                          kCell = 19, kNorms = 20;

  Tensor Sum(size_t gate, const Tensor& x) const {
    Tensor sum = Plus(Dense(x, args_[kWeights + gate]),
                      Dense(h_, args_[kRecurrences + gate]));
    const Tensor* peephole =
        gate == kCandidate
            ? nullptr
            : args_.Optional(kPeepholes + std::min<size_t>(gate, 2));
    if (peephole) sum = Plus(sum, Times(c_, *peephole));
    if (const Tensor* scale = args_.Optional(kNorms + gate))
      sum = Standard("LayerNormalization", {sum, *scale}, {{"epsilon", 1e-8}});
    return Plus(sum, args_[kBiases + gate]);
  }

  Tensor Gate(size_t gate, const Tensor& x) const {
    return Standard("Sigmoid", {Sum(gate, x)});
  }

  Tensor Limited(const Tensor& x, std::string_view option) const {
    const float limit = args_.Float(option, 0);
    return limit > 0 ? Clipped(x, -limit, limit) : x;
  }

  void Step(const Tensor& x) {
    const Tensor forget = Gate(kForget, x);
    const Tensor input = args_.Optional(kWeights + kInput)
                             ? Gate(kInput, x)
                             : Standard("Sub", {ScalarLike(x, 1), forget});
    const Tensor candidate = CellActivation(args_, Sum(kCandidate, x));
    c_ = RoundedLike(
        args_, kCell,
        Limited(Plus(Times(forget, c_), Times(input, candidate)), "cell_clip"));
    Tensor h = Times(Gate(kOutput, x), CellActivation(args_, c_));
    args_.Float("proj_clip", 0);
    if (const Tensor* projection = args_.Optional(kProjection))
      h = Limited(Biased(args_, kProjection + 1, Dense(h, *projection)),
                  "proj_clip");
    h_ = RoundedLike(args_, kState, h);
  }

  const Args& args_;
  Tensor h_;
  Tensor c_;
};

// The integer kernel of SVDF adds up products of 16 bits in 32.
Tensor Wrapped(const Args& args, const Tensor& sums) {
  const auto scales =
      OrThrow(graphir::circle::ScalesOf(args.context().node())).inputs;
  const std::optional<Quantization>& weights = scales[2];
  const std::optional<Quantization>& state = scales[4];
  if (!weights || !state) Unsupported("an integer SVDF with a float state");
  const Tensor period =
      ScalarLike(sums, 0x1p32 * weights->scales[0] * state->scales[0]);
  return Standard(
      "Sub",
      {sums,
       Times(period, Standard("Round", {Standard("Div", {sums, period})}))});
}

// Each filter remembers its last responses to the input, and weighs those. A
// unit is the sum of `rank` filters.
void Svdf(Args& args) {
  RequireRank(args[0], 2);
  RequireRank(args[2], 2);
  const int64_t batch = args[0].dims()[0];
  const int64_t filters = args[2].dims()[0];
  const int64_t memory = args[2].dims()[1];
  const int64_t rank = args.Int("rank", 0);
  Require(rank > 0 && memory > 0 && filters % rank == 0, "its rank is ", rank);
  const Tensor response = RoundedLike(args, 4, Dense(args[0], args[1]));
  const Tensor state = Concatenated(
      {Sliced(Reshaped(args[4], {batch, filters, memory}), 2, 1, memory - 1),
       Reshaped(response, {batch, filters, 1})},
      2);
  const Tensor terms =
      Reshaped(Times(state, args[2]), {batch, filters / rank, rank * memory});
  const Tensor y = Biased(
      args, 3,
      Standard("ReduceSum", {terms, Tensor::Int64s({2})}, {{"keepdims", 0}}));
  // The integer kernel only saturates, whatever the activation.
  const Tensor activated = CellActivation(args, y);
  args.Return(IsIntegerLayer(args) ? Wrapped(args, y) : activated);
  args.Return(Reshaped(state, args[4].dims()), 1);
}

}  // namespace

void AddRecurrentKernels(KernelTable& table) {
  Define(table, "SVDF", Svdf);
  Define(table, "UNIDIRECTIONAL_SEQUENCE_LSTM",
         [](Args& args) { Lstm(args).Run(); });
}

}  // namespace graphir::cpu::circle
