// GroupNorm, in two kernels: the moments of each group, and then each channel's
// result. Groups are few and long, so only the second can fill the device.

#include "kernels/cuda/map.cuh"
#include "kernels/cuda/normalize.cuh"

namespace graphir::cuda {
namespace {

template <typename T, typename AnySlot>
struct MomentsBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const Moments own =
        MomentsOf(team, Row<T, AnySlot>(team, data), data, true, epsilon);
    if (team.leads()) moments[team.row] = own;
  }

  const T* data;
  Moments* moments;
  float epsilon;
};

// A row is one channel of one image.
template <typename T>
struct ChannelMap {
  struct Operands {
    Pack x;
    Moments moments;
    float gamma;
    float beta;
  };

  bool IsAligned() const { return AreAligned(data); }

  __device__ __forceinline__ Operands Fetch(int64_t row, auto slot) const {
    const int64_t channel = row % args.channels;
    return {slot.Load(data + row * args.plane),
            static_cast<const Moments*>(args.workspace)[row / group_size],
            static_cast<float>(static_cast<const T*>(args.gamma)[channel]),
            static_cast<float>(static_cast<const T*>(args.beta)[channel])};
  }

  __device__ __forceinline__ Pack Compute(const Operands& of) const {
    return Lanewise<T>(
        [&](float x) { return of.moments.Normalized(x) * of.gamma + of.beta; },
        Widen<T>(of.x));
  }

  const T* data;
  GroupNormArgs args;
  int64_t group_size;
};

Status CheckGroups(const GroupNormArgs& args) {
  GRAPHIR_CUDA_TRY(CheckSizes({args.batch, args.channels, args.plane}, 1));
  return args.groups > 0 && args.channels % args.groups == 0
             ? Status()
             : Status("the groups do not divide the channels");
}

}  // namespace

size_t GroupNormWorkspaceBytes(const GroupNormArgs& args) {
  return CheckGroups(args).ok() ? args.batch * args.groups * sizeof(Moments)
                                : 0;
}

Status GroupNorm(const GroupNormArgs& args, Stream stream) {
  GRAPHIR_CUDA_TRY(CheckGroups(args));
  GRAPHIR_CUDA_TRY(CheckWorkspace(args.workspace));
  const int64_t group_size = args.channels / args.groups;
  GRAPHIR_CUDA_TRY(RunRows<MomentsBody>(
      args.type, {args.batch * args.groups, group_size * args.plane}, args.x,
      {}, stream, static_cast<Moments*>(args.workspace), args.epsilon));
  return WithFloat(args.type, [&]<typename T>(T) {
    return Map(ChannelMap<T>{static_cast<const T*>(args.x), args, group_size},
               {args.batch * args.channels, args.plane},
               static_cast<T*>(args.y), args.plane, stream);
  });
}

}  // namespace graphir::cuda
