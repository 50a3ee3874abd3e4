// GRU. If the reset comes before the candidate's product, a step is two
// products and two kernels.

#include <utility>

#include "kernels/cuda/cell.cuh"

namespace graphir::cuda {
namespace {

enum Gate : int { kUpdate, kReset, kCandidate, kGates };

template <typename T>
struct GruTask {
  using Units = Values<T>;

  __device__ __forceinline__ void operator()(int64_t index) const {
    const Cell<T> cell(layer, step, index);
    if (cell.has_ended()) {
      cell.Carry(layer.state, layer.next);
      cell.Output(Units{});
      return;
    }
    Units state = cell.Load(layer.state);
    const bool is_linear = layer.args.linear_before_reset;
    const Units reset = only_resets || is_linear ? cell.Total(kReset) : Units{};
    if (only_resets) {
#pragma unroll
      for (int i = 0; i < kPackSize<T>; ++i) state[i] *= Squashed(reset[i]);
      cell.Store(layer.next, state);
      return;
    }
    const Units update = cell.Total(kUpdate);
    const Units candidate = cell.Total(kCandidate, [&](int i, float feedback) {
      return is_linear ? Squashed(reset[i]) * feedback : feedback;
    });
#pragma unroll
    for (int i = 0; i < kPackSize<T>; ++i) {
      state[i] = Squashed(-update[i]) * tanhf(candidate[i]) +
                 Squashed(update[i]) * state[i];
    }
    cell.Store(layer.next, state);
    cell.Output(state);
  }

  Layer layer;
  int64_t step;
  // Then it stops at reset · state, and leaves that in `layer.next`.
  bool only_resets;
};

template <typename T>
Status Recur(Layer layer, Blas blas, Stream stream) {
  GRAPHIR_CUDA_TRY(layer.Begin(blas, stream));
  for (int64_t step = 0; step < layer.args.steps; ++step) {
    const auto run_gates = [&](bool only_resets) {
      return LaunchEach(Cell<T>::Count(layer),
                        GruTask<T>{layer, step, only_resets}, stream);
    };
    if (layer.args.linear_before_reset) {
      GRAPHIR_CUDA_TRY(layer.FeedBack(layer.state, kUpdate, kGates, blas));
    } else {
      GRAPHIR_CUDA_TRY(layer.FeedBack(layer.state, kUpdate, kCandidate, blas));
      GRAPHIR_CUDA_TRY(run_gates(true));
      GRAPHIR_CUDA_TRY(layer.FeedBack(layer.next, kCandidate, kGates, blas));
    }
    GRAPHIR_CUDA_TRY(run_gates(false));
    std::swap(layer.state, layer.next);
  }
  return layer.Save(layer.state, layer.args.last, stream);
}

}  // namespace

size_t GruWorkspaceBytes(const RecurrentArgs& args) {
  if (!CheckLayer(args).ok()) return 0;
  Workspace workspace(nullptr);
  const Layer layer(args, kGates, workspace);
  return workspace.bytes();
}

Status Gru(const RecurrentArgs& args, Blas blas, Stream stream) {
  GRAPHIR_CUDA_TRY(CheckLayer(args));
  GRAPHIR_CUDA_TRY(CheckWorkspace(args.workspace));
  Workspace workspace(args.workspace);
  const Layer layer(args, kGates, workspace);
  return WithFloat(
      args.type, [&]<typename T>(T) { return Recur<T>(layer, blas, stream); });
}

}  // namespace graphir::cuda
