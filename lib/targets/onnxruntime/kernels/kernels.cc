// ONNX Runtime's own operators. Each asks of its inputs what the runtime's CPU
// kernel does, and then runs standard ones.

#include "lib/targets/onnxruntime/kernels/kernels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "lib/eval/cpu/attention.h"
#include "lib/eval/cpu/convolution.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/standard.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::cpu {
namespace {

void BiasedGelu(Args& args, const Tensor* bias, const char* approximate) {
  Require(args[0].rank() > 0, "its input is a scalar");
  if (bias) RequireSameType(args[0], *bias);
  const Tensor x = WithBias(Unrounded(args[0]), bias);
  args.Return(Convert(Standard("Gelu", {x}, {{"approximate", approximate}}),
                      args[0].element_type()));
}

void FusedConv(Args& args) {
  const std::string activation = args.String("activation", "");
  if (activation != "Relu") Unsupported("activation '", activation, "'");
  args.Return(Standard(
      "Relu", {Convolution(args, args[0], args[1], args.Optional(2))}));
}

// Normalises the rows of input + skip + bias.
void NormalizeSum(Args& args, bool centers) {
  const Ints& dims = args[0].dims();
  Require(dims.size() == 2 || dims.size() == 3,
          "its input is not of rank 2 or 3");
  const float epsilon = args.Float("epsilon", 1e-12F);
  Require(epsilon >= 0, "its epsilon is negative");
  Require(args[1].rank() >= 2 &&
              std::ranges::equal(std::span(args[1].dims()).last(2),
                                 std::span(dims).last(2)),
          "its skip and its input differ in their last two axes");
  if (args.Wants(1) || args.Wants(2)) Unsupported("an output of statistics");
  RequireSameType(args[0], args[1]);
  const Tensor sum = WithBias(
      Standard("Add",
               {Unrounded(args[0]), Broadcast(Unrounded(args[1]), dims)}),
      args.Optional(centers ? 4 : 3));
  std::vector<Datum> operands = {sum, RowOf(sum, args[2])};
  if (const Tensor* shift = centers ? args.Optional(3) : nullptr)
    operands.emplace_back(RowOf(sum, *shift));
  const Tensor y = Standard(centers ? "LayerNormalization" : "RMSNormalization",
                            operands, {{"epsilon", epsilon}});
  args.Return(Convert(y, args[0].element_type()));
  if (args.Wants(3)) args.Return(Convert(sum, args[0].element_type()), 3);
}

void RotaryByPositions(Args& args) {
  const Tensor& x = args[0];
  Tensor positions = args[1];
  const Tensor& cos = args[2];
  if (args.Flag("is_packed_batching")) Unsupported("packed batching");
  // The kernel takes any other number for 0.
  if (args.Flag("interleaved") && args.Int("interleaved") != 1)
    Unsupported("an interleaved other than 0 or 1");
  if (args.Float("scale", 1) != 1) Unsupported("a scale");
  Require(cos.rank() == 2 && cos.dims()[1] > 0, "its tables need rank 2");
  Require(x.rank() == 3 || x.rank() == 4, "its input is not of rank 3 or 4");
  int64_t heads = args.Int("num_heads", 0);
  const int64_t width = args.Int("rotary_embedding_dim", 0);
  Require(heads > 0 || width == 0, "its rotary_embedding_dim needs num_heads");
  if (heads == 0 && x.rank() == 3) heads = x.dims()[2] / 2 / cos.dims()[1];
  const int64_t length = x.dims()[x.rank() - 2];
  Require(length <= cos.dims()[0],
          "its tables have fewer rows than a sequence has tokens");
  // One number is the position of the first token.
  if (positions.rank() < 2 && positions.num_elements() == 1) {
    Require(IntOf(positions) <= cos.dims()[0], "its position is out of range");
    positions = Counting({length}, IntOf(positions));
  } else {
    Require(positions.dims() == Ints{x.dims()[0], length},
            "its positions do not fit ", x.type());
  }
  args.Return(Standard("RotaryEmbedding", {x, cos, args[3], positions},
                       {{"interleaved", args.Int("interleaved", 0)},
                        {"num_heads", heads},
                        {"rotary_embedding_dim", width}}));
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
  if (args.Flag("unidirectional")) Unsupported("unidirectional attention");
  if (args.Optional(4)) Unsupported("key_padding_mask");
  args.Float("mask_filter_value", 0);  // Only those two use it.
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
  const float given_scale = args.Float("scale", 0);
  const double scale =
      given_scale != 0 ? given_scale : 1 / std::sqrt(x.q.dims()[3]);
  const Ints scores = x.ScoreDims();
  const Tensor* given = args.Optional(5);
  Require(!given || (given->rank() == 4 && given->dims()[2] == scores[2] &&
                     given->dims()[3] == scores[3]),
          "its attention_bias does not fit its queries and keys");
  const Tensor bias = given ? *given : Tensor::Scalar(ElementType::kF64, 0);
  args.Return(WithHeadsMerged(AttendWithBias(x, scale, bias)));
  args.Return(x.k, 1);
  args.Return(x.v, 2);
}

void AddRuntimeKernels(KernelTable& table) {
  const auto add = [&](Op op, const std::function<void(Args&)>& kernel) {
    Register(table, op.ToString(), kernel);
  };
  add(ort::kBiasGelu, [](Args& args) { BiasedGelu(args, &args[1], "none"); });
  add(ort::kFastGelu,
      [](Args& args) { BiasedGelu(args, args.Optional(1), "tanh"); });
  add(ort::kGelu, [](Args& args) { args.Return(Standard("Gelu", {args[0]})); });
  add(ort::kQuickGelu, [](Args& args) {
    args.Return(
        Standard("Swish", {args[0]}, {{"alpha", args.Float("alpha", 1.702F)}}));
  });
  add(ort::kFusedConv, FusedConv);
  add(ort::kMultiHeadAttention, MultiHeadAttention);
  add(ort::kRotaryEmbedding, RotaryByPositions);
  add(ort::kSkipLayerNorm, [](Args& args) { NormalizeSum(args, true); });
  add(ort::kSkipRmsNorm, [](Args& args) { NormalizeSum(args, false); });
}

}  // namespace

Tensor Unrounded(const Tensor& x) {
  RequireFloat(x);
  return BitWidth(x.element_type()) < 32 ? Convert(x, ElementType::kF32) : x;
}

Tensor RowOf(const Tensor& x, const Tensor& row) {
  Require(x.rank() > 0 && row.dims() == Ints{x.dims().back()}, row.type(),
          " is not a row of ", x.type());
  return Convert(row, x.element_type());
}

Tensor WithBias(const Tensor& x, const Tensor* bias) {
  return bias ? Standard("Add", {x, RowOf(x, *bias)}) : x;
}

}  // namespace graphir::cpu

void graphir::ort::AddKernels(KernelTable& table) {
  cpu::AddRuntimeKernels(table);
  cpu::AddBlockQuantizedKernels(table);
  cpu::AddFusedProductKernels(table);
}
