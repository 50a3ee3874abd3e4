// Operators that copy each element from a place that they compute or choose.

#include "kernels/cuda/map.cuh"
#include "kernels/cuda/math.cuh"
#include "kernels/cuda/walk.cuh"

namespace graphir::cuda {
namespace {

template <typename T>
struct RearrangeMap {
  bool IsAligned() const { return IsAlignedIn(walk, 0, data); }

  __device__ __forceinline__ Pack Fetch(int64_t row, auto slot) const {
    const T* from = data + OffsetsOf<1>(walk, row)[0];
    const int64_t stride = walk.strides[0][0];
    if (stride == 1) return slot.Load(from);
    return PackOf<T>([&](int i) { return from[slot.column(i) * stride]; });
  }

  __device__ Pack Compute(Pack pack) const { return pack; }

  const T* data;
  Walk walk;
};

template <typename T>
struct GatherMap {
  bool IsAligned() const { return AreAligned(data); }

  __device__ __forceinline__ Pack Fetch(int64_t row, auto slot) const {
    const int64_t size = args.table.count;
    const int64_t table = row < args.count ? 0 : row / args.count;
    const int64_t index = args.indices[row - table * args.count];
    const auto taken =
        Clamp<int64_t>(index < 0 ? index + size : index, 0, size - 1);
    return slot.Load(data + (table * size + taken) * args.table.width);
  }

  __device__ Pack Compute(Pack pack) const { return pack; }

  const T* data;
  GatherArgs args;
};

template <typename T>
struct WhereMap {
  struct Operands {
    Pack flags;  // Each widened to its lane.
    Pack a;
    Pack b;
  };

  bool IsAligned() const {
    return IsAlignedIn(walk, 1, a) && IsAlignedIn(walk, 2, b);
  }

  __device__ __forceinline__ Operands Fetch(int64_t row, auto slot) const {
    const auto offsets = OffsetsOf<3>(walk, row);
    const uint8_t* flags = condition + offsets[0];
    const bool varies = walk.strides[0][0] != 0;
    return {
        PackOf<T>([&](int i) { return flags[varies ? slot.column(i) : 0]; }),
        LoadBroadcast(a + offsets[1], walk.strides[1][0], slot),
        LoadBroadcast(b + offsets[2], walk.strides[2][0], slot)};
  }

  __device__ __forceinline__ Pack Compute(const Operands& operands) const {
    using Lanes = Array<T, kPackSize<T>>;
    const auto flags = BitCast<Lanes>(operands.flags);
    const auto left = BitCast<Lanes>(operands.a);
    const auto right = BitCast<Lanes>(operands.b);
    return PackOf<T>([&](int i) { return flags[i] != 0 ? left[i] : right[i]; });
  }

  const uint8_t* condition;
  const T* a;
  const T* b;
  Walk walk;
};

}  // namespace

Status Rearrange(const RearrangeArgs& args, Stream stream) {
  Walk walk{};
  GRAPHIR_CUDA_TRY(StridedWalk(args.dims, {&args.strides, 1}, walk));
  return WithWord(args.type, [&]<typename T>(T) {
    return Map(RearrangeMap<T>{static_cast<const T*>(args.x), walk},
               walk.rows(), static_cast<T*>(args.y), walk.dims[0], stream);
  });
}

Status Gather(const GatherArgs& args, Stream stream) {
  GRAPHIR_CUDA_TRY(CheckSizes({args.table.count}, 1));
  GRAPHIR_CUDA_TRY(
      CheckSizes({args.batch, args.table.count, args.table.width}));
  GRAPHIR_CUDA_TRY(CheckSizes({args.batch, args.count}));
  const Rows rows{args.batch * args.count, args.table.width};
  return WithWord(args.type, [&]<typename T>(T) {
    return Map(GatherMap<T>{static_cast<const T*>(args.x), args}, rows,
               static_cast<T*>(args.y), rows.width, stream);
  });
}

Status Where(const WhereArgs& args, Stream stream) {
  Walk walk{};
  GRAPHIR_CUDA_TRY(
      BroadcastWalk({args.condition_dims, args.a_dims, args.b_dims}, walk));
  return WithWord(args.type, [&]<typename T>(T) {
    return Map(WhereMap<T>{args.condition, static_cast<const T*>(args.a),
                           static_cast<const T*>(args.b), walk},
               walk.rows(), static_cast<T*>(args.y), walk.dims[0], stream);
  });
}

}  // namespace graphir::cuda
