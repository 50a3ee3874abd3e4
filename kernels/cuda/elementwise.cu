// Functions of one tensor, casts, and arithmetic with broadcasting. The
// function is chosen inside the kernel, once for a pack: all threads branch
// alike, and there is one kernel for each type.

#include <algorithm>

#include "kernels/cuda/map.cuh"
#include "kernels/cuda/math.cuh"

namespace graphir::cuda {
namespace {

template <typename T>
struct UnaryMap {
  bool IsAligned() const { return AreAligned(data); }
  __device__ Pack Fetch(int64_t, auto slot) const { return slot.Load(data); }

  __device__ __forceinline__ Pack Compute(Pack pack) const {
    const Values<T> values = Widen<T>(pack);
    const auto each = [&](auto function) {
      return Lanewise<T>(function, values);
    };
    switch (op) {
      case UnaryOp::kAbs:
        return each([](float x) { return fabsf(x); });
      case UnaryOp::kErf:
        return each([](float x) { return erff(x); });
      case UnaryOp::kExp:
        return each([](float x) { return expf(x); });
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

  UnaryOp op;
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

// The axes of a result from the last to the first, with neighbours merged where
// each operand either runs through both or stands still along both.
struct Broadcast {
  int rank;
  int64_t dims[kMaxBroadcastRank];
  int64_t a_strides[kMaxBroadcastRank];
  int64_t b_strides[kMaxBroadcastRank];
};

Status Merge(const BinaryArgs& args, Broadcast& axes, int64_t& size) {
  const size_t rank = std::max(args.a_dims.size(), args.b_dims.size());
  if (rank > kMaxBroadcastRank) return Status("expected a rank of at most 8");
  axes = {};
  size = 1;
  int64_t a_size = 1;
  int64_t b_size = 1;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t a =
        axis < args.a_dims.size() ? args.a_dims.rbegin()[axis] : 1;
    const int64_t b =
        axis < args.b_dims.size() ? args.b_dims.rbegin()[axis] : 1;
    if (a != b && a != 1 && b != 1)
      return Status("the operands' shapes do not broadcast");
    const int64_t dim = a == 1 ? b : a;
    GRAPHIR_CUDA_TRY(CheckSizes({size, dim}));
    if (dim == 1) continue;
    const int last = axes.rank - 1;
    if (last >= 0 && (axes.a_strides[last] == 0) == (a == 1) &&
        (axes.b_strides[last] == 0) == (b == 1)) {
      axes.dims[last] *= dim;
    } else {
      axes.dims[axes.rank] = dim;
      axes.a_strides[axes.rank] = a == 1 ? 0 : a_size;
      axes.b_strides[axes.rank++] = b == 1 ? 0 : b_size;
    }
    size *= dim;
    a_size *= a;
    b_size *= b;
  }
  if (axes.rank == 0) axes.dims[axes.rank++] = 1;
  return {};
}

// It is long and seldom needed, so it is not copied into every lane.
__device__ __noinline__ float Power(float base, float exponent) {
  return powf(base, exponent);
}

template <typename T>
struct BinaryMap {
  using Operands = Array<Pack, 2>;

  bool IsAligned() const {
    return (axes.a_strides[0] == 0 || AreAligned(a)) &&
           (axes.b_strides[0] == 0 || AreAligned(b));
  }

  __device__ __forceinline__ static Pack Load(const T* row, int64_t stride,
                                              auto slot) {
    if (stride != 0) return slot.Load(row);
    Array<T, kPackSize<T>> copies;
#pragma unroll
    for (int i = 0; i < kPackSize<T>; ++i) copies[i] = *row;
    return BitCast<Pack>(copies);
  }

  __device__ __forceinline__ Operands Fetch(int64_t row, auto slot) const {
    const T* a_row = a;
    const T* b_row = b;
#pragma unroll 1
    for (int axis = 1; axis < axes.rank; ++axis) {
      const int64_t rest = axis + 1 < axes.rank ? row / axes.dims[axis] : 0;
      const int64_t index = row - rest * axes.dims[axis];
      a_row += index * axes.a_strides[axis];
      b_row += index * axes.b_strides[axis];
      row = rest;
    }
    return {{Load(a_row, axes.a_strides[0], slot),
             Load(b_row, axes.b_strides[0], slot)}};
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
      case BinaryOp::kSub:
        return each([](float x, float y) { return x - y; });
    }
    return {};
  }

  BinaryOp op;
  const T* a;
  const T* b;
  Broadcast axes;
};

}  // namespace

Status Unary(UnaryOp op, DataType type, int64_t size, const void* x, void* y,
             Stream stream) {
  return WithFloat(type, [&]<typename T>(T) {
    return Map(UnaryMap<T>{op, static_cast<const T*>(x)}, {1, size},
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
  Broadcast axes{};
  int64_t size = 0;
  GRAPHIR_CUDA_TRY(Merge(args, axes, size));
  if (size == 0) return {};
  const int64_t width = axes.dims[0];
  return WithFloat(args.type, [&]<typename T>(T) {
    return Map(BinaryMap<T>{args.op, static_cast<const T*>(args.a),
                            static_cast<const T*>(args.b), axes},
               {size / width, width}, static_cast<T*>(args.y), width, stream);
  });
}

}  // namespace graphir::cuda
