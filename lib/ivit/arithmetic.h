// The arithmetic of I-ViT's operators (Li and Gu, ICCV 2023), one element or
// one row's totals at a time. The CPU and CUDA kernels share it and supply the
// loops and reductions; reference.h shows how the pieces fit.
//
// With arguments that validation.h accepts, no value of x overflows anything.
// This folder needs only the standard library, so that kernels/cuda builds
// alone.

#ifndef GRAPHIR_LIB_IVIT_ARITHMETIC_H_
#define GRAPHIR_LIB_IVIT_ARITHMETIC_H_

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define GRAPHIR_HOST_DEVICE __host__ __device__
#else
#define GRAPHIR_HOST_DEVICE
#endif

namespace graphir::ivit {

inline constexpr int kDefaultBits = 8;
inline constexpr int kMinBits = 2;
inline constexpr int kMaxBits = 16;

// The limits within which 64 bits hold every product and every row's sum.
inline constexpr int64_t kMaxWidth = int64_t{1} << 24;
inline constexpr double kMinShiftScale = 0x1p-23;
inline constexpr int64_t kMaxShiftInput = (int64_t{1} << 31) - 1;
inline constexpr int64_t kMaxNormInput = (int64_t{1} << 19) - 1;

// M: integers are divided by multiplying them with ⌊M / divisor⌋.
inline constexpr int64_t kDividend = (int64_t{1} << 31) - 1;

enum class Gradient { kStraightThrough, kExact };

// x / scale to the nearest integer, ties to even, saturating at ±limit. A NaN
// gives -limit; the kernel must turn its whole row to NaN.
GRAPHIR_HOST_DEVICE inline int64_t Quantize(double x, double scale,
                                            int64_t limit) {
  const double steps = ::rint(x / scale);
  const auto bound = static_cast<double>(limit);
  if (steps >= bound) return limit;
  return steps > -bound ? static_cast<int64_t>(steps) : -limit;
}

// `divisor` is positive.
GRAPHIR_HOST_DEVICE inline int64_t FloorDivide(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

// ⌊M / min(sum, M)⌋, for a positive sum.
GRAPHIR_HOST_DEVICE inline int64_t Reciprocal(int64_t sum) {
  if (sum >= kDividend) return 1;
  return static_cast<uint32_t>(kDividend) / static_cast<uint32_t>(sum);
}

// Its straight-through derivative.
GRAPHIR_HOST_DEVICE inline double ReciprocalSlope(int64_t sum) {
  const auto real = static_cast<double>(sum);
  return sum > kDividend ? 0 : -static_cast<double>(kDividend) / (real * real);
}

// E(d), which approximates unit · 2^headroom · exp(d / unit) by shifts.
struct Exponential {
  // Past this shift E exceeds M, and then its size makes no difference.
  static constexpr int64_t kMaxShift = 33;

  // The integer that stands for 1 where a step is `scale`.
  GRAPHIR_HOST_DEVICE static int64_t UnitOf(double scale) {
    return static_cast<int64_t>(::fmax(::ceil(1 / scale), 1.0));
  }

  // d · 23/16, which stands in for d · log₂e.
  GRAPHIR_HOST_DEVICE static int64_t ToBaseTwo(int64_t d) {
    return d + (d >> 1) - (d >> 4);
  }

  GRAPHIR_HOST_DEVICE int64_t operator()(int64_t d) const {
    const int64_t t = ToBaseTwo(d);
    if (t <= -headroom * unit) return unit;
    // Devices divide 32 bits far faster than 64.
    const int64_t q =
        t > 0 ? FloorDivide(-t, unit)
              : static_cast<uint32_t>(-t) / static_cast<uint32_t>(unit);
    const int64_t r = t + q * unit;
    const int64_t shift = headroom - q < kMaxShift ? headroom - q : kMaxShift;
    return ((2 * unit + r) << shift) >> 1;
  }

  // The straight-through derivative at d, where the value is e.
  GRAPHIR_HOST_DEVICE double Slope(int64_t d, int64_t e) const {
    constexpr double kRate = 23.0 / 16 * 0.693147180559945309417;  // ln 2.
    const int64_t above_clamp = ToBaseTwo(d) + headroom * unit;
    const double weight = above_clamp > 0 ? 1 : above_clamp == 0 ? 0.5 : 0;
    return weight * static_cast<double>(e) * kRate / static_cast<double>(unit);
  }

  int64_t unit;
  int64_t headroom;
};

// Below, d is an element less its row's maximum, and e is exp(d).
struct ShiftMax {
  static constexpr int64_t kHeadroom = 15;

  GRAPHIR_HOST_DEVICE ShiftMax(double scale, int bits)
      : scale(scale),
        out_scale(::ldexp(1.0, 1 - bits)),
        exp{Exponential::UnitOf(scale), kHeadroom},
        bits(bits) {}

  GRAPHIR_HOST_DEVICE int64_t Integer(double x) const {
    return Quantize(x, scale, kMaxShiftInput);
  }

  // `factor` is Reciprocal(Σe).
  GRAPHIR_HOST_DEVICE double Output(int64_t e, int64_t factor) const {
    return static_cast<double>((e * factor) >> (32 - bits)) * out_scale;
  }

  // What reaches x through its own exponential. `through_sum` is
  // ReciprocalSlope(Σe) · Σ dy·e. The row's first maximum also receives minus
  // the row's sum of these.
  GRAPHIR_HOST_DEVICE double Backward(int64_t d, int64_t e, double dy,
                                      int64_t factor,
                                      double through_sum) const {
    return exp.Slope(d, e) * (dy * static_cast<double>(factor) + through_sum) *
           0x1p-31 / scale;
  }

  double scale;
  double out_scale;
  Exponential exp;
  int bits;
};

// Below, i is an element, max its row's maximum, and z is exp(-max).
struct ShiftGelu {
  static constexpr int64_t kHeadroom = 23;
  // GELU(x) is close to x · sigmoid(kSigmoidRate · x).
  static constexpr double kSigmoidRate = 1.702;

  struct Gradients {
    double dx;
    double to_max;  // The row's first maximum also receives the sum of these.
  };

  GRAPHIR_HOST_DEVICE ShiftGelu(double scale, int bits)
      : scale(scale),
        out_scale(::ldexp(scale, 1 - bits)),
        exp{Exponential::UnitOf(kSigmoidRate * scale), kHeadroom},
        bits(bits) {}

  GRAPHIR_HOST_DEVICE int64_t Integer(double x) const {
    return Quantize(x, scale, kMaxShiftInput);
  }

  GRAPHIR_HOST_DEVICE int64_t Gate(int64_t e, int64_t z) const {
    return (e * Reciprocal(e + z)) >> (32 - bits);
  }

  GRAPHIR_HOST_DEVICE double Output(int64_t i, int64_t max, int64_t z) const {
    return static_cast<double>(i * Gate(exp(i - max), z)) * out_scale;
  }

  GRAPHIR_HOST_DEVICE Gradients Backward(int64_t i, int64_t max, int64_t z,
                                         double dy) const {
    const int64_t e = exp(i - max);
    const double at_product = dy * static_cast<double>(i) * 0x1p-31;
    const double at_sum =
        at_product * static_cast<double>(e) * ReciprocalSlope(e + z);
    const double through_e =
        exp.Slope(i - max, e) *
        (at_product * static_cast<double>(Reciprocal(e + z)) + at_sum);
    const double gate = static_cast<double>(Gate(e, z)) * (out_scale / scale);
    return {dy * gate + through_e, -through_e - exp.Slope(-max, z) * at_sum};
  }

  double scale;
  double out_scale;
  Exponential exp;
  int bits;
};

// Below, c is an element less its row's Mean, `squares` is Σc², and `factor` is
// Reciprocal(Root(squares)).
struct ILayerNorm {
  static constexpr int64_t kFirstRoot = 65536;
  static constexpr int kRootSteps = 10;

  GRAPHIR_HOST_DEVICE ILayerNorm(double scale, int64_t width)
      : scale(scale),
        step(::sqrtf(static_cast<float>(width)) * 0x1p-30),
        width(width) {}

  GRAPHIR_HOST_DEVICE int64_t Integer(double x) const {
    return Quantize(x, scale, kMaxNormInput);
  }

  // To the nearest integer, ties to even.
  GRAPHIR_HOST_DEVICE int64_t Mean(int64_t sum) const {
    const int64_t below = FloorDivide(sum, width);
    return below + (2 * (sum - below * width) + (below & 1) > width ? 1 : 0);
  }

  // Newton's steps towards √squares. The result is at least 64.
  GRAPHIR_HOST_DEVICE static int64_t Root(int64_t squares) {
    int64_t root = kFirstRoot;
    for (int i = 0; i < kRootSteps; ++i) root = (root + squares / root) >> 1;
    return root;
  }

  // The straight-through derivative of `factor` by `squares`.
  GRAPHIR_HOST_DEVICE static double FactorSlope(int64_t squares) {
    int64_t root = kFirstRoot;
    double slope = 0;
    for (int i = 0; i < kRootSteps; ++i) {
      const auto k = static_cast<double>(root);
      slope =
          (slope + 1 / k - static_cast<double>(squares) * slope / (k * k)) / 2;
      root = (root + squares / root) >> 1;
    }
    return ReciprocalSlope(root) * slope;
  }

  // An integer, but a small gamma would take it past 64 bits.
  GRAPHIR_HOST_DEVICE double Bias(double gamma, double beta) const {
    return ::floor(beta / gamma / step);
  }

  GRAPHIR_HOST_DEVICE double OutScale(double gamma) const {
    return step * gamma;
  }

  // The integer output: y is this times OutScale(gamma), and dgamma is the sum
  // over rows of this times dy · step.
  GRAPHIR_HOST_DEVICE static double Steps(int64_t c, int64_t factor,
                                          double bias) {
    return static_cast<double>((c * factor) >> 1) + bias;
  }

  // What reaches x through c. v is dy · OutScale(gamma), and `through_squares`
  // is FactorSlope(squares) · Σ v·c. dx is this less its row's mean.
  GRAPHIR_HOST_DEVICE double Backward(int64_t c, double v, int64_t factor,
                                      double through_squares) const {
    return (v * static_cast<double>(factor) / 2 +
            static_cast<double>(c) * through_squares) /
           scale;
  }

  double scale;
  double step;  // ρ: the output's scale where gamma is 1.
  int64_t width;
};

// The derivative of the erf form of GELU.
GRAPHIR_HOST_DEVICE inline double GeluSlope(double x) {
  constexpr double kInverseSqrt2 = 0.707106781186547524401;
  constexpr double kInverseSqrt2Pi = 0.398942280401432677940;
  const double density = ::exp(-x * x / 2) * kInverseSqrt2Pi;
  return ::erfc(-x * kInverseSqrt2) / 2 + (density == 0 ? 0 : x * density);
}

}  // namespace graphir::ivit

#endif  // GRAPHIR_LIB_IVIT_ARITHMETIC_H_
