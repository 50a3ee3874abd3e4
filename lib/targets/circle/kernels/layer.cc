// Dense layers, normalisations and GRU.

#include <utility>

#include "lib/targets/circle/kernels/kernels.h"

namespace graphir::cpu::circle {
namespace {

// The input is cut into rows as long as those of the weights, whatever its own
// shape.
void FullyConnected(Args& args) {
  const Tensor& x = args[0];
  const Tensor& weights = args[1];
  RequireRank(weights, 2);
  const int64_t depth = weights.dims()[1];
  Require(depth > 0, "its weights are empty");
  const Tensor rows = Reshaped(x, {x.num_elements() / depth, depth});
  Tensor y =
      Biased(args, 2, Standard("Gemm", {rows, weights}, {{"transB", 1}}));
  if (args.Flag("keep_num_dims")) {
    Ints dims = x.dims();
    Require(!dims.empty() && dims.back() == depth,
            "the last axis of its input is not of size ", depth);
    dims.back() = weights.dims()[0];
    y = Reshaped(y, std::move(dims));
  }
  args.Return(Activated(args, y));
}

Tensor Matrices(const Tensor& x, bool transposed) {
  Require(x.rank() >= 2, "expected matrices, found ", x.type());
  if (!transposed) return x;
  Ints order = Iota(x.rank());
  std::swap(order[x.rank() - 2], order.back());
  return Transposed(x, order);
}

void BatchMatMul(Args& args) {
  args.Return(
      Standard("MatMul", {Matrices(args[0], args.Flag("adjoint_lhs")),
                          Matrices(args[1], args.Flag("adjoint_rhs"))}));
}

void Softmax(Args& args) {
  const Tensor beta = ScalarLike(args[0], args.Float("beta", 0));
  args.Return(Standard("Softmax", {Standard("Mul", {args[0], beta})}));
}

void L2Normalization(Args& args) {
  constexpr double kLeastNorm = 1e-6;  // TFLite's.
  RequireNoActivation(args);
  const Tensor& x = args[0];
  const Tensor norm = Standard("ReduceL2", {x, Tensor::Int64s({-1})});
  args.Return(
      Standard("Div", {x, Standard("Max", {norm, ScalarLike(x, kLeastNorm)})}));
}

// Unlike ONNX's, its alpha scales the sum, not the mean.
void LocalResponseNormalization(Args& args) {
  const int64_t radius = args.Int("radius", 0);
  Require(radius >= 0 && radius <= INT32_MAX, "its radius is ", radius);
  const int64_t size = 2 * radius + 1;
  const Tensor y =
      Standard("LRN", {ChannelsFirst(args[0])},
               {{"size", size},
                {"alpha", args.Float("alpha", 0) * static_cast<double>(size)},
                {"beta", args.Float("beta", 0)},
                {"bias", args.Float("bias", 0)}});
  args.Return(ChannelsLast(y));
}

// `x` over the root of its mean square along `axes`, times input 1.
Tensor Normalized(const Args& args, const Tensor& x, const Ints& axes) {
  const Tensor square =
      Standard("ReduceMean", {Standard("Mul", {x, x}), Tensor::Int64s(axes)});
  const Tensor padded =
      Standard("Add", {square, ScalarLike(x, args.Float("epsilon", 0))});
  RequireRank(args[1], 1);
  return Standard("Mul",
                  {Standard("Div", {x, Standard("Sqrt", {padded})}), args[1]});
}

void InstanceNorm(Args& args) {
  const Tensor& x = args[0];
  if (x.rank() != 4) Unsupported("rank ", x.rank());
  const Ints axes = {1, 2};
  const Tensor centred =
      Standard("Sub", {x, Standard("ReduceMean", {x, Tensor::Int64s(axes)})});
  RequireRank(args[2], 1);
  args.Return(Activated(
      args, Standard("Add", {Normalized(args, centred, axes), args[2]})));
}

// As ONE's kernels compute it. They ignore the options, so where those would
// change the result, what the model means is not known.
void Gru(Args& args) {
  RequireNoActivation(args);
  if (args.Flag("return_sequences")) Unsupported("return_sequences");
  args.Flag("time_major");
  const Tensor& x = args[0];
  const Tensor& state = args[5];
  RequireRank(x, 3);
  RequireRank(state, 2);
  if (x.dims()[1] != 1) Unsupported("a batch of ", x.dims()[1]);
  const int64_t hidden = state.dims()[1];
  const auto weights = [&](size_t index, int64_t columns) {
    Require(args[index].dims() == Ints{3 * hidden, columns}, "input ", index,
            " is ", args[index].type(), ", not [", 3 * hidden, ", ", columns,
            "]");
    return Reshaped(args[index], {1, 3 * hidden, columns});
  };
  const auto bias = [&](size_t index) {
    const Ints dims = {1, 3 * hidden};
    return args.Optional(index) ? Reshaped(args[index], dims)
                                : Broadcast(ScalarLike(x, 0), dims);
  };
  const std::vector<Datum> inputs = {x,
                                     weights(1, x.dims()[2]),
                                     weights(3, hidden),
                                     Concatenated({bias(2), bias(4)}, 1),
                                     {},
                                     Reshaped(state, {1, 1, hidden})};
  args.Return(Standard("GRU", inputs,
                       {{"hidden_size", hidden}, {"linear_before_reset", 1}}, 2)
                  .back());
}

}  // namespace

void AddLayerKernels(KernelTable& table) {
  Define(table, "BATCH_MATMUL", BatchMatMul);
  Define(table, "FULLY_CONNECTED", FullyConnected);
  Define(table, "GRU", Gru);
  Define(table, "INSTANCE_NORM", InstanceNorm);
  Define(table, "L2_NORMALIZATION", L2Normalization);
  Define(table, "LOCAL_RESPONSE_NORMALIZATION", LocalResponseNormalization);
  Define(table, "LOG_SOFTMAX",
         [](Args& args) { args.Return(Standard("LogSoftmax", {args[0]})); });
  Define(table, "RMS_NORM",
         [](Args& args) { args.Return(Normalized(args, args[0], {-1})); });
  Define(table, "SOFTMAX", Softmax);
}

}  // namespace graphir::cpu::circle
