// LSTM, with peepholes and coupled gates.

#include <utility>

#include "kernels/cuda/cell.cuh"

namespace graphir::cuda {
namespace {

// All but the candidate have a peephole.
enum LstmGate : int { kInput, kOutput, kForget, kNewMemory, kLstmGates };
constexpr int kPeepholes = kNewMemory;

struct LstmLayer {
  LstmLayer(const RecurrentArgs& args, Workspace& workspace)
      : layer(args, kLstmGates, workspace),
        num_peepholes(layer.directions * kPeepholes * args.hidden),
        peepholes(workspace.Take(num_peepholes)),
        memory(workspace.Take(layer.state_size())),
        next_memory(workspace.Take(layer.state_size())) {}

  Layer layer;
  int64_t num_peepholes;
  float* peepholes;
  float* memory;
  float* next_memory;
};

template <typename T>
struct LstmTask {
  using Units = Values<T>;

  __device__ __forceinline__ void operator()(int64_t index) const {
    const Layer& layer = lstm.layer;
    const Cell<T> cell(layer, step, index);
    if (cell.has_ended()) {
      cell.Carry(layer.state, layer.next);
      cell.Carry(lstm.memory, lstm.next_memory);
      cell.Output(Units{});
      return;
    }
    Units memory = cell.Load(lstm.memory);
    const auto total = [&](LstmGate gate) {
      const Units peephole = cell.Parameters(lstm.peepholes, kPeepholes, gate);
      return cell.Total(gate, [&](int i, float feedback) {
        return feedback + peephole[i] * memory[i];
      });
    };
    const Units input = total(kInput);
    const Units forget = total(kForget);
    const Units candidate = cell.Total(kNewMemory);
#pragma unroll
    for (int i = 0; i < kPackSize<T>; ++i) {
      const float kept =
          Squashed(layer.args.input_forget ? -input[i] : forget[i]);
      memory[i] = kept * memory[i] + Squashed(input[i]) * tanhf(candidate[i]);
    }
    // This gate sees the new memory, which runtimes do not clip.
    const Units output = total(kOutput);
    Units state;
#pragma unroll
    for (int i = 0; i < kPackSize<T>; ++i)
      state[i] = Squashed(output[i]) * tanhf(memory[i]);
    cell.Store(lstm.next_memory, memory);
    cell.Store(layer.next, state);
    cell.Output(state);
  }

  LstmLayer lstm;
  int64_t step;
};

template <typename T>
Status Recur(LstmLayer lstm, Blas blas, Stream stream) {
  Layer& layer = lstm.layer;
  const RecurrentArgs& args = layer.args;
  GRAPHIR_CUDA_TRY(layer.Begin(blas, stream));
  GRAPHIR_CUDA_TRY(
      layer.Load(args.peepholes, lstm.peepholes, lstm.num_peepholes, stream));
  GRAPHIR_CUDA_TRY(
      layer.Load(args.initial_memory, lstm.memory, layer.state_size(), stream));
  for (int64_t step = 0; step < args.steps; ++step) {
    GRAPHIR_CUDA_TRY(layer.FeedBack(layer.state, kInput, kLstmGates, blas));
    GRAPHIR_CUDA_TRY(
        LaunchEach(Cell<T>::Count(layer), LstmTask<T>{lstm, step}, stream));
    std::swap(layer.state, layer.next);
    std::swap(lstm.memory, lstm.next_memory);
  }
  GRAPHIR_CUDA_TRY(layer.Save(layer.state, args.last, stream));
  return layer.Save(lstm.memory, args.last_memory, stream);
}

}  // namespace

size_t LstmWorkspaceBytes(const RecurrentArgs& args) {
  if (!CheckLayer(args).ok()) return 0;
  Workspace workspace(nullptr);
  const LstmLayer lstm(args, workspace);
  return workspace.bytes();
}

Status Lstm(const RecurrentArgs& args, Blas blas, Stream stream) {
  GRAPHIR_CUDA_TRY(CheckLayer(args));
  GRAPHIR_CUDA_TRY(CheckWorkspace(args.workspace));
  Workspace workspace(args.workspace);
  const LstmLayer lstm(args, workspace);
  return WithFloat(args.type,
                   [&]<typename T>(T) { return Recur<T>(lstm, blas, stream); });
}

}  // namespace graphir::cuda
