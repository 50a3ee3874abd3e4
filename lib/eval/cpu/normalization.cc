// Normalisations by channel, by group and by layer.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/standard.h"
#include "lib/eval/meter.h"

namespace graphir::cpu {
namespace {

// A tensor of [batch, channel, ...], as planes of one channel each.
struct Planes {
  explicit Planes(const Tensor& x)
      : channels(x.rank() > 1 ? x.dims()[1] : 1), size(Product(x.dims(), 2)) {
    Require(x.rank() > 0, "its input is a scalar");
  }

  Input<double> PerChannel(const Tensor& tensor) const {
    Require(tensor.dims() == Ints{channels}, "expected one number for each of ",
            channels, " channels, found ", tensor.type());
    return Input<double>(tensor);
  }

  int64_t channels;
  int64_t size;
};

// The mean and the variance.
template <typename T>
std::pair<double, double> MomentsOf(std::span<const T> values) {
  const double mean =
      std::reduce(values.begin(), values.end(), 0.0, std::plus<double>()) /
      values.size();
  const double squares =
      std::transform_reduce(values.begin(), values.end(), 0.0, std::plus<>(),
                            [&](double x) { return (x - mean) * (x - mean); });
  return {mean, squares / values.size()};
}

// `moments(plane, channel)` gives a plane's mean and variance.
void Standardize(Args& args, auto moments) {
  const Planes planes(args[0]);
  const Input<double> scale = planes.PerChannel(args[1]);
  const Input<double> bias = planes.PerChannel(args[2]);
  const float epsilon = args.Float("epsilon", 1e-5F);
  WithFloat(args[0], [&]<typename T>(T) {
    const Input<T> x(args[0]);
    const Output<T> y(args[0].dims());
    for (int64_t at = 0; at < y.size(); at += planes.size) {
      const int64_t c = at / planes.size % planes.channels;
      const auto [mean, variance] =
          moments(std::span(x.data() + at, planes.size), c);
      const double factor = scale[c] / std::sqrt(variance + epsilon);
      for (int64_t i = at; i < at + planes.size; ++i)
        y[i] = (x[i] - mean) * factor + bias[c];
    }
    args.Return(y.Finish(args[0].element_type()));
  });
}

void BatchNormalization(Args& args) {
  if (args.Flag("training_mode") || args.num_outputs() > 1)
    Unsupported("training");
  if (!args.Flag("spatial", true)) Unsupported("spatial=0");
  args.Float("momentum", 0);
  const Planes planes(args[0]);
  const Input<double> mean = planes.PerChannel(args[3]);
  const Input<double> variance = planes.PerChannel(args[4]);
  Standardize(args,
              [&](auto, int64_t c) { return std::pair(mean[c], variance[c]); });
}

void InstanceNormalization(Args& args) {
  Standardize(args, [](auto plane, int64_t) { return MomentsOf(plane); });
}

// Runtimes run ONNX's function for it, and so take the variance as
// E[x²] - mean², in the type `stash_type`. This cancels where they do.
void GroupNormalization(Args& args) {
  constexpr int64_t kByChannelOpset = 21;
  const Tensor& x = args[0];
  RequireFloat(x);
  const int64_t groups = args.Int("num_groups");
  Require(x.rank() > 1 && groups > 0 && x.dims()[1] % groups == 0,
          "its groups do not divide its channels");
  const bool is_by_channel =
      args.context().node().graph().opset() >= kByChannelOpset;
  const ElementType stash = is_by_channel
                                ? args.context().ResultType(args.TypeAttribute(
                                      "stash_type", ElementType::kF32))
                                : x.element_type();
  if (!IsFloat(stash)) Unsupported("stash_type ", ToString(stash));
  const auto as_rows = [&](const Tensor& tensor, int64_t count) {
    return Reshaped(tensor, {x.dims()[0], count,
                             count > 0 ? Product(x.dims(), 1) / count : 0});
  };
  const auto mean_of = [](const Tensor& rows) {
    return Convert(Standard("ReduceMean", {rows, Tensor::Int64s({2})}),
                   rows.element_type());
  };
  const Tensor rows = Convert(as_rows(x, groups), stash);
  const Tensor mean = mean_of(rows);
  const Tensor variance = Standard(
      "Sub",
      {mean_of(Standard("Mul", {rows, rows})), Standard("Mul", {mean, mean})});
  const Tensor root = Standard(
      "Sqrt",
      {Standard("Add", {variance,
                        Tensor::Scalar(stash, args.Float("epsilon", 1e-5F))})});
  const Tensor normal = Convert(
      Standard("Div", {Standard("Sub", {rows, mean}), root}), x.element_type());
  const int64_t count = is_by_channel ? x.dims()[1] : groups;
  const Tensor scaled =
      Standard("Mul", {as_rows(normal, count), Reshaped(args[1], {count, 1})});
  args.Return(Reshaped(Standard("Add", {scaled, Reshaped(args[2], {count, 1})}),
                       x.dims()));
}

// RMSNormalization takes the mean to be zero, and has no bias and one output.
void NormalizeLayer(Args& args, bool centers) {
  const Ints& dims = args[0].dims();
  const size_t axis = Axis(args.Int("axis", -1), dims.size());
  const float epsilon = args.Float("epsilon", 1e-5F);
  const ElementType stash = args.TypeAttribute("stash_type", ElementType::kF32);
  if (!IsFloat(stash)) Unsupported("stash_type ", ToString(stash));
  const int64_t width = Product(dims, axis);
  Ints row_dims = dims;
  std::fill(row_dims.begin() + axis, row_dims.end(), 1);
  // Scale and bias are mostly the same for each row, and then not repeated.
  const auto spread = [&](const Tensor& tensor) {
    if (centers) RequireSameType(args[0], tensor);
    const Ints row(dims.begin() + axis, dims.end());
    return Broadcast(tensor, tensor.rank() <= row.size() ? row : dims);
  };
  const Tensor* addend = centers ? args.Optional(2) : nullptr;
  WithFloat(args[0], [&]<typename T>(T) {
    const Input<T> x(args[0]);
    const Input<T> scale(spread(args[1]));
    const Input<T> bias(
        spread(addend ? *addend : Tensor::Scalar(args[0].element_type(), 0)));
    const Output<T> y(dims);
    const Output<double> means(row_dims);
    const Output<double> factors(row_dims);
    for (int64_t row = 0; row < means.size(); ++row) {
      const int64_t at = row * width;
      auto [mean, variance] = MomentsOf(std::span(x.data() + at, width));
      // Around zero, the variance is the mean square.
      if (!centers) variance += std::pow(std::exchange(mean, 0), 2);
      const double factor = 1 / std::sqrt(variance + epsilon);
      const T* scales = scale.data() + (scale.size() > width ? at : 0);
      const T* biases = bias.data() + (bias.size() > width ? at : 0);
      for (int64_t i = 0; i < width; ++i)
        y[at + i] = (x[at + i] - mean) * factor * scales[i] + biases[i];
      means[row] = mean;
      factors[row] = factor;
    }
    args.Return(y.Finish(args[1].element_type()));
    if (!centers) return;
    args.Return(means.Finish(stash), 1);
    args.Return(factors.Finish(stash), 2);
  });
}

void LocalResponseNormalization(Args& args) {
  const Planes planes(args[0]);
  const int64_t size = args.Int("size");
  Require(size > 0, "its size is not positive");
  const double alpha = args.Float("alpha", 1e-4F);
  const double beta = args.Float("beta", 0.75F);
  const double bias = args.Float("bias", 1);
  RequireFloat(args[0]);
  const Input<double> x(args[0]);
  const Output<double> y(args[0].dims());
  Spend(static_cast<double>(y.size()) * std::min(size, planes.channels));
  for (int64_t i = 0; i < y.size(); ++i) {
    const int64_t c = i / planes.size % planes.channels;
    double squares = 0;
    for (int64_t step = -std::min(c, (size - 1) / 2);
         step <= std::min(planes.channels - 1 - c, size / 2); ++step) {
      squares += std::pow(x[i + step * planes.size], 2);
    }
    y[i] = x[i] / std::pow(bias + alpha / size * squares, beta);
  }
  args.Return(y.Finish(args[0].element_type()));
}

}  // namespace

void AddNormalizationKernels(KernelTable& table) {
  Register(table, "BatchNormalization", BatchNormalization);
  Register(table, "GroupNormalization", GroupNormalization);
  Register(table, "InstanceNormalization", InstanceNormalization);
  Register(table, "LayerNormalization",
           [](Args& args) { NormalizeLayer(args, true); });
  Register(table, "RMSNormalization",
           [](Args& args) { NormalizeLayer(args, false); });
  Register(table, "LRN", LocalResponseNormalization);
}

}  // namespace graphir::cpu
