// GELU in its erf, tanh and sigmoid forms, with an optional bias.

#include "kernels/cuda/map.cuh"
#include "kernels/cuda/math.cuh"

namespace graphir::cuda {
namespace {

// The normal distribution's function. 1 + erf would cancel for negative x.
template <typename T>
__device__ __forceinline__ float Phi(float x) {
  if constexpr (sizeof(T) > 2) {
    return 0.5F * erfcf(-0.70710678F * x);
  } else {
    // A minimax fit to Phi(-|x|) with a relative error of 3.2e-5 up to |x| =
    // 14: a fifteenth of float16's rounding, and far shorter than erfcf.
    const float t = FastReciprocal(1 + 0.375F * fabsf(x));
    float sum = -0.09065303F;
    sum = sum * t + 0.20030453F;
    sum = sum * t + 0.08354621F;
    sum = sum * t + 0.15773965F;
    sum = sum * t + 0.14906042F;
    const float tail = sum * t * FastExp2(-0.5F * kLog2E * x * x);
    return x > 0 ? 1 - tail : tail;
  }
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel either.
template <typename T>
__device__ __forceinline__ float TanhGate(float x) {
  constexpr float kLinear = 1.5957691F;  // 2√(2/π)
  constexpr float kCubic = kLinear * 0.044715F;
  return SigmoidFor<T>(x * (kLinear + kCubic * x * x));
}

template <typename T>
struct GeluMap {
  using Operands = Array<Pack, 2>;

  bool IsAligned() const { return AreAligned(data, bias); }

  __device__ __forceinline__ Operands Fetch(int64_t row, auto slot) const {
    return {{slot.Load(data + row * width), LoadOptional(slot, bias)}};
  }

  __device__ __forceinline__ Pack Compute(const Operands& operands) const {
    Values<T> values = Widen<T>(operands[0]);
    if (bias) {
      const Values<T> addends = Widen<T>(operands[1]);
#pragma unroll
      for (int i = 0; i < kPackSize<T>; ++i) values[i] += addends[i];
    }
    const auto gated = [&](auto gate) {
      return Lanewise<T>([&](float x) { return x * gate(x); }, values);
    };
    switch (form) {
      case GeluForm::kErf:
        return gated([](float x) { return Phi<T>(x); });
      case GeluForm::kTanh:
        return gated([](float x) { return TanhGate<T>(x); });
      case GeluForm::kSigmoid:
        return gated([this](float x) { return SigmoidFor<T>(alpha * x); });
    }
    return {};
  }

  const T* data;
  const T* bias;
  int64_t width;
  GeluForm form;
  float alpha;
};

}  // namespace

Status Gelu(const GeluArgs& args, Stream stream) {
  GRAPHIR_CUDA_TRY(CheckSizes({args.rows.count, args.rows.width}));
  const Rows rows = args.bias ? args.rows : Rows{1, args.rows.size()};
  return WithFloat(args.type, [&]<typename T>(T) {
    const GeluMap<T> op{static_cast<const T*>(args.x),
                        static_cast<const T*>(args.bias), rows.width, args.form,
                        args.alpha};
    return Map(op, rows, static_cast<T*>(args.y), rows.width, stream);
  });
}

}  // namespace graphir::cuda
