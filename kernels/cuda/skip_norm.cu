// The norms of a residual sum. Each pass adds the terms again, and reads the
// skip from the cache: a sum of 16-bit numbers would take twice the registers.

#include "kernels/cuda/normalize.cuh"

namespace graphir::cuda {
namespace {

template <typename T, typename AnySlot>
struct SkipNormBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const Row<T, AnySlot> row(team, data);
    const T* skip = team.RowOf(static_cast<const T*>(residual.skip));
    const auto* bias = static_cast<const T*>(residual.bias);
    WriteNorm(team, row, args, centers, skip, bias);
    if (!residual.sum) return;
    row.Write(
        static_cast<T*>(residual.sum),
        [](float x, float y, float z) { return x + y + z; }, skip, bias);
  }

  const T* data;
  NormArgs args;
  Residual residual;
  bool centers;
};

Status NormalizeSum(const NormArgs& args, const Residual& residual,
                    bool centers, Stream stream) {
  return RunRows<SkipNormBody>(args.type, args.rows, args.x,
                               {args.gamma, args.beta, args.y, residual.skip,
                                residual.bias, residual.sum},
                               stream, args, residual, centers);
}

}  // namespace

Status SkipLayerNorm(const NormArgs& args, const Residual& residual,
                     Stream stream) {
  return NormalizeSum(args, residual, true, stream);
}

Status SkipRmsNorm(const NormArgs& args, const Residual& residual,
                   Stream stream) {
  return NormalizeSum(args, residual, false, stream);
}

}  // namespace graphir::cuda
