// The builtins that keep their state in variable tensors. ExposeState has made
// those plain operands, and added the new states to the results.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ops/circle_tensors.h"
#include "graphir/ops/standard.h"
#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/operators.h"

namespace graphir::to_onnx {
namespace {

// Each group of an LSTM's inputs has its gates in this order.
constexpr size_t kInputGate = 0, kForgetGate = 1, kCandidate = 2,
                 kOutputGate = 3;
constexpr size_t kWeights = 1, kRecurrences = 5, kPeepholes = 9, kBiases = 12,
                 kProjection = 16, kState = 18, kCell = 19, kNorms = 20;

bool UsesTanh(const Converter& s) {
  return s.String("fused_activation_function", "NONE") == "TANH";
}

Value* CellActivation(Converter& s, Value* x) {
  return UsesTanh(s) ? s.Call("Tanh", {x}) : s.Activated(x);
}

bool IsIntegerLayer(const Converter& s) {
  return circle::IsQuantized(*s.rewrite().site().input(0));
}

Value* Dense(Converter& s, Value* x, Value* weights, Value* bias = nullptr) {
  return s.Call(ops::kGemm,
                bias ? Values{x, weights, bias} : Values{x, weights},
                {{"transB", 1}});
}

// ONNX's `clip` bounds what goes into the gates, and not the cell.
bool FitsOperator(Converter& s) {
  const auto has = [&](size_t first, size_t count) {
    return std::ranges::any_of(Iota(first, first + count), [&](int64_t i) {
      return s.node().input(i) != nullptr;
    });
  };
  return UsesTanh(s) && s.Float("cell_clip") <= 0 && !IsIntegerLayer(s) &&
         has(kWeights + kInputGate, 1) && !has(kPeepholes, 3) &&
         !has(kProjection, 1) && !has(kNorms, 4);
}

// These two take the steps along the first axis, and give the states of all
// steps and then the last two.
Values AsOperator(Converter& s, Value* x, Value* h, Value* c) {
  const auto packed = [&](size_t first) {
    return s.Unsqueeze(s.Concat({s[first + kInputGate], s[first + kOutputGate],
                                 s[first + kForgetGate], s[first + kCandidate]},
                                0),
                       {0});
  };
  const int64_t units = StatedSize(s[kWeights], 0, "number of units");
  const Values operands = {x,
                           packed(kWeights),
                           packed(kRecurrences),
                           s.Pad(packed(kBiases), {0, 0}, {0, 4 * units}),
                           nullptr,
                           s.Unsqueeze(h, {0}),
                           s.Unsqueeze(c, {0})};
  const Values results =
      s.Emit({ops::kLstm, operands, {{"hidden_size", units}}, 3});
  return {s.Squeeze(results[0], {1}), results[1], results[2]};
}

Values AsLoop(Converter& s, Value* sequence, Value* first_h, Value* first_c) {
  const auto limited = [&](Value* x, std::string_view option) {
    const float limit = s.Float(option);
    return limit > 0 ? s.Clip(x, -limit, limit) : x;
  };
  const auto step = [&](Emitter&, Value* trip, const Values& state) {
    Value* x = s.Call(ops::kGather, {sequence, trip});
    Value* c = state[1];
    const auto sum = [&](size_t gate) {
      Value* scale = s.node().input(kNorms + gate);
      Value* y = s.Call(
          ops::kAdd,
          {Dense(s, x, s[kWeights + gate], scale ? nullptr : s[kBiases + gate]),
           Dense(s, state[0], s[kRecurrences + gate])});
      Value* peephole =
          gate == kCandidate
              ? nullptr
              : s.node().input(kPeepholes + std::min<size_t>(gate, 2));
      if (peephole)
        y = s.Call(ops::kAdd, {y, s.Call(ops::kMul, {c, peephole})});
      return scale ? s.Call(ops::kLayerNormalization,
                            {y, scale, s[kBiases + gate]}, {{"epsilon", 1e-8}})
                   : y;
    };
    Value* forget = s.Call(ops::kSigmoid, {sum(kForgetGate)});
    Value* input = s.node().input(kWeights + kInputGate)
                       ? s.Call(ops::kSigmoid, {sum(kInputGate)})
                       : s.Call(ops::kSub, {1.0, forget});
    Value* fresh =
        s.Call(ops::kMul, {input, CellActivation(s, sum(kCandidate))});
    c = s.Call(ops::kAdd, {s.Call(ops::kMul, {forget, c}), fresh});
    c = s.RoundedLike(kCell, limited(c, "cell_clip"));
    Value* h = s.Call(ops::kMul, {s.Call(ops::kSigmoid, {sum(kOutputGate)}),
                                  CellActivation(s, c)});
    if (Value* projection = s.node().input(kProjection))
      h = limited(Dense(s, h, projection, s.node().input(kProjection + 1)),
                  "proj_clip");
    h = s.RoundedLike(kState, h);
    return Emitter::Trip{{h, c}, {h}};
  };
  const Values results = s.Loop(s.Scalar(s.SizeOf(sequence, 0)), nullptr,
                                {first_h, first_c}, step);
  return {results[2], results[0], results[1]};
}

void Lstm(Converter& s) {
  s.Ignore("cell_clip");
  s.Ignore("proj_clip");
  RequireWellFormed(RankOf(s[0]) == 3);
  Require(
      !IsIntegerLayer(s) || (!s.node().input(kProjection) &&
                             !s.node().input(kNorms + kForgetGate)),
      "of integers is converted only without a projection or normalisation");
  const Ints order = s.Flag("time_major") ? Ints{0, 1, 2} : Ints{1, 0, 2};
  const int64_t batch = StatedSize(s[0], order[1], "batch");
  const auto as_rows = [&](size_t index) {
    return RankOf(s[index]) == 2 ? s[index] : s.Reshape(s[index], {batch, -1});
  };
  const Values operands = {s.Transpose(s[0], order), as_rows(kState),
                           as_rows(kCell)};
  const Values results = (FitsOperator(s) ? AsOperator : AsLoop)(
      s, operands[0], operands[1], operands[2]);
  s.Return(s.Transpose(results[0], order));
  if (!s.node().output(1)) return;
  s.Return(s.Reshape(results[1], s.ShapeOf(s[kState])));
  s.Return(s.Reshape(results[2], s.ShapeOf(s[kCell])));
}

// LiteRT adds up in 32 bits, and wraps. Converters keep the weights of time to
// 10 bits, so that this cannot happen.
void RequireRoomForSums(const Node& svdf, int64_t terms_of_unit) {
  const auto data = [&](size_t index) {
    const Tensor* stored =
        svdf.input(index) ? svdf.input(index)->initializer() : nullptr;
    Require(stored || !svdf.input(index), "of integers needs constant weights");
    return stored ? stored->ToDoubles() : std::vector<double>();
  };
  const std::vector<double> weights = data(2);
  std::vector<double> sums = data(3);
  sums.resize(weights.size() / terms_of_unit);
  for (size_t i = 0; i < weights.size(); ++i) {
    double& sum = At(sums, i / terms_of_unit);
    sum = std::abs(sum) + std::abs(weights[i]) * -INT16_MIN;
    Require(sum <= INT32_MAX,
            "has weights whose sums can overflow in LiteRT: quantise the model "
            "again");
  }
}

void Svdf(Converter& s) {
  const int64_t filters = StatedSize(s[2], 0, "number of filters");
  const int64_t memory = StatedSize(s[2], 1, "length of its memory");
  const int64_t rank = s.Int("rank");
  RequireWellFormed(rank > 0 && memory > 0 && filters % rank == 0);
  if (IsIntegerLayer(s)) RequireRoomForSums(s.rewrite().site(), rank * memory);
  Value* response = s.Unsqueeze(s.RoundedLike(4, Dense(s, s[0], s[1])), {2});
  Value* state = s.Concat(
      {s.Slice(s.Reshape(s[4], {-1, filters, memory}), 2, 1, memory), response},
      2);
  Value* terms = s.Reshape(s.Call(ops::kMul, {state, s[2]}),
                           {-1, filters / rank, rank * memory});
  Value* y = s.Call("ReduceSum", {terms, s.List({2})}, {{"keepdims", 0}});
  if (Value* bias = s.node().input(3)) y = s.Call(ops::kAdd, {y, bias});
  // The integer kernel only saturates, whatever the activation.
  s.Ignore("fused_activation_function");
  s.Return(IsIntegerLayer(s) ? y : CellActivation(s, y));
  if (s.node().output(1)) s.Return(s.Reshape(state, s.ShapeOf(s[4])));
}

constexpr Operator kRecurrentOperators[] = {
    {"SVDF", "Gemm, ReduceSum", Svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", "LSTM, or a Loop", Lstm},
};

}  // namespace

Operators RecurrentOperators() { return kRecurrentOperators; }

}  // namespace graphir::to_onnx
