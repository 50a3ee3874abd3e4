// MultiHeadAttention, and the two operators that also make its projections.

#include <cmath>
#include <numeric>

#include "lib/eval/cpu/attention.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/matrix.h"
#include "lib/eval/cpu/standard.h"
#include "lib/targets/onnxruntime/kernels/kernels.h"

namespace graphir::cpu {
namespace {

// The result with its heads merged. `mask` and `addend` may be null.
Tensor AttendMasked(const Args& args, const AttentionOperands& x,
                    const Tensor* mask, const Tensor* addend) {
  const auto number = [](double value) {
    return Tensor::Scalar(ElementType::kF64, value);
  };
  const Ints scores = x.ScoreDims();
  const Tensor hidden = number(args.Float("mask_filter_value", -10000));
  Tensor bias = number(0);
  if (mask) bias = Standard("Where", {SeenKeys(*mask, scores), bias, hidden});
  if (args.Flag("unidirectional")) {
    const Tensor positions = Counting({scores[2], 1}, scores[3] - scores[2]);
    const Tensor is_later =
        Standard("Greater", {Counting({scores[3]}), positions});
    bias = Standard("Where", {is_later, number(-HUGE_VAL), bias});
  }
  if (addend) {
    RequireBiasOf(scores, *addend);
    bias = Standard("Add", {bias, Convert(*addend, ElementType::kF64)});
  }
  const float scale = args.Float("scale", 0);
  return WithHeadsMerged(AttendWithBias(
      x, scale != 0 ? scale : 1 / std::sqrt(x.q.dims()[3]), bias));
}

// Input `index` of MultiHeadAttention by head, with its part of the bias.
Tensor Projection(const Args& args, size_t index, int64_t heads) {
  const Tensor& x = args[index];
  const Tensor* bias = args.Optional(3);
  if (!bias) return ByHead(x, heads);
  Ints widths;
  for (const size_t i : {0, 1, 2}) {
    if (args[i].rank() != 3) Unsupported("a bias for keys that are by head");
    widths.push_back(args[i].dims()[2]);
  }
  Require(bias->dims() == Ints{widths[0] + widths[1] + widths[2]},
          "its bias does not fit its queries, keys and values");
  const int64_t first = std::reduce(widths.data(), widths.data() + index);
  const Input<double> terms(x);
  const Input<double> biases(*bias);
  const Output<double> sums(x.dims());
  for (int64_t i = 0; i < sums.size(); ++i)
    sums.data()[i] = terms[i] + biases[first + i % widths[index]];
  return ByHead(sums.Finish(x.element_type()), heads);
}

void MultiHeadAttention(Args& args) {
  if (args[0].rank() != 3 || !args.Optional(2)) Unsupported("packed input");
  const bool has_past = args.Optional(6) || args.Optional(7);
  // The kernel joins a past to the keys only as it writes the presents.
  if (has_past && !(args.Wants(1) && args.Wants(2)))
    Unsupported("a past without both presents");
  Require(args[1].rank() == args[2].rank(),
          "its keys and values differ in rank");
  const int64_t heads = args.Int("num_heads");
  const AttentionOperands x = {
      Projection(args, 0, heads),
      AfterPast(args.Optional(6), Projection(args, 1, heads)),
      AfterPast(args.Optional(7), Projection(args, 2, heads))};
  Require(x.k.dims()[1] == heads, "its keys do not have ", heads, " heads");
  Require(
      x.k.dims() == x.v.dims() || (!has_past && args[1].rank() == 3),
      "with a past, or by head, its values need as many channels as its keys");
  if (args.Flag("unidirectional") && args[1].dims() != args[0].dims())
    Unsupported("unidirectional attention to other keys than the queries' own");
  args.Return(AttendMasked(args, x, args.Optional(4), args.Optional(5)));
  args.Return(x.k, 1);
  args.Return(x.v, 2);
}

// `packed` has the queries, keys and values side by side, and `past` the keys
// on top of the values. The results are of the type `element`.
void AttendToSelf(Args& args, const Tensor& packed, ElementType element,
                  const Tensor* mask, const Tensor* past,
                  const Tensor* addend) {
  if (args.Flag("do_rotary")) Unsupported("do_rotary");
  if (args.Flag("past_present_share_buffer"))
    Unsupported("past_present_share_buffer");
  Require(packed.rank() == 3, "its input is not of rank 3");
  const int64_t heads = args.Int("num_heads");
  const Ints widths =
      args.Get<Ints>("qkv_hidden_sizes", Ints(3, packed.dims()[2] / 3));
  Require(widths.size() == 3, "its qkv_hidden_sizes are not three");
  const std::vector<Tensor> parts =
      Standard("Split", {packed, Tensor::Int64s(widths)}, {{"axis", 2}}, 3);
  Require(!past || (past->rank() == 5 && past->dims()[0] == 2),
          "its past is not a pair of keys and values");
  Require(!past || args.Wants(1), "it has a past but no present");
  const auto with_past = [&](int64_t index) {
    Tensor fresh = ByHead(parts[index + 1], heads);
    if (!past) return fresh;
    const Tensor earlier =
        Reshaped(Sliced(*past, 0, index, 1),
                 Ints(past->dims().begin() + 1, past->dims().end()));
    return Concatenated({Unrounded(earlier), fresh}, 2);
  };
  const AttentionOperands x = {ByHead(parts[0], heads), with_past(0),
                               with_past(1)};
  args.Return(Convert(AttendMasked(args, x, mask, addend), element));
  if (args.Wants(1)) args.Return(Convert(Stacked({x.k, x.v}, 0), element), 1);
}

void ProjectAndAttend(Args& args) {
  Require(args[1].rank() == 2, "its weights are not a matrix");
  RequireSameType(args[0], args[1]);
  const Tensor packed = WithBias(MatMul(Unrounded(args[0]), Unrounded(args[1])),
                                 args.Optional(2));
  AttendToSelf(args, packed, args[0].element_type(), args.Optional(3),
               args.Optional(4), args.Optional(5));
}

void QAttention(Args& args) {
  Require(args[1].rank() == 2, "its weights are not a matrix");
  const Tensor packed =
      ScaledProduct({args[0], Unrounded(args[3]), DatumAt(args, 6)},
                    {args[1], Unrounded(args[4]), DatumAt(args, 7)}, &args[2]);
  AttendToSelf(args, packed, args[2].element_type(), args.Optional(5),
               args.Optional(8), nullptr);
}

}  // namespace

Tensor SeenKeys(const Tensor& mask, const Ints& scores) {
  const int64_t batch = scores[0];
  const int64_t keys = scores[3];
  const Tensor numbers = Convert(mask, ElementType::kI64);
  if (mask.dims() == Ints{batch}) {
    return Standard("Less",
                    {Counting({keys}), Reshaped(numbers, {batch, 1, 1, 1})});
  }
  const bool is_per_query = mask.dims() == Ints{batch, scores[2], keys};
  if (!is_per_query && mask.dims() != Ints{batch, keys})
    Unsupported("a mask of ", mask.type().ToString());
  return Standard(
      "Greater",
      {Reshaped(numbers, {batch, 1, is_per_query ? scores[2] : 1, keys}),
       Tensor::Scalar(ElementType::kI64, 0)});
}

void RequireBiasOf(const Ints& scores, const Tensor& bias) {
  Require(bias.rank() == 4 && bias.dims()[2] == scores[2] &&
              bias.dims()[3] == scores[3] &&
              BroadcastDims(bias.dims(), scores) == scores,
          "its attention_bias does not fit its queries and keys");
}

void AddMultiHeadKernels(KernelTable& table) {
  Register(table, "com.microsoft.Attention", ProjectAndAttend);
  Register(table, "com.microsoft.MultiHeadAttention", MultiHeadAttention);
  Register(table, "com.microsoft.QAttention", QAttention);
}

}  // namespace graphir::cpu
