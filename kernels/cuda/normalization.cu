// LayerNorm, RMSNorm, Softmax, and the reductions that they are made of.

#include "kernels/cuda/normalize.cuh"

namespace graphir::cuda {
namespace {

template <typename T, typename AnySlot>
struct NormBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    WriteNorm(team, Row<T, AnySlot>(team, data), args, centers);
  }

  const T* data;
  NormArgs args;
  bool centers;
};

template <typename T, typename AnySlot>
struct SoftmaxBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    WriteSoftmax(Row<T, AnySlot>(team, data), static_cast<T*>(y), NAN,
                 [](float x, int64_t) { return x; });
  }

  const T* data;
  void* y;
};

template <typename T, typename AnySlot>
struct ReduceBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const Row<T, AnySlot> row(team, data);
    const auto itself = [](float x) { return x; };
    const auto larger = [](float a, float b) { return Max(a, b); };
    const float total = op == ReduceOp::kMax
                            ? row.Reduce(-INFINITY, larger, itself)
                            : row.Sum(itself);
    const float result = op == ReduceOp::kMean ? total / team.width : total;
    if (team.leads()) static_cast<T*>(y)[team.row] = static_cast<T>(result);
  }

  const T* data;
  void* y;
  ReduceOp op;
};

Status Normalize(const NormArgs& args, bool centers, Stream stream) {
  return RunRows<NormBody>(args.type, args.rows, args.x,
                           {args.gamma, args.beta, args.y}, stream, args,
                           centers);
}

}  // namespace

Status LayerNorm(const NormArgs& args, Stream stream) {
  return Normalize(args, true, stream);
}

Status RmsNorm(const NormArgs& args, Stream stream) {
  return Normalize(args, false, stream);
}

Status Softmax(DataType type, Rows rows, const void* x, void* y,
               Stream stream) {
  return RunRows<SoftmaxBody>(type, rows, x, {y}, stream, y);
}

Status Reduce(ReduceOp op, DataType type, Rows rows, const void* x, void* y,
              Stream stream) {
  return RunRows<ReduceBody>(type, rows, x, {}, stream, y, op);
}

}  // namespace graphir::cuda
