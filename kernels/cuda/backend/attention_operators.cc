// Attention and rotary embeddings, as ONNX and ONNX Runtime each define them.

#include <cmath>
#include <string_view>
#include <vector>

#include "kernels/cuda/backend/operators.h"
#include "lib/eval/cpu/attention.h"
#include "lib/targets/onnxruntime/kernels/kernels.h"

namespace graphir::cuda {
namespace {

using cpu::ByHead;
using cpu::Product;

// Queries, keys and values on the device, as [batch, head, position, channel].
struct Heads {
  Ints ScoreDims() const {
    return {q.dims[0], q.dims[1], q.dims[2], k.dims[2]};
  }

  Result q;
  Result k;
  Result v;
};

Result Put(Call& call, const Tensor& tensor) {
  return {call.Upload(tensor), call.element(), tensor.dims()};
}

Result Converted(Call& call, const Result& x, ElementType element) {
  if (x.element == element) return x;
  Result y = call.Make(x.dims, element);
  Call::Check(Cast(DataTypeOf(x.element), DataTypeOf(element), Product(x.dims),
                   x.data, y.data, call.stream()));
  return y;
}

// `fresh` after the positions of the input `index`, if there is one.
Result AfterPast(Call& call, size_t index, const Result& fresh) {
  const Tensor* given = call.args.Optional(index);
  if (!given) return fresh;
  const Result past = Converted(call, Put(call, *given), fresh.element);
  Ints dims = fresh.dims;
  dims[2] += past.dims[2];
  Result all = call.Make(dims, fresh.element);
  Call::Check(Concat(DataTypeOf(all.element), Product(dims, 0, 2),
                     {{past.data, Product(past.dims, 2)},
                      {fresh.data, Product(fresh.dims, 2)}},
                     all.data, call.stream()));
  return all;
}

// `mask` stays as small as it is, and broadcasts to `scores`.
template <typename T>
PerScore<T> UploadMask(Call& call, ElementType element, const Tensor& mask,
                       const Ints& scores) {
  const Ints strides = cpu::BroadcastStrides(mask.dims(), scores);
  return {call.UploadAs<T>(element, mask), strides[0], strides[1], strides[2],
          strides[3]};
}

// Returns the result, with its heads merged if the queries' were, and then the
// keys and the values.
void Attend(Call& call, const Heads& x, float scale, float softcap,
            const AttentionMask& mask) {
  // An empty past is the only empty tensor that leaves work to do.
  for (const Result* operand : {&x.q, &x.k, &x.v}) {
    if (Product(operand->dims) == 0) cpu::Unsupported("an empty tensor");
  }
  const Ints& dims = x.q.dims;
  const Result y =
      call.Make({dims[0], dims[1], dims[2], x.v.dims[3]}, x.q.element);
  AttentionArgs attention{.type = DataTypeOf(y.element),
                          .batch = dims[0],
                          .heads = dims[1],
                          .kv_heads = x.k.dims[1],
                          .queries = dims[2],
                          .keys = x.k.dims[2],
                          .channels = dims[3],
                          .value_channels = x.v.dims[3],
                          .scale = scale,
                          .softcap = softcap,
                          .mask = mask,
                          .q = x.q.data,
                          .k = x.k.data,
                          .v = x.v.data,
                          .y = y.data};
  attention.workspace = call.Allocate(AttentionWorkspaceBytes(attention));
  Call::Check(Attention(attention, call.blas(), call.stream()));
  const auto rounded = [&](const Result& result) {
    return call.Download(Converted(call, result, call.element()));
  };
  const cpu::Args& args = call.args;
  args.Return(args[0].rank() == 4 ? rounded(y)
                                  : cpu::WithHeadsMerged(rounded(y)));
  if (args.Wants(1)) args.Return(rounded(x.k), 1);
  if (args.Wants(2)) args.Return(rounded(x.v), 2);
}

float UsualScale(const Heads& x) { return 1 / std::sqrt(x.q.dims[3]); }

void RunAttention(Call& call) {
  const cpu::Args& args = call.args;
  if (args.Wants(3)) cpu::Unsupported("the scores as an output");
  const int64_t kv_heads = args.Int("kv_num_heads", 0);
  const Result fresh = Put(call, ByHead(args[1], kv_heads));
  const Heads x{Put(call, ByHead(args[0], args.Int("q_num_heads", 0))),
                AfterPast(call, 4, fresh),
                AfterPast(call, 5, Put(call, ByHead(args[2], kv_heads)))};
  AttentionMask mask{.causal = args.Flag("is_causal"),
                     .past = x.k.dims[2] - fresh.dims[2]};
  if (const Tensor* given = args.Optional(3)) {
    Ints scores = x.ScoreDims();
    // From opset 24 a short mask hides the keys past its end.
    if (args.opset() >= 24) mask.keys = scores[3] = given->dims().back();
    if (given->element_type() == ElementType::kBool) {
      mask.seen = UploadMask<uint8_t>(call, ElementType::kBool, *given, scores);
    } else {
      mask.bias = UploadMask<float>(call, ElementType::kF32, *given, scores);
    }
  }
  if (const Tensor* lengths = args.Optional(6))
    mask.lengths = call.UploadAs<int64_t>(ElementType::kI64, *lengths);
  // As on the CPU, the weights are float32.
  call.Ignore({"softmax_precision", "qk_matmul_output_mode"});
  Attend(call, x, args.Float("scale", UsualScale(x)), args.Float("softcap", 0),
         mask);
}

// Input `index` of MultiHeadAttention by head. With its part of the bias it is
// float32, so that the sum is not rounded.
Result Projection(Call& call, size_t index, int64_t heads) {
  const cpu::Args& args = call.args;
  Result x = Put(call, ByHead(args[index], heads));
  const Tensor* biases = args.Optional(3);
  if (!biases) return x;
  int64_t first = 0;
  for (size_t i = 0; i < index; ++i) first += args[i].dims()[2];
  const Tensor bias = cpu::Sliced(*biases, 0, first, args[index].dims()[2]);
  Result sum = call.Make(x.dims, ElementType::kF32);
  Call::Check(Binary({BinaryOp::kAdd,
                      DataType::kF32,
                      x.dims,
                      {heads, 1, x.dims[3]},
                      Converted(call, x, ElementType::kF32).data,
                      call.UploadAs<float>(ElementType::kF32, bias),
                      sum.data},
                     call.stream()));
  return sum;
}

// Each row of `seen` needs one among its first `count` keys. Otherwise all of a
// query's scores would have -10,000 added, which leaves them three decimals in
// float32, and the node could not be told from a wrong one.
void RequireSeenKey(const Tensor& seen, int64_t count) {
  const std::string_view flags = seen.bytes();
  for (size_t at = 0; at < flags.size(); at += seen.dims().back()) {
    if (flags.substr(at, count).find_first_not_of('\0') ==
        std::string_view::npos)
      cpu::Unsupported("a query that may see only padding");
  }
}

void RunMultiHeadAttention(Call& call) {
  const cpu::Args& args = call.args;
  const int64_t heads = args.Int("num_heads");
  const Heads x{Projection(call, 0, heads),
                AfterPast(call, 6, Projection(call, 1, heads)),
                AfterPast(call, 7, Projection(call, 2, heads))};
  const Ints scores = x.ScoreDims();
  AttentionMask mask{.if_unseen = args.Float("mask_filter_value", -10000),
                     .causal = args.Flag("unidirectional"),
                     .past = scores[3] - scores[2],
                     .if_all_hidden = NAN};
  if (const Tensor* padding = args.Optional(4)) {
    const Tensor seen = cpu::SeenKeys(*padding, scores);
    RequireSeenKey(seen, mask.causal ? mask.past + 1 : scores[3]);
    mask.seen = UploadMask<uint8_t>(call, ElementType::kBool, seen, scores);
  }
  if (const Tensor* bias = args.Optional(5))
    mask.bias = UploadMask<float>(call, ElementType::kF32, *bias, scores);
  const float scale = args.Float("scale", 0);
  Attend(call, x, scale != 0 ? scale : UsualScale(x), 0, mask);
}

// `heads` matters only for a rank of 3. `positions` broadcasts to the tokens.
void Rotate(Call& call, int64_t heads, const Tensor& cos, const Tensor& sin,
            const Tensor& positions) {
  const Tensor& x = call.args[0];
  const Ints& dims = x.dims();
  const bool by_head = x.rank() == 4;
  const int64_t length = dims[x.rank() - 2];
  const Rows table = LastAxisOf(cos);
  call.Ignore({"rotary_embedding_dim"});
  const Result y = call.Make(dims);
  Call::Check(Rotary(
      {.type = call.type(),
       .interleaved = call.args.Flag("interleaved"),
       .by_head = by_head,
       .batch = dims[0],
       .heads = by_head ? dims[1] : heads,
       .length = length,
       .channels = by_head ? dims[3] : dims[2] / heads,
       .pairs = table.width,
       .table_rows = table.count,
       .x = call.Upload(x),
       .cos = call.Upload(cos),
       .sin = call.Upload(sin),
       .positions = call.UploadAs<int64_t>(
           ElementType::kI64, cpu::Broadcast(positions, {dims[0], length})),
       .y = y.data},
      call.stream()));
  call.args.Return(call.Download(y));
}

// Without positions, the tables have a row for each token.
void RunRotary(Call& call) {
  const cpu::Args& args = call.args;
  const Ints& table = args[1].dims();
  const Tensor* positions = args.Optional(3);
  Rotate(call, args.Int("num_heads", 0), args[1], args[2],
         positions ? *positions : cpu::Counting({table[0], table[1]}));
}

void RunRuntimeRotary(Call& call) {
  const cpu::Args& args = call.args;
  const Ints& dims = args[0].dims();
  const int64_t heads = args.Int("num_heads", 0);
  // The CPU takes only their defaults.
  call.Ignore({"is_packed_batching", "scale"});
  // One number is the position of the first token.
  Rotate(call, heads != 0 ? heads : dims.back() / 2 / args[2].dims()[1],
         args[2], args[3],
         args[1].rank() == 2
             ? args[1]
             : cpu::Counting({dims.rbegin()[1]}, cpu::IntOf(args[1])));
}

}  // namespace

OperatorTable AttentionOperators() {
  return {
      {Op("Attention"), {.run = RunAttention, .takes_empty = true}},
      {Op("RotaryEmbedding"), {RunRotary}},
      {ort::kMultiHeadAttention,
       {.run = RunMultiHeadAttention, .takes_empty = true}},
      {ort::kRotaryEmbedding, {RunRuntimeRotary}},
  };
}

}  // namespace graphir::cuda
