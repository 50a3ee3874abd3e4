// GroupQueryAttention: causal attention over a cache, of which each batch entry
// fills its own length.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "lib/eval/cpu/attention.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/standard.h"
#include "lib/targets/onnxruntime/kernels/kernels.h"

namespace graphir::cpu {
namespace group_query {
namespace {

enum Operand : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCos,
  kSin,
  kPositions,
  kBias,
  kSinks,
};

// The new tokens' queries, keys and values.
AttentionOperands ReadOperands(const Args& args) {
  const int64_t heads = args.Int("num_heads");
  const int64_t kv_heads = args.Int("kv_num_heads");
  const Tensor& query = args[kQuery];
  Require(query.rank() == 3, "its query is not of rank 3");
  Require(kv_heads > 0 && kv_heads <= heads && heads <= INT32_MAX &&
              heads % kv_heads == 0,
          "its num_heads is no multiple of its kv_num_heads");
  if (!args.Optional(kKey)) {
    const Tensor all = ByHead(query, heads + 2 * kv_heads);
    return {Sliced(all, 1, 0, heads), Sliced(all, 1, heads, kv_heads),
            Sliced(all, 1, heads + kv_heads, kv_heads)};
  }
  const Ints& dims = args[kKey].dims();
  Require(dims.size() == 3 && dims == args[kValue].dims() &&
              dims[0] == query.dims()[0],
          "its keys and values do not fit its queries");
  if (dims[1] != query.dims()[1])
    Unsupported("another number of new keys than of queries");
  return {ByHead(query, heads), ByHead(args[kKey], kv_heads),
          ByHead(args[kValue], kv_heads)};
}

// Where the tokens of each batch entry lie in the cache.
struct Cache {
  Ints starts;  // Of the new ones.
  Ints ends;    // A prompt's padding comes after that.
  int64_t total;
  int64_t capacity;
  bool is_prompt;
};

Cache ReadCache(const Args& args, int64_t batch, int64_t tokens) {
  const Tensor* past = args.Optional(kPastKey);
  Require(!past == !args.Optional(kPastValue) &&
              (!past ||
               (past->rank() == 4 && past->dims() == args[kPastValue].dims())),
          "its past keys and values do not fit each other");
  const int64_t room = past ? past->dims()[2] : 0;
  const int64_t total = IntOf(args[kTotalLength]);
  Require(tokens > 0 && total >= tokens && total - tokens <= room,
          "its total_sequence_length does not fit its tokens and its past");
  Cache cache = {{}, {}, total, std::max(total, room), tokens == total};
  for (const int64_t last : IntsOf(args[kLastPositions])) {
    Require(last >= (cache.is_prompt ? 0 : tokens - 1) && last < total,
            "its seqlens_k is out of range");
    cache.starts.push_back(cache.is_prompt ? 0 : last + 1 - tokens);
    cache.ends.push_back(last + 1);
  }
  Require(std::ssize(cache.ends) == batch && batch > 0,
          "its seqlens_k does not fit its batch");
  return cache;
}

Tensor PositionsOf(const Args& args, const Cache& cache, int64_t tokens) {
  const Tensor starts =
      Reshaped(Tensor::Int64s(cache.starts), {std::ssize(cache.starts), 1});
  Tensor usual = Standard("Add", {starts, Counting({tokens})});
  const Tensor* given = args.Optional(kPositions);
  if (!given) return usual;
  Require(given->dims() == usual.dims(), "its position_ids do not fit");
  // Of a prompt's, some releases of the runtime read only the first.
  if (cache.is_prompt && IntsOf(*given) != IntsOf(usual))
    Unsupported("a prompt whose position_ids do not count from 0");
  return *given;
}

void Rotate(const Args& args, const Cache& cache, AttentionOperands& x) {
  const bool interleaved = args.Int("rotary_interleaved", 0) == 1;
  if (args.Int("do_rotary", 0) != 1) {
    for (const Operand unused : {kCos, kSin, kPositions}) args.Optional(unused);
    return;
  }
  const Tensor& cos = args[kCos];
  Require(cos.rank() == 2 && cos.num_elements() > 0, "its tables need rank 2");
  const Tensor positions = PositionsOf(args, cache, x.q.dims()[2]);
  for (Tensor* rotated : {&x.q, &x.k}) {
    *rotated =
        Standard("RotaryEmbedding", {*rotated, cos, args[kSin], positions},
                 {{"interleaved", interleaved ? 1 : 0},
                  {"rotary_embedding_dim", 2 * cos.dims()[1]}});
  }
}

// `x`, by head, with zeros after its positions.
Tensor WithLength(const Tensor& x, int64_t length) {
  if (length == x.dims()[2]) return x;
  return Standard(
      "Pad", {x, Tensor::Int64s({0, 0, 0, 0, 0, 0, length - x.dims()[2], 0})});
}

Tensor Present(const Tensor* past, const Tensor& fresh, const Cache& cache) {
  Require(!past || past->dims()[0] == fresh.dims()[0],
          "its past does not fit its batch");
  std::vector<Tensor> entries;
  for (int64_t i = 0; i < fresh.dims()[0]; ++i) {
    Tensor entry = Sliced(fresh, 0, i, 1);
    if (past) {
      entry = Concatenated(
          {Sliced(Sliced(*past, 0, i, 1), 2, 0, cache.starts[i]), entry}, 2);
    }
    entries.push_back(WithLength(entry, cache.capacity));
  }
  return Concatenated(entries, 0);
}

// Minus infinity where a query does not see a key, and else 0.
Tensor CausalMask(const Args& args, const Cache& cache, int64_t tokens) {
  const int64_t window = args.Int("local_window_size", -1);
  if (window == 0) Unsupported("a local_window_size of 0");
  // The runtime moves the window on over the padding.
  if (window > 0 && window < tokens && std::ranges::min(cache.ends) < tokens)
    Unsupported("a padded prompt that is longer than its local_window_size");
  const Output<double> mask({std::ssize(cache.ends), 1, tokens, cache.total});
  std::fill_n(mask.data(), mask.size(), -HUGE_VAL);
  for (int64_t row = 0; row * cache.total < mask.size(); ++row) {
    const int64_t entry = row / tokens;
    const int64_t end =
        std::min(cache.starts[entry] + row % tokens + 1, cache.ends[entry]);
    const int64_t first = window > 0 && end > window ? end - window : 0;
    std::fill_n(mask.data() + row * cache.total + first, end - first, 0);
  }
  return mask.Finish();
}

// A sink takes a share of each softmax, as a key and a value of zeros would.
void AddSinks(const Tensor& sinks, AttentionOperands& x, Tensor& mask) {
  Ints dims = x.ScoreDims();
  Require(sinks.dims() == Ints{dims[1]}, "its head_sink does not fit");
  x.k = WithLength(x.k, dims[3] + 1);
  x.v = WithLength(x.v, dims[3] + 1);
  mask = Broadcast(mask, dims);
  dims[3] = 1;
  const Tensor column =
      Reshaped(Convert(sinks, mask.element_type()), {dims[1], 1, 1});
  mask = Concatenated({mask, Broadcast(column, dims)}, 3);
}

void RefuseOtherForms(const Args& args) {
  if (args.Flag("qk_output")) Unsupported("qk_output");
  if (args.Flag("sliding_window_cache")) Unsupported("sliding_window_cache");
  if (!args.Flag("causal", true)) Unsupported("causal=0");
  for (const char* name : {"k_quant_type", "v_quant_type"}) {
    if (args.String(name, "NONE") != "NONE") Unsupported(name);
  }
}

void Attend(Args& args) {
  RefuseOtherForms(args);
  AttentionOperands x = ReadOperands(args);
  const int64_t tokens = x.q.dims()[2];
  Require(x.q.num_elements() > 0, "its query is empty");
  const Cache cache = ReadCache(args, x.q.dims()[0], tokens);
  Rotate(args, cache, x);
  x.k = Present(args.Optional(kPastKey), x.k, cache);
  x.v = Present(args.Optional(kPastValue), x.v, cache);
  args.Return(x.k, 1);
  args.Return(x.v, 2);
  x.k = Sliced(x.k, 2, 0, cache.total);
  x.v = Sliced(x.v, 2, 0, cache.total);

  Tensor mask = CausalMask(args, cache, tokens);
  if (const Tensor* bias = args.Optional(kBias)) {
    RequireBiasOf(x.ScoreDims(), *bias);
    mask = Standard("Add", {mask, Convert(*bias, mask.element_type())});
  }
  const bool is_smooth = args.Int("smooth_softmax", 0) == 1;
  if (const Tensor* sinks = args.Optional(kSinks)) {
    AddSinks(*sinks, x, mask);
  } else if (is_smooth) {
    const Tensor zero = Tensor::Scalar(mask.element_type(), 0);
    AddSinks(Broadcast(zero, {x.q.dims()[1]}), x, mask);
  }
  Attributes attributes = {
      {"softcap", std::max(args.Float("softcap", 0), 0.0F)}};
  if (const float scale = args.Float("scale", 0); scale != 0)
    attributes.Set("scale", scale);
  args.Return(WithHeadsMerged(
      Standard("Attention", {x.q, x.k, x.v, mask}, attributes)));
}

}  // namespace
}  // namespace group_query

void AddGroupQueryKernels(KernelTable& table) {
  Register(table, "com.microsoft.GroupQueryAttention", group_query::Attend);
}

}  // namespace graphir::cpu
