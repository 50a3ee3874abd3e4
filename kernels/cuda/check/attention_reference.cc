#include <algorithm>
#include <cmath>

#include "kernels/cuda/check/reference.h"

namespace graphir::cuda::check::reference {
namespace {

double MaskAt(const AttentionArgs& args, int64_t entry, int64_t head,
              int64_t query, int64_t key) {
  const AttentionMask& mask = args.mask;
  const int64_t own =
      query + (mask.lengths ? mask.lengths[entry] - args.queries : mask.past);
  if (key >= mask.keys || (mask.lengths && key >= mask.lengths[entry]) ||
      (mask.causal && key > own))
    return -HUGE_VAL;
  const auto element = [&](const auto& of) {
    return of.data[entry * of.batch_stride + head * of.head_stride +
                   query * of.query_stride + key * of.key_stride];
  };
  double addend = mask.bias.data ? element(mask.bias) : 0;
  if (mask.seen.data && element(mask.seen) == 0) addend += mask.if_unseen;
  return addend;
}

}  // namespace

Numbers Attention(const AttentionArgs& args, const Numbers& q, const Numbers& k,
                  const Numbers& v) {
  const int64_t width = args.value_channels;
  Numbers y(args.batch * args.heads * args.queries * width);
  for (int64_t row = 0; row * width < std::ssize(y); ++row) {
    const int64_t head = row / args.queries % args.heads;
    const int64_t entry = row / args.queries / args.heads;
    const int64_t first_key =
        (entry * args.kv_heads + head * args.kv_heads / args.heads) * args.keys;
    Numbers scores(args.keys);
    for (int64_t key = 0; key < args.keys; ++key) {
      double score = args.scale * Dot(&q[row * args.channels],
                                      &k[(first_key + key) * args.channels],
                                      args.channels);
      if (args.softcap != 0)
        score = args.softcap * std::tanh(score / args.softcap);
      scores[key] = score + MaskAt(args, entry, head, row % args.queries, key);
    }
    const Numbers weights = std::ranges::count(scores, -HUGE_VAL) == args.keys
                                ? Numbers(args.keys, args.mask.if_all_hidden)
                                : Softmax({1, args.keys}, scores);
    for (int64_t i = 0; i < args.keys * width; ++i)
      y[row * width + i % width] +=
          weights[i / width] * v[first_key * width + i];
  }
  return y;
}

Numbers Rotary(const RotaryArgs& args, const Numbers& x, const Numbers& cos,
               const Numbers& sin) {
  Numbers y = x;
  for (int64_t token = 0; token < args.batch * args.length; ++token) {
    const int64_t position =
        std::clamp<int64_t>(args.positions[token], 0, args.table_rows - 1);
    for (int64_t head = 0; head < args.heads; ++head) {
      const int64_t row =
          args.by_head
              ? (token / args.length * args.heads + head) * args.length +
                    token % args.length
              : token * args.heads + head;
      for (int64_t pair = 0; pair < args.pairs; ++pair) {
        const int64_t angle = position * args.pairs + pair;
        const int64_t a =
            row * args.channels + (args.interleaved ? 2 * pair : pair);
        const int64_t b = a + (args.interleaved ? 1 : args.pairs);
        y[a] = x[a] * cos[angle] - x[b] * sin[angle];
        y[b] = x[a] * sin[angle] + x[b] * cos[angle];
      }
    }
  }
  return y;
}

}  // namespace graphir::cuda::check::reference
