#include "kernels/cuda/check/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace graphir::cuda::check::reference {
namespace {

double Apply(BinaryOp op, double a, double b) {
  const bool has_nan = std::isnan(a) || std::isnan(b);
  switch (op) {
    case BinaryOp::kAdd:
      return a + b;
    case BinaryOp::kDiv:
      return a / b;
    case BinaryOp::kMax:
      return has_nan ? NAN : std::max(a, b);
    case BinaryOp::kMin:
      return has_nan ? NAN : std::min(a, b);
    case BinaryOp::kMul:
      return a * b;
    case BinaryOp::kPow:
      return std::pow(a, b);
    case BinaryOp::kPRelu:
      return a > 0 ? a : a * b;
    case BinaryOp::kSub:
      break;
  }
  return a - b;
}

}  // namespace

double Dot(const double* a, const double* b, int64_t size) {
  return std::inner_product(a, a + size, b, 0.0);
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

double Unary(UnaryFunction function, double x) {
  const double alpha = function.alpha;
  const double beta = function.beta;
  switch (function.op) {
    case UnaryOp::kAbs:
      return std::abs(x);
    case UnaryOp::kClip:
      return std::min(std::max(x, alpha), beta);
    case UnaryOp::kErf:
      return std::erf(x);
    case UnaryOp::kExp:
      return std::exp(x);
    case UnaryOp::kHardSigmoid:
      return std::clamp(alpha * x + beta, 0.0, 1.0);
    case UnaryOp::kHardSwish:
      return x * std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case UnaryOp::kLeakyRelu:
      return x < 0 ? alpha * x : x;
    case UnaryOp::kLog:
      return std::log(x);
    case UnaryOp::kNeg:
      return -x;
    case UnaryOp::kReciprocal:
      return 1 / x;
    case UnaryOp::kRelu:
      return x < 0 ? 0 : x;
    case UnaryOp::kSigmoid:
      return Sigmoid(x);
    case UnaryOp::kSqrt:
      return std::sqrt(x);
    case UnaryOp::kTanh:
      break;
  }
  return std::tanh(x);
}

double Gelu(GeluForm form, double alpha, double x) {
  if (form == GeluForm::kSigmoid) return x * Sigmoid(alpha * x);
  if (form == GeluForm::kErf)
    return x * std::erfc(-x / std::numbers::sqrt2) / 2;
  const double inner =
      std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
  // Far to the left, even float64 has no digits of 1 + tanh.
  return inner < -5 ? x * Sigmoid(2 * inner) : x * (1 + std::tanh(inner)) / 2;
}

Numbers Binary(const BinaryArgs& args, const Numbers& a, const Numbers& b) {
  Numbers y;
  const auto walk = [&](const auto& self, size_t axis, int64_t i,
                        int64_t j) -> void {
    if (axis == args.a_dims.size())
      return y.push_back(Apply(args.op, a[i], b[j]));
    const int64_t a_dim = args.a_dims[axis];
    const int64_t b_dim = args.b_dims[axis];
    for (int64_t k = 0; k < std::max(a_dim, b_dim); ++k)
      self(self, axis + 1, i * a_dim + k % a_dim, j * b_dim + k % b_dim);
  };
  walk(walk, 0, 0, 0);
  return y;
}

Normalized Normalize(bool centers, double epsilon, const Numbers& x,
                     const Numbers& gamma, const Numbers& beta) {
  const int64_t width = std::ssize(gamma);
  Normalized result;
  for (auto row = x.begin(); row != x.end(); row += width) {
    const double mean =
        centers ? std::accumulate(row, row + width, 0.0) / width : 0;
    double squares = 0;
    for (int64_t i = 0; i < width; ++i)
      squares += (row[i] - mean) * (row[i] - mean);
    const double factor = 1 / std::sqrt(squares / width + epsilon);
    for (int64_t i = 0; i < width; ++i)
      result.y.push_back((row[i] - mean) * factor * gamma[i] + At(beta, i));
    result.means.push_back(mean);
    result.inverse_deviations.push_back(factor);
  }
  return result;
}

Numbers Softmax(Rows rows, const Numbers& x) {
  const Numbers most = Reduce(ReduceOp::kMax, rows, x);
  Numbers y(x.size());
  for (int64_t i = 0; i < rows.size(); ++i)
    y[i] = std::exp(x[i] - most[i / rows.width]);
  const Numbers sums = Reduce(ReduceOp::kSum, rows, y);
  for (int64_t i = 0; i < rows.size(); ++i) y[i] /= sums[i / rows.width];
  return y;
}

Numbers Reduce(ReduceOp op, Rows rows, const Numbers& x) {
  const BinaryOp step = op == ReduceOp::kMax ? BinaryOp::kMax : BinaryOp::kAdd;
  Numbers y;
  for (auto row = x.begin(); row != x.end(); row += rows.width) {
    const double total =
        std::accumulate(row + 1, row + rows.width, *row,
                        [&](double a, double b) { return Apply(step, a, b); });
    y.push_back(op == ReduceOp::kMean ? total / rows.width : total);
  }
  return y;
}

Numbers MatMul(const MatMulArgs& args, const Numbers& a, const Numbers& b,
               Numbers c) {
  for (int64_t at = 0; at < std::ssize(c); ++at) {
    const int64_t matrix = at / args.n / args.m;
    const int64_t i = at / args.n % args.m;
    const int64_t j = at % args.n;
    double sum = 0;
    for (int64_t p = 0; p < args.k; ++p) {
      sum += a[matrix * args.a.stride +
               (args.a.transposed ? p * args.m + i : i * args.k + p)] *
             b[matrix * args.b.stride +
               (args.b.transposed ? j * args.k + p : p * args.n + j)];
    }
    c[at] = args.alpha * sum + (args.beta == 0 ? 0 : args.beta * c[at]);
  }
  return c;
}

Numbers Conv(const ConvArgs& args, const Numbers& x, const Numbers& w,
             const Numbers& bias) {
  // For one place of the result. `element` and `weight` count whole slices of
  // the axes from `axis` on.
  const auto sum = [&](const auto& self, const Dims& place, int axis,
                       int64_t element, int64_t weight) -> double {
    if (axis == kConvAxes) return x[element] * w[weight];
    const ConvAxis& along = args.axes[axis];
    double total = 0;
    for (int64_t tap = 0; tap < along.taps; ++tap) {
      const int64_t at =
          place[axis] * along.stride + tap * along.dilation - along.pad_before;
      if (at < 0 || at >= along.image) continue;
      total += self(self, place, axis + 1, element * along.image + at,
                    weight * along.taps + tap);
    }
    return total;
  };
  const auto& [a, b, c] = args.axes;
  const int64_t places = a.places * b.places * c.places;
  Numbers y(args.batch * args.groups * args.filters * places);
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    const Dims place = {i / c.places / b.places % a.places,
                        i / c.places % b.places, i % c.places};
    const int64_t filter = i / places % (args.groups * args.filters);
    y[i] = At(bias, filter);
    for (int64_t channel = 0; channel < args.channels; ++channel)
      y[i] += sum(sum, place, 0,
                  i / places / args.filters * args.channels + channel,
                  filter * args.channels + channel);
    if (args.relu) y[i] = std::max(y[i], 0.0);
  }
  return y;
}

}  // namespace graphir::cuda::check::reference
