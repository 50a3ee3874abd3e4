// Functions of float32 arrays, on the widest vectors that the CPU has.
//
// NaN and the infinities give what they give in <cmath>. Exp, Erf, Tanh and
// Sigmoid are right to 5e-7 of their result. The GELUs lose more in their
// negative tail, as the rounding of an exponential's argument is magnified.

#ifndef GRAPHIR_LIB_EVAL_CPU_VECTOR_MATH_H_
#define GRAPHIR_LIB_EVAL_CPU_VECTOR_MATH_H_

#include <cstddef>
#include <cstdint>

namespace graphir::cpu {

enum class VectorFunction : uint8_t {
  kErf,
  kExp,
  kGelu,
  kSigmoid,
  kTanh,
  kTanhGelu,
};

// The two arrays must not overlap.
void MapVectors(VectorFunction function, const float* in, float* out,
                size_t count);

// In place.
void SoftmaxOfVectors(float* row, size_t count);

}  // namespace graphir::cpu

#endif  // GRAPHIR_LIB_EVAL_CPU_VECTOR_MATH_H_
