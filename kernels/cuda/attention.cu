// Attention, in blocks of queries: a product gives their scores, one kernel
// masks and normalises those, and a second product weighs the values.
//
// The heads that share keys lie next to each other, so their queries are the
// rows of one matrix, and no key is repeated. The weights stay in float32, and
// as cuBLAS multiplies only equal types, 16-bit values are widened to meet
// them.

#include <algorithm>

#include "kernels/cuda/matmul.h"
#include "kernels/cuda/normalize.cuh"
#include "kernels/cuda/workspace.h"

namespace graphir::cuda {
namespace {

constexpr DataType kF32 = DataType::kF32;

struct WeightsBody {
  __device__ __forceinline__ void operator()(const Team& team) const {
    const AttentionMask& mask = args.mask;
    const int64_t row = first_row + team.row;
    const int64_t query = row % args.queries;
    const int64_t head = row / args.queries % args.heads;
    const int64_t entry = row / args.queries / args.heads;
    const auto row_of = [&](const auto& of) {
      return of.data ? of.data + entry * of.batch_stride +
                           head * of.head_stride + query * of.query_stride
                     : nullptr;
    };
    const float* bias = row_of(mask.bias);
    const uint8_t* seen = row_of(mask.seen);
    const int64_t end = FirstHiddenKey(entry, query);
    const auto addend = [&](int64_t key) {
      if (key >= end) return -INFINITY;
      const bool is_seen = !seen || seen[key * mask.seen.key_stride] != 0;
      return (is_seen ? 0 : mask.if_unseen) +
             (bias ? bias[key * mask.bias.key_stride] : 0);
    };
    // The masks are read on each pass, and the scores with them.
    WriteSoftmax(Row<float, Slot<float>, 0>(team, scores), weights,
                 mask.if_all_hidden, [&](float product, int64_t key) {
                   return Capped(product * args.scale) + addend(key);
                 });
  }

  __device__ int64_t FirstHiddenKey(int64_t entry, int64_t query) const {
    const AttentionMask& mask = args.mask;
    int64_t end = mask.lengths ? mask.lengths[entry] : args.keys;
    if (mask.causal)
      end = (mask.lengths ? end - args.queries : mask.past) + query + 1;
    return end < mask.keys ? end : mask.keys;
  }

  __device__ float Capped(float score) const {
    return args.softcap == 0 ? score
                             : args.softcap * tanhf(score / args.softcap);
  }

  AttentionArgs args;
  int64_t first_row;  // Among the queries of all heads and batch entries.
  const float* scores;
  float* weights;
};

// A block is some rows of one matrix of queries, or several whole matrices.
struct Blocks {
  Blocks(const AttentionArgs& args, Workspace& workspace)
      : all_matrices(args.batch * args.kv_heads),
        all_rows(args.heads / args.kv_heads * args.queries) {
    // The width of what is kept in float32 for the sake of a 16-bit type.
    const int64_t wide = args.type == kF32 ? 0 : args.value_channels;
    const int64_t per_row = 2 * args.keys + wide;
    const int64_t per_matrix = args.keys * wide;
    // Each of the four arrays may be padded by almost a pack.
    const int64_t room =
        args.block_bytes / SizeOf(kF32) - int64_t{4} * kPackSize<float>;
    rows = std::clamp<int64_t>((room - per_matrix) / per_row, 1, all_rows);
    matrices = std::clamp<int64_t>(room / (per_matrix + all_rows * per_row), 1,
                                   all_matrices);
    scores = workspace.Take(matrices * rows * args.keys);
    weights = workspace.Take(matrices * rows * args.keys);
    values = workspace.Take(matrices * per_matrix);
    results = workspace.Take(matrices * rows * wide);
  }

  int64_t all_matrices;
  int64_t all_rows;  // Of one matrix.
  int64_t matrices;
  int64_t rows;
  float* scores;
  float* weights;
  float* values;
  float* results;
};

Status CheckHeads(const AttentionArgs& args) {
  for (const int64_t width : {args.channels, args.value_channels, args.keys})
    GRAPHIR_CUDA_TRY(
        CheckSizes({args.batch, args.heads, args.queries, width}, 1));
  for (const int64_t width : {args.channels, args.value_channels})
    GRAPHIR_CUDA_TRY(
        CheckSizes({args.batch, args.kv_heads, args.keys, width}, 1));
  if (args.type == DataType::kF64)
    return Status("Attention does not take float64");
  return args.heads % args.kv_heads == 0
             ? Status()
             : Status("the keys' heads do not divide the queries'");
}

// For the `count` matrices from `first` on.
Status Attend(const AttentionArgs& args, const Blocks& blocks, int64_t first,
              int64_t count, Blas blas, Stream stream) {
  const DataType type = args.type;
  const int64_t keys = args.keys;
  const int64_t channels = args.channels;
  const int64_t width = args.value_channels;
  const void* values = Advanced(args.v, type, first * keys * width);
  if (type != kF32) {
    GRAPHIR_CUDA_TRY(
        Cast(type, kF32, count * keys * width, values, blocks.values, stream));
    values = blocks.values;
  }
  for (int64_t done = 0; done < blocks.all_rows; done += blocks.rows) {
    const int64_t rows = std::min(blocks.rows, blocks.all_rows - done);
    const int64_t first_row = first * blocks.all_rows + done;
    GRAPHIR_CUDA_TRY(
        MatMulInto({.type = type,
                    .result_type = kF32,
                    .batch = count,
                    .m = rows,
                    .n = keys,
                    .k = channels,
                    .a = {Advanced(args.q, type, first_row * channels), false,
                          rows * channels},
                    .b = {Advanced(args.k, type, first * keys * channels), true,
                          keys * channels},
                    .c = blocks.scores},
                   keys, blas));
    GRAPHIR_CUDA_TRY(
        ForEachRow(WeightsBody{args, first_row, blocks.scores, blocks.weights},
                   {count * rows, keys}, blocks.scores, stream));
    void* y = Advanced(args.y, type, first_row * width);
    GRAPHIR_CUDA_TRY(MatMulInto({.type = kF32,
                                 .result_type = kF32,
                                 .batch = count,
                                 .m = rows,
                                 .n = width,
                                 .k = keys,
                                 .a = {blocks.weights, false, rows * keys},
                                 .b = {values, false, keys * width},
                                 .c = type == kF32 ? y : blocks.results},
                                width, blas));
    if (type == kF32) continue;
    GRAPHIR_CUDA_TRY(
        Cast(kF32, type, count * rows * width, blocks.results, y, stream));
  }
  return {};
}

}  // namespace

size_t AttentionWorkspaceBytes(const AttentionArgs& args) {
  if (!CheckHeads(args).ok()) return 0;
  Workspace workspace(nullptr);
  const Blocks blocks(args, workspace);
  return workspace.bytes();
}

Status Attention(const AttentionArgs& args, Blas blas, Stream stream) {
  GRAPHIR_CUDA_TRY(CheckHeads(args));
  GRAPHIR_CUDA_TRY(CheckWorkspace(args.workspace));
  GRAPHIR_CUDA_TRY(Prepare(blas, stream));
  Workspace workspace(args.workspace);
  const Blocks blocks(args, workspace);
  for (int64_t first = 0; first < blocks.all_matrices;
       first += blocks.matrices) {
    const int64_t count =
        std::min(blocks.matrices, blocks.all_matrices - first);
    GRAPHIR_CUDA_TRY(Attend(args, blocks, first, count, blas, stream));
  }
  return {};
}

}  // namespace graphir::cuda
