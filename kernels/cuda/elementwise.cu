// Functions of one tensor, casts, and arithmetic with broadcasting. The
// function is chosen inside the kernel, once for a pack: all threads branch
// alike, and there is one kernel for each type.

#include "kernels/cuda/map.cuh"
#include "kernels/cuda/math.cuh"
#include "kernels/cuda/walk.cuh"

namespace graphir::cuda {
namespace {

template <typename T>
struct UnaryMap {
  bool IsAligned() const { return AreAligned(data); }
  __device__ Pack Fetch(int64_t, auto slot) const { return slot.Load(data); }

  __device__ __forceinline__ Pack Compute(Pack pack) const {
    const Values<T> values = Widen<T>(pack);
    const auto each = [&](auto of_lane) {
      return Lanewise<T>(of_lane, values);
    };
    const float alpha = function.alpha;
    const float beta = function.beta;
    switch (function.op) {
      case UnaryOp::kAbs:
        return each([](float x) { return fabsf(x); });
      case UnaryOp::kClip:
        return each([=](float x) { return Clamp(x, alpha, beta); });
      case UnaryOp::kErf:
        return each([](float x) { return erff(x); });
      case UnaryOp::kExp:
        return each([](float x) { return expf(x); });
      case UnaryOp::kHardSigmoid:
        return each(
            [=](float x) { return Clamp(alpha * x + beta, 0.0F, 1.0F); });
      case UnaryOp::kHardSwish:
        // Unlike x / 6 + 0.5, the sum is exact where it cancels.
        return each([](float x) {
          return x * (Clamp(x + 3, 0.0F, 6.0F) * (1.0F / 6));
        });
      case UnaryOp::kLeakyRelu:
        return each([=](float x) { return x < 0 ? alpha * x : x; });
      case UnaryOp::kLog:
        return each([](float x) { return logf(x); });
      case UnaryOp::kNeg:
        return each([](float x) { return -x; });
      case UnaryOp::kReciprocal:
        return each([](float x) { return 1 / x; });
      case UnaryOp::kRelu:
        return each([](float x) { return Max(x, 0); });
      case UnaryOp::kSigmoid:
        return each([](float x) { return SigmoidFor<T>(x); });
      case UnaryOp::kSqrt:
        return each([](float x) { return sqrtf(x); });
      case UnaryOp::kTanh:
        return each([](float x) { return tanhf(x); });
    }
    return {};
  }

  UnaryFunction function;
  const T* data;
};

template <typename From, typename To>
struct CastTask {
  static constexpr int kSize = kPackSize<__half>;

  __device__ void operator()(int64_t i) const {
    StoreFloats(y, i * kSize, size, LoadFloats<kSize>(x, i * kSize, size));
  }

  const From* x;
  To* y;
  int64_t size;
};

// It is long and seldom needed, so it is not copied into every lane.
__device__ __noinline__ float Power(float base, float exponent) {
  return powf(base, exponent);
}

template <typename T>
struct BinaryMap {
  using Operands = Array<Pack, 2>;

  bool IsAligned() const {
    return IsAlignedIn(walk, 0, a) && IsAlignedIn(walk, 1, b);
  }

  __device__ __forceinline__ Operands Fetch(int64_t row, auto slot) const {
    const auto offsets = OffsetsOf<2>(walk, row);
    return {{LoadBroadcast(a + offsets[0], walk.strides[0][0], slot),
             LoadBroadcast(b + offsets[1], walk.strides[1][0], slot)}};
  }

  __device__ __forceinline__ Pack Compute(const Operands& operands) const {
    const Values<T> left = Widen<T>(operands[0]);
    const Values<T> right = Widen<T>(operands[1]);
    const auto each = [&](auto function) {
      return Lanewise<T>(function, left, right);
    };
    switch (op) {
      case BinaryOp::kAdd:
        return each([](float x, float y) { return x + y; });
      case BinaryOp::kDiv:
        return each([](float x, float y) { return x / y; });
      case BinaryOp::kMax:
        return each([](float x, float y) { return Max(x, y); });
      case BinaryOp::kMin:
        return each([](float x, float y) { return Min(x, y); });
      case BinaryOp::kMul:
        return each([](float x, float y) { return x * y; });
      case BinaryOp::kPow:
        return each([](float x, float y) {
          return y == 2 ? x * x : y == 3 ? x * x * x : Power(x, y);
        });
      case BinaryOp::kPRelu:
        return each([](float x, float y) { return x > 0 ? x : x * y; });
      case BinaryOp::kSub:
        return each([](float x, float y) { return x - y; });
    }
    return {};
  }

  BinaryOp op;
  const T* a;
  const T* b;
  Walk walk;
};

}  // namespace

Status Unary(UnaryFunction function, DataType type, int64_t size, const void* x,
             void* y, Stream stream) {
  return WithFloat(type, [&]<typename T>(T) {
    return Map(UnaryMap<T>{function, static_cast<const T*>(x)}, {1, size},
               static_cast<T*>(y), size, stream);
  });
}

Status Cast(DataType from, DataType to, int64_t size, const void* x, void* y,
            Stream stream) {
  GRAPHIR_CUDA_TRY(CheckSizes({size}));
  return WithFloat(from, [&]<typename From>(From) {
    return WithFloat(to, [&]<typename To>(To) {
      using Task = CastTask<From, To>;
      return LaunchEach(
          DivideUp(size, Task::kSize),
          Task{static_cast<const From*>(x), static_cast<To*>(y), size}, stream);
    });
  });
}

Status Binary(const BinaryArgs& args, Stream stream) {
  Walk walk{};
  GRAPHIR_CUDA_TRY(BroadcastWalk({args.a_dims, args.b_dims}, walk));
  return WithFloat(args.type, [&]<typename T>(T) {
    return Map(BinaryMap<T>{args.op, static_cast<const T*>(args.a),
                            static_cast<const T*>(args.b), walk},
               walk.rows(), static_cast<T*>(args.y), walk.dims[0], stream);
  });
}

}  // namespace graphir::cuda
