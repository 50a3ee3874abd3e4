// LayerNorm, RMSNorm, Softmax, and the reductions that they are made of.

#include "kernels/cuda/math.cuh"
#include "kernels/cuda/rows.cuh"

namespace graphir::cuda {
namespace {

template <typename T, typename AnySlot>
struct NormBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const Row<T, AnySlot> row(team, data);
    // Measuring from an element keeps the digits of a row that lies far from
    // zero, and makes a constant row exactly zero.
    const float origin = centers ? static_cast<float>(*team.RowOf(data)) : 0;
    const float mean =
        centers ? row.Sum([&](float x) { return x - origin; }) / team.width : 0;
    const auto centered = [&](float x) { return x - origin - mean; };
    const float squares =
        row.Sum([&](float x) { return centered(x) * centered(x); });
    const float factor = 1 / sqrtf(squares / team.width + args.epsilon);
    row.Write(
        static_cast<T*>(args.y),
        [&](float x, float gamma, float beta) {
          return centered(x) * factor * gamma + beta;
        },
        static_cast<const T*>(args.gamma), static_cast<const T*>(args.beta));
    if (!team.leads()) return;
    if (args.means) args.means[team.row] = origin + mean;
    if (args.inverse_deviations) args.inverse_deviations[team.row] = factor;
  }

  const T* data;
  NormArgs args;
  bool centers;
};

template <typename T, typename AnySlot>
struct SoftmaxBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const Row<T, AnySlot> row(team, data);
    // A NaN that this skips still reaches the sum.
    const float most = row.Reduce(
        -INFINITY, [](float a, float b) { return fmaxf(a, b); },
        [](float x) { return x; });
    const auto weight = [&](float x) { return ExpFor<T>(x - most); };
    const float factor = 1 / row.Sum(weight);
    row.Write(static_cast<T*>(y), [&](float x) { return weight(x) * factor; });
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

// Runs a Body made of `fields`. `others` are the tensors besides x that it
// reads or writes by the pack.
template <template <typename, typename> typename Body, typename... Fields>
Status Run(DataType type, Rows rows, const void* x,
           std::initializer_list<const void*> others, Stream stream,
           Fields... fields) {
  return WithFloat(type, [&]<typename T>(T) {
    const auto* data = static_cast<const T*>(x);
    bool aligned = AreAligned(data);
    for (const void* other : others)
      aligned &= AreAligned(static_cast<const T*>(other));
    return WithSlot<T>(aligned, rows.width, [&]<typename AnySlot>(AnySlot) {
      return ForEachRow(Body<T, AnySlot>{data, fields...}, rows, data, stream);
    });
  });
}

Status Normalize(const NormArgs& args, bool centers, Stream stream) {
  return Run<NormBody>(args.type, args.rows, args.x,
                       {args.gamma, args.beta, args.y}, stream, args, centers);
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
  return Run<SoftmaxBody>(type, rows, x, {y}, stream, y);
}

Status Reduce(ReduceOp op, DataType type, Rows rows, const void* x, void* y,
              Stream stream) {
  return Run<ReduceBody>(type, rows, x, {}, stream, y, op);
}

}  // namespace graphir::cuda
