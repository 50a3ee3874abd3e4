// Checks attention and rotary embeddings.

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "kernels/cuda/check/checks.h"
#include "kernels/cuda/check/reference.h"

namespace graphir::cuda::check {
namespace {

constexpr int64_t kEntries = 2;  // Of a batch.
constexpr int64_t kHeads = 4;

// `set_masks(mask, place)` fills an AttentionMask, with `place(numbers)` for
// each of its tensors. It is called for the device, and for the reference.
void CheckAttentionWith(const Case& c, int64_t kv_heads, float softcap,
                        int64_t queries_per_block, const auto& set_masks) {
  constexpr int64_t kChannels = 8;
  constexpr int64_t kValueChannels = 5;
  const auto [queries, keys] = c.rows;
  const Tensor q =
      c.Input(Random(kEntries * kHeads * queries * kChannels, -1, 1));
  const Tensor k = c.Input(Random(kEntries * kv_heads * keys * kChannels));
  const Tensor v = c.Input(Random(kEntries * kv_heads * keys * kValueChannels));
  const Tensor y = c.Output(kEntries * kHeads * queries * kValueChannels);
  AttentionArgs args{.type = c.type,
                     .batch = kEntries,
                     .heads = kHeads,
                     .kv_heads = kv_heads,
                     .queries = queries,
                     .keys = keys,
                     .channels = kChannels,
                     .value_channels = kValueChannels,
                     .scale = 0.4F,
                     .softcap = softcap,
                     .q = q.data(),
                     .k = k.data(),
                     .v = v.data(),
                     .y = y.data()};
  args.block_bytes = 0;
  const size_t least = AttentionWorkspaceBytes(args);
  args.block_bytes = least + queries_per_block * 2 * keys * sizeof(float);
  const size_t bytes = AttentionWorkspaceBytes(args);
  if (bytes > static_cast<size_t>(args.block_bytes))
    throw std::runtime_error("the workspace is larger than a block");
  std::vector<Memory> memory(1);
  args.workspace = c.Allocate(bytes, memory.front());
  set_masks(args.mask, [&](const auto& numbers) {
    return c.Upload(numbers, memory.emplace_back());
  });
  OrThrow(Attention(args, c.device.blas(), c.stream()));
  set_masks(args.mask, [](const auto& numbers) { return numbers.data(); });
  y.ExpectNear(
      reference::Attention(args, q.numbers(), k.numbers(), v.numbers()), 3);
}

}  // namespace

// The rows are the queries, and their width is the number of keys.
void CheckAttention(const Case& c) {
  const int64_t queries = c.rows.count;
  const int64_t keys = c.rows.width;
  const Numbers random = Random(kHeads * c.rows.size());
  std::vector<float> bias(random.begin(), random.end());
  // The first query of the first head sees nothing.
  std::fill_n(bias.begin(), keys, -INFINITY);
  std::vector<uint8_t> seen(kEntries * keys);
  for (size_t i = 0; i < seen.size(); ++i) seen[i] = i % 3;
  const std::vector<int64_t> lengths = {keys, keys / 2};

  // All in one block, after a past.
  CheckAttentionWith(c, kHeads, 0, 4 * kEntries * kHeads * (queries + 4),
                     [&](AttentionMask& mask, auto) {
                       mask = {.causal = true, .past = keys - queries};
                     });
  // Blocks of several heads, of which the last is short.
  CheckAttentionWith(
      c, kHeads, 0, 3 * queries + 6, [&](AttentionMask& mask, auto place) {
        mask = {.bias = {place(bias), 0, queries * keys, keys, 1},
                .seen = {place(seen), keys, 0, 0, 1},
                .if_unseen = -2,
                .if_all_hidden = NAN};
      });
  // Blocks that end within a head, and take in the next of its group.
  CheckAttentionWith(c, 2, 1.5F, queries + 1,
                     [&](AttentionMask& mask, auto place) {
                       mask = {.seen = {place(seen), keys, 0, 0, 1},
                               .lengths = place(lengths),
                               .causal = true};
                     });
  // One head of keys, and a short mask.
  CheckAttentionWith(
      c, 1, 0, 3 * queries, [&](AttentionMask& mask, auto place) {
        mask = {.bias = {place(bias), 0, 0, keys, 1}, .keys = keys - keys / 3};
      });
}

// The rows are the tokens, and their width is the number of pairs.
void CheckRotary(const Case& c) {
  const auto [length, pairs] = c.rows;
  const int64_t table_rows = length + 2;
  const Tensor cos = c.Input(Random(table_rows * pairs, -1, 1));
  const Tensor sin = c.Input(Random(table_rows * pairs, -1, 1));
  // The first two are out of range.
  std::vector<int64_t> positions = {-1, table_rows};
  for (const double number : Random(kEntries * length - 2, 0, table_rows))
    positions.push_back(static_cast<int64_t>(number));
  Memory memory;
  for (int variant = 0; variant < 4; ++variant) {
    const int64_t channels = 2 * pairs + (variant % 3 == 0 ? 0 : 8);
    const Tensor x =
        c.Input(WithSpecials(Random(kEntries * kHeads * length * channels)));
    const Tensor y = c.Output(std::ssize(x.numbers()));
    RotaryArgs args{c.type,
                    variant / 2 == 1,
                    variant % 2 == 1,
                    kEntries,
                    kHeads,
                    length,
                    channels,
                    pairs,
                    table_rows,
                    x.data(),
                    cos.data(),
                    sin.data(),
                    c.Upload(positions, memory),
                    y.data()};
    OrThrow(Rotary(args, c.stream()));
    args.positions = positions.data();
    y.ExpectNear(
        reference::Rotary(args, x.numbers(), cos.numbers(), sin.numbers()));
  }
}

}  // namespace graphir::cuda::check
