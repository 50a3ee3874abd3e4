// ONNX Runtime's own operators. Each asks of its inputs what the runtime's CPU
// kernel does, and then runs standard ones.

#include "lib/targets/onnxruntime/kernels/kernels.h"

#include <algorithm>
#include <span>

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

void SimplifiedLayerNormalization(Args& args) {
  if (args.Wants(1)) Unsupported("an output of statistics");
  args.Int("stash_type", 0);  // It is never less than float32.
  const Tensor x = Unrounded(args[0]);
  const Tensor y =
      Standard("RMSNormalization", {x, Convert(args[1], x.element_type())},
               {{"axis", args.Int("axis", -1)},
                {"epsilon", args.Float("epsilon", 1e-5F)}});
  args.Return(Convert(y, args[1].element_type()));
}

// The rows of `table` for a batch of tokens.
Tensor Embedded(const Tensor& table, const Tensor& ids) {
  Require(table.rank() == 2 && ids.rank() == 2,
          "its tables and its ids need rank 2");
  Require(std::ranges::all_of(IntsOf(ids), [](int64_t id) { return id >= 0; }),
          "an id is negative");
  return Standard("Gather", {Unrounded(table), ids});
}

void EmbedLayerNormalization(Args& args) {
  const Tensor& ids = args[0];
  Tensor sum = Embedded(args[2], ids);
  const auto add = [&](const Tensor& table, const Tensor& rows) {
    sum = Standard("Add", {sum, Broadcast(Embedded(table, rows), sum.dims())});
  };
  const Tensor* positions = args.Optional(8);
  add(args[3], positions ? *positions : Counting({1, ids.dims()[1]}));
  if (args.Optional(1) || args.Optional(4)) add(args[4], args[1]);
  const Tensor y = Standard("LayerNormalization",
                            {sum, RowOf(sum, args[5]), RowOf(sum, args[6])},
                            {{"epsilon", args.Float("epsilon", 1e-12F)}});
  args.Return(Convert(y, args[2].element_type()));
  args.Return(Convert(sum, args[2].element_type()), 2);

  // The second result counts the ones in each row of the mask.
  args.Int("mask_index_type", 0);  // The CPU kernel does not read it.
  const Output<int64_t> lengths({ids.dims()[0]});
  std::fill_n(lengths.data(), lengths.size(), 0);
  if (const Tensor* mask = args.Optional(7)) {
    Require(mask->dims() == ids.dims(), "its mask does not fit its ids");
    const Ints flags = IntsOf(*mask);
    for (int64_t i = 0; i < std::ssize(flags); ++i)
      lengths[i / ids.dims()[1]] += flags[i] == 1 ? 1 : 0;
  }
  args.Return(lengths.Finish(ElementType::kI32), 1);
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
  add(ort::kRotaryEmbedding, RotaryByPositions);
  add(ort::kSkipLayerNorm, [](Args& args) { NormalizeSum(args, true); });
  add(ort::kSkipRmsNorm, [](Args& args) { NormalizeSum(args, false); });
  Register(table, "com.microsoft.EmbedLayerNormalization",
           EmbedLayerNormalization);
  Register(table, "SimplifiedLayerNormalization", SimplifiedLayerNormalization);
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
  cpu::AddGroupQueryKernels(table);
  cpu::AddMultiHeadKernels(table);
  cpu::AddQLinearKernels(table);
}
