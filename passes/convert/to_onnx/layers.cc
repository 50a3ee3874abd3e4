// Dense layers, normalisations and GRU.

#include <utility>

#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/operators.h"

namespace graphir::to_onnx {
namespace {

constexpr int64_t kFirstOpsetWithRmsNorm = 23;

// Without keep_num_dims, the input is cut into rows as long as the weights'.
void FullyConnected(Converter& s) {
  Value* x = s[0];
  Value* weights = s[1];
  RequireWellFormed(RankOf(weights) == 2 && IsFloat(ElementOf(x)));
  const Size depth = s.SizeOf(weights, 1);
  Value* bias = s.node().input(2);
  if (bias && RankOf(bias) != 1) bias = s.Reshape(bias, Sizes{-1});
  const bool keeps_dims = s.Flag("keep_num_dims") && x->type().rank() != 2;
  // ONNX Runtime rounds the other operand of a MatMul with such weights to
  // int8.
  const bool is_quantized =
      weights->producer() && IsDequantize(*weights->producer());
  if (keeps_dims && !is_quantized) {
    Value* y = s.Call("MatMul", {x, s.Transpose(weights, {1, 0})});
    return s.Return(s.Activated(bias ? s.Call("Add", {y, bias}) : y));
  }
  if (x->type().rank() != 2 || !depth.Is(DimOf(x, 1).size()))
    x = s.Reshape(x, {-1, depth});
  Values inputs = {x, weights};
  if (bias) inputs.push_back(bias);
  Value* y = s.Activated(s.Call("Gemm", inputs, {{"transB", 1}}));
  if (!keeps_dims) return s.Return(y);
  Sizes sizes = s.ShapeOf(s[0]);
  At(sizes, sizes.size() - 1) = s.SizeOf(weights, 0);
  s.Return(s.Reshape(y, sizes));
}

void BatchMatMul(Converter& s) {
  const auto operand = [&](size_t index, std::string_view option) {
    if (!s.Flag(option)) return s[index];
    Ints order = Iota(RankOf(s[index]));
    RequireWellFormed(order.size() >= 2);
    std::iter_swap(order.rbegin(), order.rbegin() + 1);
    return s.Transpose(s[index], order);
  };
  s.Return(
      s.Call("MatMul", {operand(0, "adjoint_lhs"), operand(1, "adjoint_rhs")}));
}

// The maximum is subtracted first, so that no product with beta overflows.
void Softmax(Converter& s) {
  const float beta = s.Float("beta");
  Value* x = s[0];
  if (beta > 1) x = s.Call("Sub", {x, s.Reduce("ReduceMax", x, {-1})});
  if (beta != 1) x = s.Call("Mul", {x, beta});
  s.Return(s.Call("Softmax", {x}));
}

// LpNormalization lacks TFLite's floor under the norm.
void L2Normalization(Converter& s) {
  Value* norm = s.Reduce("ReduceL2", s[0], {-1});
  s.Return(s.Call("Div", {s[0], s.Call("Max", {norm, 1e-6})}));
}

// ONNX divides alpha by the size of the window.
void LocalResponseNormalization(Converter& s) {
  const int64_t radius = s.Int("radius");
  const double alpha = s.Float("alpha");
  const double beta = s.Float("beta");
  RequireWellFormed(radius >= 0 && radius <= INT32_MAX);
  Require(alpha > 0 && beta > 0,
          "needs a positive alpha and beta for ONNX Runtime");
  const int64_t size = 2 * radius + 1;
  Value* y = s.Call("LRN", {s.ChannelsFirst(s[0])},
                    {{"size", size},
                     {"alpha", alpha * static_cast<double>(size)},
                     {"beta", beta},
                     {"bias", s.Float("bias")}});
  s.Return(s.ChannelsLast(y));
}

void InstanceNorm(Converter& s) {
  Require(RankOf(s[0]) == 4, "is converted only for rank 4");
  const auto per_channel = [&](Value* list) {
    RequireWellFormed(RankOf(list) == 1);
    if (DimOf(list, 0) != 1) return list;
    return s.Call("Expand", {list, s.List({s.SizeOf(s[0], 3)})});
  };
  Value* y =
      s.Call("InstanceNormalization",
             {s.ChannelsFirst(s[0]), per_channel(s[1]), per_channel(s[2])},
             {{"epsilon", s.Float("epsilon")}});
  s.Return(s.ChannelsLast(s.Activated(y)));
}

void RmsNorm(Converter& s) {
  Value* x = s[0];
  const float epsilon = s.Float("epsilon");
  RequireWellFormed(RankOf(s[1]) == 1);
  if (s.opset() >= kFirstOpsetWithRmsNorm)
    return s.Return(
        s.Call("RMSNormalization", {x, s[1]}, {{"epsilon", epsilon}}));
  Value* power = s.Reduce("ReduceMean", s.Call("Mul", {x, x}), {-1});
  Value* root = s.Call("Sqrt", {s.Call("Add", {power, s.Like(x, epsilon)})});
  s.Return(s.Call("Mul", {s.Call("Div", {x, root}), s[1]}));
}

// By the contract in docs/fusions.md. Both formats order the gates z, r, n.
void Gru(Converter& s) {
  s.Ignore("time_major");
  Value* x = s[0];
  RequireWellFormed(RankOf(x) == 3 && RankOf(s[1]) == 2 && RankOf(s[3]) == 2);
  Require(!DimOf(x, 1).is_static() || DimOf(x, 1) == 1,
          "has a batch other than 1, which ONE's kernels compute wrongly");
  const int64_t hidden = StatedSize(s[3], 1, "hidden size");
  const Size rows = Size(3) * hidden;
  const auto bias = [&](size_t index) {
    Value* given = s.node().input(index);
    return given ? s.Reshape(given, {1, rows})
                 : s.Call("Expand", {s.Like(x, 0), s.List({1, rows})});
  };
  Value* biases = s.node().input(2) || s.node().input(4)
                      ? s.Concat({bias(2), bias(4)}, 1)
                      : nullptr;
  s.Return(s.Emit({Op("GRU"),
                   {x, s.Unsqueeze(s[1], {0}), s.Unsqueeze(s[3], {0}), biases,
                    nullptr, s.Reshape(s[5], {1, 1, hidden})},
                   {{"hidden_size", hidden}, {"linear_before_reset", 1}},
                   2})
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
