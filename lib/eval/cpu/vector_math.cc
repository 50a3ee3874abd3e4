// Highway compiles this file once for each instruction set, and picks one when
// it is first called.

#include "lib/eval/cpu/vector_math.h"

#include <algorithm>
#include <cmath>
#include <numbers>

// These would add to the build's time, and nothing to these functions.
#define HWY_DISABLED_TARGETS                                           \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | \
   HWY_AVX10_2)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "lib/eval/cpu/vector_math.cc"
#include "hwy/foreach_target.h"
// Those below must come after it.
#include "hwy/contrib/algo/transform-inl.h"
#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace graphir::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<float>;
using Floats = hn::Vec<Tag>;

HWY_INLINE Floats All(float number) { return hn::Set(Tag(), number); }

// The highest power comes first.
template <typename... Rest>
HWY_INLINE Floats Polynomial(Floats x, float first, Rest... rest) {
  Floats sum = All(first);
  ((sum = hn::MulAdd(sum, x, All(rest))), ...);
  return sum;
}

// Highway's is for numbers up to 104, where the result is long since infinite.
HWY_INLINE Floats Exp(Floats x) {
  return hn::IfThenElse(hn::IsNaN(x), x, hn::Exp(Tag(), hn::Min(x, All(100))));
}

HWY_INLINE Floats Tanh(Floats x) {
  return hn::IfThenElse(hn::IsNaN(x), x,
                        hn::Tanh(Tag(), hn::Clamp(x, All(-10), All(10))));
}

// This form does not overflow.
HWY_INLINE Floats Sigmoid(Floats x) {
  const Floats small = Exp(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Ge(x, All(0)), All(1), small),
                 hn::Add(All(1), small));
}

// For x >= 0. The polynomial is the Chebyshev interpolant of
// erfc(x) exp(x²) / t for x up to 10.5, beyond which the result is 0.
HWY_INLINE Floats Erfc(Floats x) {
  const Floats t = hn::Div(All(2), hn::Add(x, All(2)));
  const Floats slow = Polynomial(t, -0.0600128062F, 0.289165497F, -0.496626943F,
                                 0.288694143F, -0.0337807126F, 0.20561634F,
                                 0.242395729F, 0.282467157F, 0.282081544F);
  return hn::Mul(hn::Mul(t, slow), Exp(hn::Neg(hn::Mul(x, x))));
}

// Below 1 it is x times the Chebyshev interpolant of erf(x) / x in x². From 4
// on it rounds to 1, and going further would only make slow subnormals.
HWY_INLINE Floats Erf(Floats x) {
  const Floats size = hn::Abs(x);
  const Floats near = hn::Mul(
      x, Polynomial(hn::Mul(x, x), -0.000564805989F, 0.00492176181F,
                    -0.0267150551F, 0.112803169F, -0.376123428F, 1.12837911F));
  const Floats far = hn::Sub(All(1), Erfc(hn::Min(size, All(4))));
  return hn::IfThenElse(hn::Ge(size, All(1)), hn::CopySignToAbs(far, x), near);
}

HWY_INLINE Floats Gelu(Floats x) {
  const Floats tail = hn::Mul(
      All(0.5), Erfc(hn::Mul(hn::Abs(x), All(std::numbers::sqrt2 / 2))));
  return hn::Mul(
      x, hn::IfThenElse(hn::Lt(x, All(0)), tail, hn::Sub(All(1), tail)));
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Floats TanhGelu(Floats x) {
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Floats slope =
      hn::MulAdd(hn::Mul(x, x), All(kSlope * 0.044715), All(kSlope));
  return hn::Mul(x, Sigmoid(hn::Mul(x, slope)));
}

template <Floats (*kFunction)(Floats)>
void MapWith(const float* in, float* out, size_t count) {
  const size_t lanes = hn::Lanes(Tag());
  size_t i = 0;
  for (; i + lanes <= count; i += lanes)
    hn::StoreU(kFunction(hn::LoadU(Tag(), in + i)), Tag(), out + i);
  if (const size_t rest = count - i; rest > 0)
    hn::StoreN(kFunction(hn::LoadN(Tag(), in + i, rest)), Tag(), out + i, rest);
}

void Map(VectorFunction function, const float* in, float* out, size_t count) {
  switch (function) {
    case VectorFunction::kErf:
      return MapWith<Erf>(in, out, count);
    case VectorFunction::kExp:
      return MapWith<Exp>(in, out, count);
    case VectorFunction::kGelu:
      return MapWith<Gelu>(in, out, count);
    case VectorFunction::kSigmoid:
      return MapWith<Sigmoid>(in, out, count);
    case VectorFunction::kTanh:
      return MapWith<Tanh>(in, out, count);
    case VectorFunction::kTanhGelu:
      return MapWith<TanhGelu>(in, out, count);
  }
}

void Softmax(float* row, size_t count) {
  // Few enough that adding them in float32 loses little.
  constexpr size_t kPiece = 512;
  const Floats lowest = All(-HUGE_VALF);
  Floats most = lowest;
  hn::Foreach(Tag(), row, count, lowest,
              [&](Tag, Floats x) HWY_ATTR { most = hn::Max(most, x); });
  most = hn::MaxOfLanes(Tag(), most);
  hn::Transform(Tag(), row, count,
                [&](Tag, Floats x) HWY_ATTR { return Exp(hn::Sub(x, most)); });
  double total = 0;
  for (size_t first = 0; first < count; first += kPiece) {
    Floats sum = All(0);
    hn::Foreach(Tag(), row + first, std::min(kPiece, count - first), All(0),
                [&](Tag, Floats x) HWY_ATTR { sum = hn::Add(sum, x); });
    total += hn::ReduceSum(Tag(), sum);
  }
  const Floats divisor = All(static_cast<float>(total));
  hn::Transform(Tag(), row, count,
                [&](Tag, Floats x) HWY_ATTR { return hn::Div(x, divisor); });
}

}  // namespace
}  // namespace graphir::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphir::cpu {

HWY_EXPORT(Map);
HWY_EXPORT(Softmax);

void MapVectors(VectorFunction function, const float* in, float* out,
                size_t count) {
  HWY_DYNAMIC_DISPATCH(Map)(function, in, out, count);
}

void SoftmaxOfVectors(float* row, size_t count) {
  HWY_DYNAMIC_DISPATCH(Softmax)(row, count);
}

}  // namespace graphir::cpu
#endif
