// Normalisations by channel. Layer, RMS and group normalisation run through the
// bodies that ONNX defines for them.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"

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
            channels, " channels, found ", tensor.type().ToString());
    return Input<double>(tensor);
  }

  int64_t channels;
  int64_t size;
};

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
  Standardize(args, [](auto plane, int64_t) {
    const double mean =
        std::accumulate(plane.begin(), plane.end(), 0.0) / plane.size();
    double squares = 0;
    for (const double x : plane) squares += (x - mean) * (x - mean);
    return std::pair(mean, squares / plane.size());
  });
}

void LocalResponseNormalization(Args& args) {
  const Planes planes(args[0]);
  const int64_t size = args.Int("size");
  Require(size > 0, "its size is not positive");
  const double alpha = args.Float("alpha", 1e-4F);
  const double beta = args.Float("beta", 0.75F);
  const double bias = args.Float("bias", 1);
  if (!IsFloat(args[0].element_type()))
    Unsupported("type ", ToString(args[0].element_type()));
  const Input<double> x(args[0]);
  const Output<double> y(args[0].dims());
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
  Register(table, "InstanceNormalization", InstanceNormalization);
  Register(table, "LRN", LocalResponseNormalization);
}

}  // namespace graphir::cpu
