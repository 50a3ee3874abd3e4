#include "kernels/cuda/check/reference.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace graphir::cuda::check::reference {
namespace {

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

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
    case BinaryOp::kSub:
      break;
  }
  return a - b;
}

double At(const Numbers& optional, int64_t index) {
  return optional.empty() ? 0 : optional[index];
}

double Dot(const double* a, const double* b, int64_t size) {
  return std::inner_product(a, a + size, b, 0.0);
}

// Moves the state `h` of one sequence on by the input `x`.
void GruStep(const GruArgs& args, const GruTensors& tensors, int64_t side,
             const double* x, double* h) {
  const int64_t size = args.hidden;
  const auto input = [&](int64_t unit) {
    return Dot(&tensors.w[(side * 3 * size + unit) * args.features], x,
               args.features) +
           At(tensors.bias, side * 6 * size + unit);
  };
  const auto feedback = [&](int64_t unit, const Numbers& state) {
    return Dot(&tensors.r[(side * 3 * size + unit) * size], state.data(),
               size) +
           At(tensors.bias, (side * 6 + 3) * size + unit);
  };
  const auto clipped = [&](double total) {
    return std::clamp<double>(total, -args.clip, args.clip);
  };
  const Numbers before(h, h + size);
  const auto gate = [&](int64_t unit) {
    return Sigmoid(clipped(input(unit) + feedback(unit, before)));
  };
  Numbers reset(size);
  for (int64_t i = 0; i < size; ++i) reset[i] = gate(size + i) * before[i];
  for (int64_t i = 0; i < size; ++i) {
    const int64_t unit = 2 * size + i;
    const double recalled = args.linear_before_reset
                                ? gate(size + i) * feedback(unit, before)
                                : feedback(unit, reset);
    h[i] = std::lerp(std::tanh(clipped(input(unit) + recalled)), before[i],
                     gate(i));
  }
}

}  // namespace

double Unary(UnaryOp op, double x) {
  switch (op) {
    case UnaryOp::kAbs:
      return std::abs(x);
    case UnaryOp::kErf:
      return std::erf(x);
    case UnaryOp::kExp:
      return std::exp(x);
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

void Gru(const GruArgs& args, GruTensors& tensors) {
  const int64_t rows = args.directions() * args.batch;
  tensors.state.resize(rows * args.hidden);
  tensors.y.assign(args.steps * rows * args.hidden, 0);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t side = row / args.batch;
    const int64_t sequence = row % args.batch;
    const int64_t length =
        tensors.lengths.empty() ? args.steps : tensors.lengths[sequence];
    const bool backward = side == 1 || args.direction == Direction::kReverse;
    double* h = &tensors.state[row * args.hidden];
    if (length == 0) std::fill_n(h, args.hidden, 0);
    for (int64_t step = 0; step < length; ++step) {
      const int64_t time = backward ? length - 1 - step : step;
      GruStep(args, tensors, side,
              &tensors.x[(time * args.batch + sequence) * args.features], h);
      std::copy_n(h, args.hidden,
                  &tensors.y[(time * rows + row) * args.hidden]);
    }
  }
}

}  // namespace graphir::cuda::check::reference
