#include "lib/ops/operation_rules.h"

#include <functional>
#include <numeric>
#include <optional>
#include <utility>

#include "graphir/ir/walk.h"
#include "graphir/ops/operations.h"
#include "graphir/ops/views.h"
#include "lib/ops/builtin_ops.h"

namespace graphir {
namespace operations {
namespace {

Dim ElementsBesides(const Value* value, int64_t axis) {
  return FloorDiv(ElementsOf(value), SizeOf(value, axis));
}

Dim OfMatMul(const Node& node) {
  return 2 * PerResult(node) * SizeOf(node.input(0), -1);
}

Dim OfGemm(const Node& node) {
  return 2 * PerOperand(node) * SizeOf(node.output(0), -1);
}

Dim OfPool(const Node& node) {
  const Ints* window = node.attributes().Get<Ints>("kernel_shape");
  if (!window) return {};
  return std::accumulate(window->begin(), window->end(), PerResult(node),
                         std::multiplies<Dim>());
}

}  // namespace

Dim ElementsOf(const Value* value) {
  if (!value || !value->type().rank()) return {};
  const std::span<const Dim> dims = value->type().dims();
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
}

Dim SizeOf(const Value* value, int64_t axis) {
  const std::optional<size_t> index =
      value ? NormalizeAxis(axis, value->type()) : std::nullopt;
  return index ? value->type().dims()[*index] : Dim();
}

Dim None(const Node&) { return 0; }
Dim PerResult(const Node& node) { return ElementsOf(node.output(0)); }
Dim PerOperand(const Node& node) { return ElementsOf(node.input(0)); }

OperationRule Gathering(size_t weights, int64_t axis) {
  return [=](const Node& node) {
    return 2 * PerResult(node) * ElementsBesides(node.input(weights), axis);
  };
}

OperationRule Scattering(size_t data, size_t weights, int64_t axis) {
  return [=](const Node& node) {
    return 2 * ElementsOf(node.input(data)) *
           ElementsBesides(node.input(weights), axis);
  };
}

OperationRule Stepping(std::vector<size_t> weights) {
  return [weights = std::move(weights)](const Node& node) {
    Dim products = 0;
    for (const size_t index : weights) {
      if (node.input(index))
        products = products + ElementsOf(node.input(index));
    }
    return 2 * ElementsBesides(node.input(0), -1) * products;
  };
}

OperationRule Attending(size_t past) {
  return [=](const Node& node) {
    const Dim keys = SizeOf(node.input(1), -2) +
                     (node.input(past) ? SizeOf(node.input(past), -2) : 0);
    return 2 * keys * (PerOperand(node) + PerResult(node));
  };
}

}  // namespace operations

void AddOperationRules(OpTable& table) {
  table.SetOperationRule("Conv ConvInteger", operations::Gathering(1, 0));
  table.SetOperationRule("QLinearConv", operations::Gathering(3, 0));
  table.SetOperationRule("ConvTranspose", operations::Scattering(0, 1, 0));
  table.SetOperationRule("MatMul MatMulInteger QLinearMatMul",
                         operations::OfMatMul);
  table.SetOperationRule("Gemm", operations::OfGemm);
  table.SetOperationRule("GRU LSTM RNN", operations::Stepping({1, 2}));
  table.SetOperationRule("Attention", operations::Attending(4));
  table.SetOperationRule("AveragePool LpPool MaxPool", operations::OfPool);
  table.SetOperationRule(
      "ArgMax ArgMin BatchNormalization CumProd CumSum DequantizeLinear "
      "DynamicQuantizeLinear GlobalAveragePool GlobalLpPool GlobalMaxPool "
      "GroupNormalization Hardmax InstanceNormalization LRN LayerNormalization "
      "LogSoftmax LpNormalization MeanVarianceNormalization NonZero "
      "QuantizeLinear RMSNormalization RotaryEmbedding Softmax TopK",
      operations::PerOperand);
  table.SetOperationRule("GridSample Resize Upsample", operations::PerResult);
  table.SetOperationRule(
      "Compress ConcatFromSequence Constant DepthToSpace Dropout EyeLike "
      "OneHot "
      "Range ReverseSequence ScatterElements ScatterND SequenceAt "
      "SequenceConstruct SequenceEmpty SequenceErase SequenceInsert "
      "SequenceLength SpaceToDepth SplitToSequence TensorScatter",
      operations::None);
}

Dim CountOperations(const Node& node) {
  bool runs_others = !node.regions().empty();
  ForEachCallee(node, [&](const Function&) { runs_others = true; });
  if (runs_others) return 0;
  const OpInfo* info = FindOpInfo(node);
  if (!info) return {};
  if (info->count_operations) return info->count_operations(node);
  if (info->Has(Trait::kNoArithmetic)) return 0;
  if (info->Has(Trait::kElementwise)) return operations::PerResult(node);
  return info->Has(Trait::kReduces) ? operations::PerOperand(node) : Dim();
}

}  // namespace graphir
