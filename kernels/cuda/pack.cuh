// Moves 16 bytes at a time between memory and registers, and single elements
// where a row ends or is not aligned.

#ifndef GRAPHIR_KERNELS_CUDA_PACK_CUH_
#define GRAPHIR_KERNELS_CUDA_PACK_CUH_

#include <cstring>
#include <type_traits>

#include "kernels/cuda/launch.cuh"

namespace graphir::cuda {

// Elements as they lie in memory. A kernel loads several packs before it widens
// any, so that the loads are in flight together.
using Pack = uint4;

template <typename T>
inline constexpr int kPackSize = sizeof(Pack) / sizeof(T);

// It stays in registers as long as every loop over it is unrolled.
template <typename T, int kSize>
struct Array {
  __device__ T& operator[](int i) { return at[i]; }
  __device__ const T& operator[](int i) const { return at[i]; }

  T at[kSize];
};

template <typename T>
using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;

// The elements of one pack, in the type that they are computed in.
template <typename T>
using Values = Array<Wide<T>, kPackSize<T>>;

template <typename To, typename From>
__device__ __forceinline__ To BitCast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(static_cast<void*>(&to), &from, sizeof(To));
  return to;
}

// Each lane is `element(lane)`.
template <typename T, typename Element>
__device__ __forceinline__ Pack PackOf(Element element) {
  Array<T, kPackSize<T>> elements;
#pragma unroll
  for (int i = 0; i < kPackSize<T>; ++i) elements[i] = element(i);
  return BitCast<Pack>(elements);
}

template <typename T>
__device__ __forceinline__ Values<T> Widen(Pack pack) {
  const auto elements = BitCast<Array<T, kPackSize<T>>>(pack);
  Values<T> values;
#pragma unroll
  for (int i = 0; i < kPackSize<T>; ++i)
    values[i] = static_cast<Wide<T>>(elements[i]);
  return values;
}

template <typename T>
__device__ __forceinline__ Pack Narrow(const Values<T>& values) {
  if constexpr (sizeof(T) > 2) {
    return BitCast<Pack>(values);
  } else {
    // One instruction rounds two numbers.
    Array<uint32_t, 4> pairs;
#pragma unroll
    for (int i = 0; i < kPackSize<T>; i += 2) {
      if constexpr (std::is_same_v<T, __half>) {
        pairs[i / 2] =
            BitCast<uint32_t>(__floats2half2_rn(values[i], values[i + 1]));
      } else {
        pairs[i / 2] =
            BitCast<uint32_t>(__floats2bfloat162_rn(values[i], values[i + 1]));
      }
    }
    return BitCast<Pack>(pairs);
  }
}

// How many elements `row` lies past a multiple of 16 bytes.
template <typename T>
__host__ __device__ int Misalignment(const T* row) {
  return reinterpret_cast<uintptr_t>(row) % sizeof(Pack) / sizeof(T);
}

template <typename... T>
bool AreAligned(const T*... data) {
  return ((Misalignment(data) == 0) && ...);
}

// The most packs that a row can touch if rows lie `pitch` elements apart.
template <typename T>
int64_t PacksPerRow(const T* data, Rows rows, int64_t pitch) {
  const bool alike = rows.count == 1 || pitch % kPackSize<T> == 0;
  return DivideUp(rows.width + (alike ? Misalignment(data) : kPackSize<T> - 1),
                  kPackSize<T>);
}

// The columns that one pack covers: `first` and those after it, as far as they
// lie within a row of `width`.
template <typename T>
class Slot {
 public:
  static constexpr int kSize = kPackSize<T>;

  // The pack at `index` of `row`. A row starts with a short pack if that aligns
  // the others.
  __device__ static Slot Of(const T* row, int64_t index, int64_t width) {
    return {index * kSize - Misalignment(row), width};
  }

  Slot() = default;
  __device__ Slot(int64_t first, int64_t width)
      : first_(first),
        begin_(first < 0 ? -first : 0),
        end_(width - first >= kSize ? kSize
             : width > first        ? width - first
                                    : 0) {}

  __device__ bool empty() const { return begin_ >= end_; }
  __device__ bool has(int lane) const { return lane >= begin_ && lane < end_; }
  // A lane outside the row repeats the nearest inside it, so that a kernel may
  // compute on all lanes without a branch. Requires !empty().
  __device__ int64_t column(int lane) const {
    return first_ + (lane < begin_ ? begin_ : lane < end_ ? lane : end_ - 1);
  }

  // Requires !empty(). The kernel must not write to `row`.
  __device__ __forceinline__ Pack Load(const T* row) const {
    if (IsWhole(row)) return __ldg(reinterpret_cast<const Pack*>(row + first_));
    Array<T, kSize> elements;
#pragma unroll
    for (int i = 0; i < kSize; ++i) elements[i] = row[column(i)];
    return BitCast<Pack>(elements);
  }

  __device__ __forceinline__ void Store(T* row, Pack pack) const {
    if (IsWhole(row)) {
      *reinterpret_cast<Pack*>(row + first_) = pack;
      return;
    }
    const auto elements = BitCast<Array<T, kSize>>(pack);
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (has(i)) row[first_ + i] = elements[i];
    }
  }

 private:
  __device__ bool IsWhole(const T* row) const {
    return end_ - begin_ == kSize && Misalignment(row + first_) == 0;
  }

  int64_t first_ = 0;
  int begin_ = 0;
  int end_ = 0;
};

// A Slot for the usual case, in which every row of every tensor is aligned and
// a whole number of packs long. It saves registers and most index arithmetic.
template <typename T>
struct WholeSlot {
  __device__ static WholeSlot Of(const T*, int64_t index, int64_t width) {
    return {index * kPackSize<T>, index * kPackSize<T> < width};
  }

  __device__ bool empty() const { return !inside; }
  __device__ static bool has(int) { return true; }
  __device__ int64_t column(int lane) const { return first + lane; }
  __device__ Pack Load(const T* row) const {
    return __ldg(reinterpret_cast<const Pack*>(row + first));
  }
  __device__ void Store(T* row, Pack pack) const {
    *reinterpret_cast<Pack*>(row + first) = pack;
  }

  int64_t first = 0;
  bool inside = false;
};

// Calls `visit` with a WholeSlot if `width` allows, and a Slot otherwise.
template <typename T, typename Visit>
Status WithSlot(bool aligned, int64_t width, Visit visit) {
  return aligned && width % kPackSize<T> == 0 ? visit(WholeSlot<T>())
                                              : visit(Slot<T>());
}

// Null stands for zeros.
template <typename AnySlot, typename T>
__device__ __forceinline__ Pack LoadOptional(AnySlot slot, const T* row) {
  return row ? slot.Load(row) : Pack{};
}

// For kernels that mix types: kSize columns from `first` on, as floats, in as
// many packs as that takes. Those past the row's end are of no use.
template <int kSize, typename T>
__device__ __forceinline__ Array<float, kSize> LoadFloats(const T* row,
                                                          int64_t first,
                                                          int64_t width) {
  Array<Values<T>, kSize / kPackSize<T>> parts;
#pragma unroll
  for (int i = 0; i < kSize; i += kPackSize<T>) {
    const Slot<T> slot(first + i, width);
    parts[i / kPackSize<T>] = Widen<T>(slot.empty() ? Pack{} : slot.Load(row));
  }
  return BitCast<Array<float, kSize>>(parts);
}

template <int kSize, typename T>
__device__ __forceinline__ void StoreFloats(T* row, int64_t first,
                                            int64_t width,
                                            const Array<float, kSize>& values) {
  const auto parts = BitCast<Array<Values<T>, kSize / kPackSize<T>>>(values);
#pragma unroll
  for (int i = 0; i < kSize; i += kPackSize<T>)
    Slot<T>(first + i, width).Store(row, Narrow<T>(parts[i / kPackSize<T>]));
}

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_PACK_CUH_
