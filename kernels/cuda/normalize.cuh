// What the norms share, and what Softmax shares with attention.

#ifndef GRAPHIR_KERNELS_CUDA_NORMALIZE_CUH_
#define GRAPHIR_KERNELS_CUDA_NORMALIZE_CUH_

#include "kernels/cuda/math.cuh"
#include "kernels/cuda/rows.cuh"

namespace graphir::cuda {

struct Moments {
  __device__ float Centered(float x) const { return x - origin - mean; }
  __device__ float Normalized(float x) const { return Centered(x) * factor; }

  // Measuring from an element keeps the digits of a row that lies far from
  // zero, and makes a constant row exactly zero.
  float origin;
  float mean;    // From the origin.
  float factor;  // 1 / √(variance + epsilon)
};

// Of the team's row of `data` plus `addends`, which are rows or null. Unless it
// `centers`, the mean is taken to be 0.
template <typename T, typename AnySlot, typename... Addends>
__device__ __forceinline__ Moments MomentsOf(const Team& team,
                                             const Row<T, AnySlot>& row,
                                             const T* data, bool centers,
                                             float epsilon,
                                             const Addends*... addends) {
  Moments moments{};
  if (centers) {
    moments.origin = (static_cast<float>(*team.RowOf(data)) + ... +
                      (addends ? static_cast<float>(*addends) : 0));
    moments.mean =
        row.Sum([&](auto... terms) { return (... + terms) - moments.origin; },
                addends...) /
        team.width;
  }
  const float squares = row.Sum(
      [&](auto... terms) {
        const float centered = moments.Centered((... + terms));
        return centered * centered;
      },
      addends...);
  moments.factor = 1 / sqrtf(squares / team.width + epsilon);
  return moments;
}

// Writes the norm of the same sum.
template <typename T, typename AnySlot, typename... Addends>
__device__ __forceinline__ void WriteNorm(const Team& team,
                                          const Row<T, AnySlot>& row,
                                          const NormArgs& args, bool centers,
                                          const Addends*... addends) {
  const Moments moments = MomentsOf(team, row, static_cast<const T*>(args.x),
                                    centers, args.epsilon, addends...);
  row.Write(
      static_cast<T*>(args.y),
      [&](float x, float gamma, float beta, auto... terms) {
        return moments.Normalized((x + ... + terms)) * gamma + beta;
      },
      static_cast<const T*>(args.gamma), static_cast<const T*>(args.beta),
      addends...);
  if (!team.leads()) return;
  if (args.means) args.means[team.row] = moments.origin + moments.mean;
  if (args.inverse_deviations)
    args.inverse_deviations[team.row] = moments.factor;
}

// Writes the softmax of `score(element, column)`. Where all scores are minus
// infinity, each weight is `if_all_hidden`, which is 0 or NaN.
template <typename T, typename AnySlot, int kHeld, typename Score>
__device__ __forceinline__ void WriteSoftmax(const Row<T, AnySlot, kHeld>& row,
                                             T* y, float if_all_hidden,
                                             Score score) {
  // A NaN that this skips still reaches the sum.
  const float most = row.Reduce(
      -INFINITY, [](float a, float b) { return fmaxf(a, b); }, score);
  const float shift = most == -INFINITY ? 0 : most;
  const auto weight = [&](float x, int64_t column) {
    return ExpFor<T>(score(x, column) - shift);
  };
  const float sum = row.Sum(weight);
  const float factor = sum == 0 ? if_all_hidden : 1 / sum;
  row.Write(
      y, [&](float x, int64_t column) { return weight(x, column) * factor; });
}

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_NORMALIZE_CUH_
