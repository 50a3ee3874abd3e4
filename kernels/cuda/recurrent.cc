#include "kernels/cuda/recurrent.h"

#include "kernels/cuda/errors.h"
#include "kernels/cuda/matmul.h"

namespace graphir::cuda {

Layer::Layer(const RecurrentArgs& given, int num_gates, Workspace& workspace)
    : args(given),
      gates(num_gates),
      directions(args.directions()),
      inputs(workspace.Take(args.steps * gates * state_size())),
      feedback(workspace.Take(gates * state_size())),
      r(workspace.Take(directions * gates * args.hidden * args.hidden)),
      bias(workspace.Take(directions * 2 * gates * args.hidden)),
      state(workspace.Take(state_size())),
      next(workspace.Take(state_size())) {}

Status Layer::Begin(Blas blas, Stream stream) const {
  const int64_t units = directions * gates * args.hidden;
  GRAPHIR_CUDA_TRY(Load(args.r, r, units * args.hidden, stream));
  GRAPHIR_CUDA_TRY(Load(args.bias, bias, 2 * units, stream));
  GRAPHIR_CUDA_TRY(Load(args.initial, state, state_size(), stream));
  return MatMul({.type = args.type,
                 .result_type = DataType::kF32,
                 .m = args.steps * args.batch,
                 .n = units,
                 .k = args.features,
                 .a = {args.x},
                 .b = {args.w, true},
                 .c = inputs},
                blas, stream);
}

Status Layer::FeedBack(const float* from, int first, int end, Blas blas) const {
  const int64_t hidden = args.hidden;
  return MatMulInto(
      {.type = DataType::kF32,
       .result_type = DataType::kF32,
       .batch = directions,
       .m = args.batch,
       .n = (end - first) * hidden,
       .k = hidden,
       .a = {from, false, args.batch * hidden},
       .b = {r + first * hidden * hidden, true, gates * hidden * hidden},
       .c = feedback + first * hidden},
      gates * hidden, blas);
}

Status Layer::Load(const void* from, float* to, int64_t size,
                   Stream stream) const {
  if (from) return Cast(args.type, DataType::kF32, size, from, to, stream);
  GRAPHIR_CUDA_CALL(cudaMemsetAsync, to, 0, size * sizeof(float), stream);
  return {};
}

Status Layer::Save(const float* from, void* to, Stream stream) const {
  return Cast(DataType::kF32, args.type, state_size(), from, to, stream);
}

Status CheckLayer(const RecurrentArgs& args) {
  GRAPHIR_CUDA_TRY(CheckSizes({args.steps, args.batch, args.hidden}, 1));
  GRAPHIR_CUDA_TRY(CheckSizes({args.hidden, args.features}, 1));
  GRAPHIR_CUDA_TRY(CheckSizes({args.hidden, args.hidden}));
  return args.clip > 0 ? Status() : Status("clip must be positive");
}

}  // namespace graphir::cuda
