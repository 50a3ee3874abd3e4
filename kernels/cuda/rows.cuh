// The kernel behind every operator that works along rows. A team of threads
// takes each row, and a Body says what to do with it:
//
//   struct Center {
//     __device__ void operator()(const Team& team) const {
//       const Row<T> row(team, x);
//       const float mean = row.Sum([](float x) { return x; }) / team.width;
//       row.Write(y, [&](float x) { return x - mean; });
//     }
//   };
//
// Every thread of a block must reach each reduction, so a Body may not put one
// behind a branch that depends on its row.

#ifndef GRAPHIR_KERNELS_CUDA_ROWS_CUH_
#define GRAPHIR_KERNELS_CUDA_ROWS_CUH_

#include <initializer_list>

#include "kernels/cuda/pack.cuh"

// A block's dynamic shared memory.
extern __shared__ uint4 graphir_shared_memory[];

namespace graphir::cuda {

inline constexpr int kWarpSize = 32;
inline constexpr int kMaxTeamSize = 512;
// What a team is sized to give each of its threads.
inline constexpr int kRowPacksPerThread = 4;

// Either a power of two of one warp's lanes, or all of a block.
struct Team {
  // Each member gets the same result, bit for bit, if `combine` is commutative.
  template <typename Value, typename Combine>
  __device__ __forceinline__ Value Reduce(Value value, Combine combine) const {
#pragma unroll
    for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
      if (distance < size) value = combine(value, Exchange(value, distance));
    }
    if (size <= kWarpSize) return value;
    auto* of_warp = reinterpret_cast<Value*>(graphir_shared_memory);
    if (rank % kWarpSize == 0) of_warp[rank / kWarpSize] = value;
    __syncthreads();
    value = of_warp[0];
#pragma unroll 1
    for (int warp = 1; warp < size / kWarpSize; ++warp)
      value = combine(value, of_warp[warp]);
    // The next reduction writes to the same places.
    __syncthreads();
    return value;
  }

  // Whether this is the thread to write what there is one of for each row.
  __device__ bool leads() const { return rank == 0 && !spare; }

  template <typename T>
  __device__ T* RowOf(T* matrix) const {
    return matrix + row * width;
  }

  int64_t row;
  int64_t width;
  int rank;
  int size;
  // A team for which no row is left repeats the last one and writes nothing.
  // That keeps its lanes in step with the rest of their warp.
  bool spare;

 private:
  template <typename Value>
  __device__ __forceinline__ static Value Exchange(Value value, int distance) {
    constexpr int kWords = sizeof(Value) / sizeof(uint32_t);
    static_assert(sizeof(Value) <= sizeof(Pack));
    auto words = BitCast<Array<uint32_t, kWords>>(value);
#pragma unroll
    for (int i = 0; i < kWords; ++i)
      words[i] = __shfl_xor_sync(0xffffffff, words[i], distance);
    return BitCast<Value>(words);
  }
};

// One thread's share of a row. Its first kHeld packs stay in registers, so a
// row that fits is read from memory once; the others are read on every pass.
//
// A function that is given to it takes an element, and the same column of each
// of `others`, where null stands for zeros. It may take the column's index as a
// last argument. It must have no effects, as it also runs on padding.
template <typename T, typename AnySlot = Slot<T>,
          int kHeld = kRowPacksPerThread>
class Row {
 public:
  __device__ __forceinline__ Row(const Team& team, const T* matrix)
      : team_(team), data_(team.RowOf(matrix)) {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      const AnySlot slot = SlotAt(i);
      held_[i] = slot.empty() ? Pack{} : slot.Load(data_);
    }
  }

  // `neutral` changes nothing when it is combined with a value.
  template <typename Value, typename Combine, typename Term, typename... Others>
  __device__ __forceinline__ Value Reduce(Value neutral, Combine combine,
                                          Term term,
                                          const Others*... others) const {
    Value total = neutral;
    ForEachPack([&](AnySlot slot, Pack pack) {
      const auto terms = Apply<Value>(term, slot, Widen<T>(pack),
                                      Widen<T>(LoadOptional(slot, others))...);
      Value part = slot.has(0) ? terms[0] : neutral;
#pragma unroll
      for (int i = 1; i < kPackSize<T>; ++i)
        part = combine(part, slot.has(i) ? terms[i] : neutral);
      total = combine(total, part);
    });
    return team_.Reduce(total, combine);
  }

  template <typename Value = float, typename Term, typename... Others>
  __device__ __forceinline__ Value Sum(Term term,
                                       const Others*... others) const {
    const auto add = [](Value a, Value b) { return a + b; };
    return Reduce(Value{}, add, term, others...);
  }

  // To the team's row of `matrix`.
  template <typename Function, typename... Others>
  __device__ __forceinline__ void Write(T* matrix, Function function,
                                        const Others*... others) const {
    if (team_.spare) return;
    ForEachPack([&](AnySlot slot, Pack pack) {
      slot.Store(
          team_.RowOf(matrix),
          Narrow<T>(Apply<Wide<T>>(function, slot, Widen<T>(pack),
                                   Widen<T>(LoadOptional(slot, others))...)));
    });
  }

 private:
  __device__ AnySlot SlotAt(int64_t index) const {
    return AnySlot::Of(data_, index * team_.size + team_.rank, team_.width);
  }

  template <typename Visit>
  __device__ __forceinline__ void ForEachPack(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kHeld; ++i) {
      const AnySlot slot = SlotAt(i);
      if (!slot.empty()) visit(slot, held_[i]);
    }
#pragma unroll 1
    for (int64_t i = kHeld;; ++i) {
      const AnySlot slot = SlotAt(i);
      if (slot.empty()) break;
      visit(slot, slot.Load(data_));
    }
  }

  template <typename Result, typename Function, typename... Operands>
  __device__ __forceinline__ static Array<Result, kPackSize<T>> Apply(
      Function function, AnySlot slot, const Operands&... operands) {
    Array<Result, kPackSize<T>> results;
#pragma unroll
    for (int i = 0; i < kPackSize<T>; ++i) {
      if constexpr (std::is_invocable_v<Function, decltype(operands[0])...>) {
        results[i] = function(operands[i]...);
      } else {
        results[i] = function(operands[i]..., slot.column(i));
      }
    }
    return results;
  }

  Team team_;
  const T* data_;
  Array<Pack, kHeld == 0 ? 1 : kHeld> held_{};
};

// A block has its teams along y. Unless the bounds say that one block on a
// multiprocessor will do, ptxas spills registers to make room for a second.
template <typename Body>
__global__ void __launch_bounds__(kMaxTeamSize, 1)
    RowKernel(Rows rows, const __grid_constant__ Body body) {
  for (int64_t base = int64_t{blockIdx.x} * blockDim.y; base < rows.count;
       base += int64_t{gridDim.x} * blockDim.y) {
    const int64_t row = base + threadIdx.y;
    const bool spare = row >= rows.count;
    body(Team{spare ? rows.count - 1 : row, rows.width,
              static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x),
              spare});
  }
}

inline int TeamSizeFor(int64_t packs) {
  const int64_t wanted = DivideUp(packs, kRowPacksPerThread);
  if (wanted >= kMaxTeamSize) return kMaxTeamSize;
  if (wanted > kWarpSize) return DivideUp(wanted, kWarpSize) * kWarpSize;
  // Eight lanes read a whole cache line at a time.
  int size = 1;
  while (size < wanted || (size < 8 && size < packs)) size *= 2;
  return size;
}

// `x` is the matrix that the body makes a Row of.
template <typename T, typename Body>
Status ForEachRow(const Body& body, Rows rows, const T* x, Stream stream) {
  constexpr int kThreadsForSmallTeams = 128;
  GRAPHIR_CUDA_TRY(CheckSizes({rows.count, rows.width}));
  GRAPHIR_CUDA_TRY(CheckSizes({rows.width}, 1));
  const int size = TeamSizeFor(PacksPerRow(x, rows, rows.width));
  const int teams = size > kWarpSize ? 1 : kThreadsForSmallTeams / size;
  return Launch(RowKernel<Body>,
                {DivideUp(rows.count, teams), dim3(size, teams),
                 size / kWarpSize * sizeof(Pack)},
                stream, rows, body);
}

// Runs a Body made of `fields`. `others` are the tensors besides x that it
// reads or writes by the pack.
template <template <typename, typename> typename Body, typename... Fields>
Status RunRows(DataType type, Rows rows, const void* x,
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

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_ROWS_CUH_
