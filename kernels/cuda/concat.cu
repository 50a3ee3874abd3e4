// Concat: each part is copied into its columns of the result.

#include "kernels/cuda/map.cuh"

namespace graphir::cuda {
namespace {

template <typename T>
struct CopyMap {
  bool IsAligned() const { return AreAligned(data); }
  __device__ Pack Fetch(int64_t row, auto slot) const {
    return slot.Load(data + row * width);
  }
  __device__ Pack Compute(Pack pack) const { return pack; }

  const T* data;
  int64_t width;
};

// An element is `words` of T.
template <typename T>
Status Join(int64_t words, int64_t count, const std::vector<ConcatPart>& parts,
            void* y, Stream stream) {
  int64_t pitch = 0;
  for (const ConcatPart& part : parts) {
    GRAPHIR_CUDA_TRY(CheckSizes({part.width}));
    pitch += part.width * words;
    GRAPHIR_CUDA_TRY(CheckSizes({count, pitch}));
  }
  if (count == 0) return {};
  T* columns = static_cast<T*>(y);
  for (const ConcatPart& part : parts) {
    const int64_t width = part.width * words;
    GRAPHIR_CUDA_TRY(Map(CopyMap<T>{static_cast<const T*>(part.data), width},
                         {count, width}, columns, pitch, stream));
    columns += width;
  }
  return {};
}

}  // namespace

Status Concat(DataType type, int64_t count,
              const std::vector<ConcatPart>& parts, void* y, Stream stream) {
  return SizeOf(type) == 2
             ? Join<uint16_t>(1, count, parts, y, stream)
             : Join<uint32_t>(SizeOf(type) / 4, count, parts, y, stream);
}

}  // namespace graphir::cuda
