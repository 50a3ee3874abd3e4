// I-ViT's operators on the CPU, forward and backward.
//
//   if (ShiftFault(width, scale, bits).empty())
//     Forward(ShiftMax(scale, bits), {rows, width}, x, y);
//
// T is float or double. Reals are computed in double and rounded to T once.
// Tensors are dense and do not overlap. A row of x that holds a NaN gives a row
// of NaN, except in GeluBackward, which is elementwise.

#ifndef GRAPHIR_LIB_IVIT_REFERENCE_H_
#define GRAPHIR_LIB_IVIT_REFERENCE_H_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <vector>

#include "lib/ivit/arithmetic.h"

namespace graphir::ivit {

struct Rows {
  int64_t size() const { return count * width; }

  int64_t count;
  int64_t width;
};

namespace internal {

using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// Calls `compute(at, integers, result)` for each row of x without a NaN, and
// stores the results in `out`. Returns whether that was every row.
template <typename Op, typename T, typename Compute>
bool MapRows(const Op& op, Rows rows, const T* x, T* out, Compute compute) {
  if (rows.size() == 0) return true;
  Integers integers(rows.width);
  Reals result(rows.width);
  bool all_numbers = true;
  for (int64_t at = 0; at < rows.size(); at += rows.width) {
    const T* row = x + at;
    if (std::any_of(row, row + rows.width, [](T v) { return std::isnan(v); })) {
      std::fill(result.begin(), result.end(), kNan);
      all_numbers = false;
    } else {
      for (int64_t i = 0; i < rows.width; ++i) integers[i] = op.Integer(row[i]);
      compute(at, integers, result);
    }
    std::copy(result.begin(), result.end(), out + at);
  }
  return all_numbers;
}

inline int64_t FirstMaximum(const Integers& row) {
  return std::max_element(row.begin(), row.end()) - row.begin();
}

template <typename T>
T Sum(const std::vector<T>& row) {
  return std::accumulate(row.begin(), row.end(), T{0});
}

// Subtracts the mean, and returns the sum of the squares of what is left.
inline int64_t Center(const ILayerNorm& op, Integers& row) {
  const int64_t mean = op.Mean(Sum(row));
  int64_t squares = 0;
  for (int64_t& c : row) {
    c -= mean;
    squares += c * c;
  }
  return squares;
}

template <typename T>
Reals Biases(const ILayerNorm& op, const T* gamma, const T* beta) {
  Reals biases(op.width);
  for (int64_t i = 0; i < op.width; ++i) biases[i] = op.Bias(gamma[i], beta[i]);
  return biases;
}

}  // namespace internal

template <typename T>
void Forward(const ShiftMax& op, Rows rows, const T* x, T* y) {
  internal::MapRows(op, rows, x, y, [&](int64_t, auto& row, auto& result) {
    const int64_t max = row[internal::FirstMaximum(row)];
    for (int64_t& element : row) element = op.exp(element - max);
    const int64_t factor = Reciprocal(internal::Sum(row));
    for (int64_t i = 0; i < rows.width; ++i)
      result[i] = op.Output(row[i], factor);
  });
}

template <typename T>
void Forward(const ShiftGelu& op, Rows rows, const T* x, T* y) {
  internal::MapRows(op, rows, x, y, [&](int64_t, auto& row, auto& result) {
    const int64_t max = row[internal::FirstMaximum(row)];
    const int64_t z = op.exp(-max);
    for (int64_t i = 0; i < rows.width; ++i)
      result[i] = op.Output(row[i], max, z);
  });
}

template <typename T>
void Forward(const ILayerNorm& op, Rows rows, const T* x, const T* gamma,
             const T* beta, T* y) {
  const internal::Reals biases = internal::Biases(op, gamma, beta);
  internal::MapRows(op, rows, x, y, [&](int64_t, auto& row, auto& result) {
    const int64_t factor =
        Reciprocal(ILayerNorm::Root(internal::Center(op, row)));
    for (int64_t i = 0; i < rows.width; ++i) {
      result[i] =
          ILayerNorm::Steps(row[i], factor, biases[i]) * op.OutScale(gamma[i]);
    }
  });
}

// The straight-through gradients.

template <typename T>
void Backward(const ShiftMax& op, Rows rows, const T* dy, const T* x, T* dx) {
  internal::Integers e;
  internal::MapRows(op, rows, x, dx, [&](int64_t at, auto& row, auto& result) {
    const int64_t top = internal::FirstMaximum(row);
    e.resize(rows.width);
    double weighted = 0;
    for (int64_t i = 0; i < rows.width; ++i) {
      e[i] = op.exp(row[i] - row[top]);
      weighted += dy[at + i] * static_cast<double>(e[i]);
    }
    const int64_t sum = internal::Sum(e);
    const int64_t factor = Reciprocal(sum);
    const double through_sum = ReciprocalSlope(sum) * weighted;
    for (int64_t i = 0; i < rows.width; ++i) {
      result[i] =
          op.Backward(row[i] - row[top], e[i], dy[at + i], factor, through_sum);
    }
    result[top] -= internal::Sum(result);
  });
}

template <typename T>
void Backward(const ShiftGelu& op, Rows rows, const T* dy, const T* x, T* dx) {
  internal::MapRows(op, rows, x, dx, [&](int64_t at, auto& row, auto& result) {
    const int64_t top = internal::FirstMaximum(row);
    const int64_t z = op.exp(-row[top]);
    double to_max = 0;
    for (int64_t i = 0; i < rows.width; ++i) {
      const ShiftGelu::Gradients part =
          op.Backward(row[i], row[top], z, dy[at + i]);
      result[i] = part.dx;
      to_max += part.to_max;
    }
    result[top] += to_max;
  });
}

// The integer bias counts as a constant, so dbeta is zero.
template <typename T>
void Backward(const ILayerNorm& op, Rows rows, const T* dy, const T* x,
              const T* gamma, const T* beta, T* dx, T* dgamma, T* dbeta) {
  const internal::Reals biases = internal::Biases(op, gamma, beta);
  internal::Reals totals(rows.width);
  const auto compute = [&](int64_t at, auto& row, auto& result) {
    const int64_t squares = internal::Center(op, row);
    const int64_t factor = Reciprocal(ILayerNorm::Root(squares));
    const auto v = [&](int64_t i) {
      return dy[at + i] * op.OutScale(gamma[i]);
    };
    double weighted = 0;
    for (int64_t i = 0; i < rows.width; ++i) {
      weighted += v(i) * static_cast<double>(row[i]);
      totals[i] += dy[at + i] * ILayerNorm::Steps(row[i], factor, biases[i]);
    }
    const double through_squares = ILayerNorm::FactorSlope(squares) * weighted;
    for (int64_t i = 0; i < rows.width; ++i)
      result[i] = op.Backward(row[i], v(i), factor, through_squares);
    const double mean = internal::Sum(result) / rows.width;
    for (double& element : result) element -= mean;
  };
  const bool all_numbers = internal::MapRows(op, rows, x, dx, compute);
  for (int64_t i = 0; i < rows.width; ++i) {
    dgamma[i] = all_numbers ? totals[i] * op.step : internal::kNan;
    dbeta[i] = 0;
  }
}

// The gradients of the exact operators, at x as it is, not rounded.

template <typename T>
void SoftmaxBackward(Rows rows, const T* dy, const T* x, T* dx) {
  internal::Reals e(rows.count > 0 ? rows.width : 0);
  for (int64_t at = 0; at < rows.size(); at += rows.width) {
    const double max = *std::max_element(x + at, x + at + rows.width);
    double weighted = 0;
    for (int64_t i = 0; i < rows.width; ++i) {
      e[i] = std::exp(x[at + i] - max);
      weighted += dy[at + i] * e[i];
    }
    const double sum = internal::Sum(e);
    for (int64_t i = 0; i < rows.width; ++i)
      dx[at + i] = e[i] / sum * (dy[at + i] - weighted / sum);
  }
}

template <typename T>
void GeluBackward(Rows rows, const T* dy, const T* x, T* dx) {
  for (int64_t i = 0; i < rows.size(); ++i) dx[i] = dy[i] * GeluSlope(x[i]);
}

// With no epsilon, as in ILayerNorm. A constant row has no derivative by x, and
// counts as normalised to zero with a dx of zero.
template <typename T>
void LayerNormBackward(Rows rows, const T* dy, const T* x, const T* gamma,
                       T* dx, T* dgamma, T* dbeta) {
  const int64_t width = rows.width;
  internal::Reals normal(width);
  internal::Reals gamma_totals(width);
  internal::Reals beta_totals(width);
  for (int64_t at = 0; at < rows.size(); at += width) {
    // Measured from its first element, a constant row is exactly zero.
    for (int64_t i = 0; i < width; ++i)
      normal[i] = static_cast<double>(x[at + i]) - x[at];
    const double mean = internal::Sum(normal) / width;
    double squares = 0;
    for (double& c : normal) {
      c -= mean;
      squares += c * c;
    }
    const double factor = squares == 0 ? 0 : std::sqrt(width / squares);
    const auto v = [&](int64_t i) {
      return static_cast<double>(dy[at + i]) * gamma[i];
    };
    double sum = 0;
    double weighted = 0;
    for (int64_t i = 0; i < width; ++i) {
      normal[i] *= factor;
      sum += v(i);
      weighted += v(i) * normal[i];
      gamma_totals[i] += dy[at + i] * normal[i];
      beta_totals[i] += dy[at + i];
    }
    for (int64_t i = 0; i < width; ++i)
      dx[at + i] = factor * (v(i) - (sum + normal[i] * weighted) / width);
  }
  std::copy(gamma_totals.begin(), gamma_totals.end(), dgamma);
  std::copy(beta_totals.begin(), beta_totals.end(), dbeta);
}

}  // namespace graphir::ivit

#endif  // GRAPHIR_LIB_IVIT_REFERENCE_H_
