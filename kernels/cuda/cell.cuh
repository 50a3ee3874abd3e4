// What the GRU and the LSTM share on the device.

#ifndef GRAPHIR_KERNELS_CUDA_CELL_CUH_
#define GRAPHIR_KERNELS_CUDA_CELL_CUH_

#include "kernels/cuda/math.cuh"
#include "kernels/cuda/pack.cuh"
#include "kernels/cuda/recurrent.h"

namespace graphir::cuda {

// Its errors feed back, so it is precise whatever the layer's type. Take 1 -
// gate as Squashed(-total), as the difference would cancel.
__device__ __forceinline__ float Squashed(float total) {
  return SigmoidFor<float>(total);
}

// One step for one pack of units, of one sequence, in one direction.
template <typename T>
class Cell {
 public:
  static constexpr int kSize = kPackSize<T>;
  using Units = Values<T>;

  // How many there are in each step.
  static int64_t Count(const Layer& layer) {
    return layer.directions * layer.args.batch *
           DivideUp(layer.args.hidden, kSize);
  }

  __device__ __forceinline__ Cell(const Layer& layer, int64_t step,
                                  int64_t index)
      : layer_(layer), step_(step) {
    const RecurrentArgs& args = layer.args;
    const int64_t packs = DivideUp(args.hidden, kSize);
    row_ = index / packs;
    first_ = (index - row_ * packs) * kSize;
    side_ = row_ < args.batch ? 0 : 1;
    const int64_t sequence = row_ - side_ * args.batch;
    length_ = args.lengths && args.lengths[sequence] < args.steps
                  ? args.lengths[sequence]
                  : args.steps;
    const bool backward = side_ == 1 || args.direction == Direction::kReverse;
    time_ = backward && !has_ended() ? length_ - 1 - step : step;
    input_row_ = (time_ * args.batch + sequence) * layer.directions + side_;
  }

  __device__ bool has_ended() const { return step_ >= length_; }

  // Its units of a state.
  __device__ __forceinline__ Units Load(const float* state) const {
    return LoadRow(state, row_);
  }
  __device__ __forceinline__ void Store(float* state,
                                        const Units& units) const {
    StoreRow(state, row_, units);
  }
  // For a sequence that has ended. As in runtimes, an empty one ends in zeros
  // and not as it began.
  __device__ __forceinline__ void Carry(const float* state, float* next) const {
    Store(next, length_ > 0 ? Load(state) : Units{});
  }
  __device__ __forceinline__ void Output(const Units& units) const {
    StoreRow(static_cast<T*>(layer_.args.y),
             time_ * layer_.directions * layer_.args.batch + row_, units);
  }

  // Its units of `vectors`, which are [directions, count, hidden].
  __device__ __forceinline__ Units Parameters(const float* vectors,
                                              int64_t count,
                                              int64_t which) const {
    return LoadRow(vectors, side_ * count + which);
  }

  // What a gate is a function of: its input plus `adjust(unit, feedback)`, each
  // with its bias, and clipped.
  template <typename Adjust>
  __device__ __forceinline__ Units Total(int gate, Adjust adjust) const {
    const int64_t gates = layer_.gates;
    const float clip = layer_.args.clip;
    Units sum = LoadRow(layer_.inputs, input_row_ * gates + gate);
    const Units bias = Parameters(layer_.bias, 2 * gates, gate);
    const Units feedback = LoadRow(layer_.feedback, row_ * gates + gate);
    const Units more = Parameters(layer_.bias, 2 * gates, gates + gate);
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      sum[i] += bias[i] + adjust(i, feedback[i] + more[i]);
      sum[i] = Clamp(sum[i], -clip, clip);
    }
    return sum;
  }
  __device__ __forceinline__ Units Total(int gate) const {
    return Total(gate, [](int, float feedback) { return feedback; });
  }

 private:
  __device__ __forceinline__ Units LoadRow(const float* matrix,
                                           int64_t row) const {
    const int64_t hidden = layer_.args.hidden;
    return LoadFloats<kSize>(matrix + row * hidden, first_, hidden);
  }
  __device__ __forceinline__ void StoreRow(auto* matrix, int64_t row,
                                           const Units& units) const {
    const int64_t hidden = layer_.args.hidden;
    StoreFloats(matrix + row * hidden, first_, hidden, units);
  }

  const Layer& layer_;
  int64_t step_;
  int64_t row_;    // Of a state.
  int64_t first_;  // Its first unit.
  int64_t side_;   // 1 in the second direction.
  int64_t length_;
  int64_t time_;
  int64_t input_row_;
};

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_CELL_CUH_
