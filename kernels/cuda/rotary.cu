// Rotary embeddings. A row is the channels of one head of one token, and each
// channel becomes itself · cos ± its partner · sin.

#include "kernels/cuda/map.cuh"
#include "kernels/cuda/math.cuh"

namespace graphir::cuda {
namespace {

template <typename T>
struct RotaryMap {
  struct Operands {
    Pack own;
    Pack partners;
    Pack cosines;
    Pack sines;
    // A bit for each lane: whether it is in a pair, and the first of it.
    uint32_t turned;
    uint32_t first;
  };

  bool IsAligned() const {
    return AreAligned(x, cos, sin) && args.pairs % kPackSize<T> == 0;
  }

  template <typename AnySlot>
  __device__ __forceinline__ Operands Fetch(int64_t row, AnySlot slot) const {
    const int64_t pairs = args.pairs;
    const T* head = x + row * args.channels;
    const int64_t angles = PositionOf(row) * pairs;
    Operands operands{};
    operands.own = slot.Load(head);
    if (slot.column(0) >= 2 * pairs) return operands;
    if (std::is_same_v<AnySlot, WholeSlot<T>> && !args.interleaved) {
      // The pack lies within one half, so its partners are a pack too.
      const bool is_first = slot.column(0) < pairs;
      const WholeSlot<T> pair{slot.column(0) - (is_first ? 0 : pairs), true};
      operands.partners = pair.Load(is_first ? head + pairs : head);
      operands.cosines = pair.Load(cos + angles);
      operands.sines = pair.Load(sin + angles);
      operands.turned = ~0U;
      operands.first = is_first ? ~0U : 0;
      return operands;
    }
    Array<T, kPackSize<T>> partners{};
    Array<T, kPackSize<T>> cosines{};
    Array<T, kPackSize<T>> sines{};
#pragma unroll
    for (int i = 0; i < kPackSize<T>; ++i) {
      const int64_t column = slot.column(i);
      if (column >= 2 * pairs) continue;
      const bool is_first = args.interleaved ? column % 2 == 0 : column < pairs;
      const int64_t gap = args.interleaved ? 1 : pairs;
      const int64_t pair =
          args.interleaved ? column / 2 : column - (is_first ? 0 : pairs);
      partners[i] = head[is_first ? column + gap : column - gap];
      cosines[i] = cos[angles + pair];
      sines[i] = sin[angles + pair];
      operands.turned |= 1U << i;
      operands.first |= is_first ? 1U << i : 0;
    }
    operands.partners = BitCast<Pack>(partners);
    operands.cosines = BitCast<Pack>(cosines);
    operands.sines = BitCast<Pack>(sines);
    return operands;
  }

  __device__ __forceinline__ Pack Compute(const Operands& operands) const {
    Values<T> values = Widen<T>(operands.own);
    const Values<T> partners = Widen<T>(operands.partners);
    const Values<T> cosines = Widen<T>(operands.cosines);
    const Values<T> sines = Widen<T>(operands.sines);
#pragma unroll
    for (int i = 0; i < kPackSize<T>; ++i) {
      const float sine = (operands.first >> i & 1) != 0 ? -sines[i] : sines[i];
      if ((operands.turned >> i & 1) != 0)
        values[i] = values[i] * cosines[i] + partners[i] * sine;
    }
    return Narrow<T>(values);
  }

  __device__ __forceinline__ int64_t PositionOf(int64_t row) const {
    const int64_t token =
        args.by_head
            ? row / (args.heads * args.length) * args.length + row % args.length
            : row / args.heads;
    return Clamp<int64_t>(args.positions[token], 0, args.table_rows - 1);
  }

  const T* x;
  const T* cos;
  const T* sin;
  RotaryArgs args;
};

}  // namespace

Status Rotary(const RotaryArgs& args, Stream stream) {
  GRAPHIR_CUDA_TRY(
      CheckSizes({args.batch, args.heads, args.length, args.channels}, 1));
  GRAPHIR_CUDA_TRY(CheckSizes({args.table_rows, args.pairs}, 1));
  if (2 * args.pairs > args.channels)
    return Status("the tables have more pairs than a head has");
  const Rows rows{args.batch * args.heads * args.length, args.channels};
  return WithFloat(args.type, [&]<typename T>(T) {
    return Map(RotaryMap<T>{static_cast<const T*>(args.x),
                            static_cast<const T*>(args.cos),
                            static_cast<const T*>(args.sin), args},
               rows, static_cast<T*>(args.y), rows.width, stream);
  });
}

}  // namespace graphir::cuda
