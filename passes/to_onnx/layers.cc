// Dense layers, normalisations and GRU.

#include <utility>

#include "passes/layout/order.h"
#include "passes/to_onnx/operators.h"
#include "passes/to_onnx/size.h"

namespace graphir::to_onnx {
namespace {

constexpr int64_t kFirstOpsetWithRmsNorm = 23;

// Without keep_num_dims, the input is cut into rows as long as the weights'.
void FullyConnected(Site& s) {
  Value* x = s[0];
  Value* weights = s[1];
  RequireWellFormed(RankOf(weights) == 2 && IsFloat(ElementOf(x)));
  const Size depth = SizeOf(s, weights, 1);
  Value* bias = s.node().input(2);
  if (bias && RankOf(bias) != 1) bias = Reshape(s, bias, Sizes{-1});
  if (s.Flag("keep_num_dims") && x->type().rank() != 2) {
    Value* y = s.Emit("MatMul", {x, s.Transpose(weights, {1, 0})});
    return s.Return(s.Activated(bias ? s.Emit("Add", {y, bias}) : y));
  }
  if (x->type().rank() != 2 || !depth.Is(DimOf(x, 1).size()))
    x = Reshape(s, x, {-1, depth});
  Values inputs = {x, weights};
  if (bias) inputs.push_back(bias);
  s.Return(s.Activated(s.Emit("Gemm", std::move(inputs), {{"transB", 1}})));
}

void BatchMatMul(Site& s) {
  const auto operand = [&](size_t index, std::string_view option) {
    if (!s.Flag(option)) return s[index];
    Ints order = layout::IdentityOrder(RankOf(s[index]));
    RequireWellFormed(order.size() >= 2);
    std::iter_swap(order.rbegin(), order.rbegin() + 1);
    return s.Transpose(s[index], order);
  };
  s.Return(
      s.Emit("MatMul", {operand(0, "adjoint_lhs"), operand(1, "adjoint_rhs")}));
}

// The largest element goes first, so that no product with beta overflows.
void Softmax(Site& s) {
  const float beta = s.Float("beta");
  Value* x = s[0];
  if (beta > 1) x = s.Emit("Sub", {x, s.Emit("ReduceMax", {x, s.List({-1})})});
  if (beta != 1) x = s.Emit("Mul", {x, s.Like(x, beta)});
  s.Return(s.Emit("Softmax", {x}));
}

// LpNormalization lacks TFLite's floor under the norm.
void L2Normalization(Site& s) {
  Value* norm = s.Emit("ReduceL2", {s[0], s.List({-1})});
  s.Return(s.Emit("Div", {s[0], s.Emit("Max", {norm, s.Like(norm, 1e-6)})}));
}

// ONNX divides alpha by the size of the window.
void LocalResponseNormalization(Site& s) {
  const int64_t radius = s.Int("radius");
  const double alpha = s.Float("alpha");
  const double beta = s.Float("beta");
  RequireWellFormed(radius >= 0 && radius <= INT32_MAX);
  if (!(alpha > 0 && beta > 0))
    Refuse("needs a positive alpha and beta for ONNX Runtime");
  const int64_t size = 2 * radius + 1;
  Value* y = s.Emit("LRN", {s.ChannelsFirst(s[0])},
                    {{"size", size},
                     {"alpha", alpha * static_cast<double>(size)},
                     {"beta", beta},
                     {"bias", s.Float("bias")}});
  s.Return(s.ChannelsLast(y));
}

void InstanceNorm(Site& s) {
  if (RankOf(s[0]) != 4) Refuse("is converted only for rank 4");
  const auto per_channel = [&](Value* list) {
    RequireWellFormed(RankOf(list) == 1);
    if (DimOf(list, 0) != 1) return list;
    return s.Emit("Expand", {list, SizeOf(s, s[0], 3).In(s)});
  };
  Value* y =
      s.Emit("InstanceNormalization",
             {s.ChannelsFirst(s[0]), per_channel(s[1]), per_channel(s[2])},
             {{"epsilon", s.Float("epsilon")}});
  s.Return(s.ChannelsLast(s.Activated(y)));
}

void RmsNorm(Site& s) {
  Value* x = s[0];
  const float epsilon = s.Float("epsilon");
  RequireWellFormed(RankOf(s[1]) == 1);
  if (s.node().graph().opset() >= kFirstOpsetWithRmsNorm)
    return s.Return(
        s.Emit("RMSNormalization", {x, s[1]}, {{"epsilon", epsilon}}));
  Value* power = s.Emit("ReduceMean", {s.Emit("Mul", {x, x}), s.List({-1})});
  Value* root = s.Emit("Sqrt", {s.Emit("Add", {power, s.Like(x, epsilon)})});
  s.Return(s.Emit("Mul", {s.Emit("Div", {x, root}), s[1]}));
}

// By the contract in docs/gru.md. Both formats order the gates z, r, n.
void Gru(Site& s) {
  s.Ignore("time_major");
  Value* x = s[0];
  RequireWellFormed(RankOf(x) == 3 && RankOf(s[1]) == 2 && RankOf(s[3]) == 2);
  if (DimOf(x, 1).is_static() && DimOf(x, 1) != 1)
    Refuse("has a batch other than 1, which ONE's kernels compute wrongly");
  const int64_t hidden = StatedSize(s[3], 1, "hidden size");
  const Size rows = Size(3) * hidden;
  const auto bias = [&](size_t index) {
    Value* given = s.node().input(index);
    return given ? Reshape(s, given, {1, rows})
                 : s.Emit("Expand", {s.Like(x, 0), ListOf(s, {1, rows})});
  };
  Value* biases = s.node().input(2) || s.node().input(4)
                      ? s.Emit("Concat", {bias(2), bias(4)}, {{"axis", 1}})
                      : nullptr;
  s.Return(s.Emit("GRU",
                  {x, s.Unsqueeze(s[1], {0}), s.Unsqueeze(s[3], {0}), biases,
                   nullptr, Reshape(s, s[5], {1, 1, hidden})},
                  {{"hidden_size", hidden}, {"linear_before_reset", 1}}, 2)
               .back());
}

constexpr Operator kLayerOperators[] = {
    {"BATCH_MATMUL", "MatMul", BatchMatMul},
    {"FULLY_CONNECTED", "Gemm or MatMul", FullyConnected},
    {"GRU", "GRU", Gru},
    {"INSTANCE_NORM", "InstanceNormalization", InstanceNorm},
    {"L2_NORMALIZATION", "ReduceL2, Div", L2Normalization},
    {"LOCAL_RESPONSE_NORMALIZATION", "LRN", LocalResponseNormalization},
    {"LOG_SOFTMAX", "LogSoftmax"},
    {"RMS_NORM", "RMSNormalization, spelt out before opset 23", RmsNorm},
    {"SOFTMAX", "Softmax", Softmax},
};

}  // namespace

Operators LayerOperators() { return kLayerOperators; }

}  // namespace graphir::to_onnx
