#include "lib/pass/rotary_lowering.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using Emitted = absl::StatusOr<std::vector<Value*>>;
using Ints = std::vector<int64_t>;

constexpr int64_t kFirstOpset = 23;
// From here on Pad takes its sizes as an input, and Range exists.
constexpr int64_t kPositionsOpset = 11;

// Fits tables of [batch or 1, sequence or 1, pairs] to the tokens of `x`.
class Tokens {
 public:
  Tokens(const Builder& builder, Value& x)
      : builder_(builder), x_(x), axes_{0, x.type().rank() == 4 ? 2 : 1} {}

  Value* List(const Ints& numbers) const {
    return builder_.Constant(Tensor::Int64s(numbers));
  }

  // With a row for each token; in one batch entry only, unless `per_entry`.
  Value* Expanded(Value* table, bool per_entry) const {
    std::vector<Value*> sizes;
    bool expands = false;
    for (size_t i = 0; i < axes_.size(); ++i) {
      const bool fits =
          (i == 0 && !per_entry) ||
          (DimOf(i).is_known() && table->type().dims()[i] == DimOf(i));
      sizes.push_back(fits ? List({1}) : Size(i));
      expands |= !fits;
    }
    if (!expands) return table;
    sizes.push_back(List({1}));
    return builder_.Call(
        ops::kExpand,
        {table, builder_.Call(ops::kConcat, sizes, {{"axis", 0}})});
  }

  // An expanded table as a matrix, with the rows of each batch entry after
  // those of the last.
  Value* Stacked(Value* table, bool per_entry) const {
    // The kernel wants the rows of one entry, even for an empty batch.
    if (per_entry && DimOf(0).size() <= 0)
      table = builder_.Call(Op("Pad"), {table, List({0, 0, 0, 1, 0, 0})});
    return builder_.Call(ops::kFlatten, {table}, {{"axis", 2}});
  }

  // The row of that matrix for each token. The kernel checks the shape of the
  // positions against x, but not that of the tables, so they take the table's.
  Value* Positions(Value* table, bool per_entry) const {
    Value* shape = builder_.Call(ops::kShape, {table});
    Value* length = builder_.Call(ops::kGather, {shape, Number(1)});
    if (!per_entry) {
      Value* sizes =
          builder_.Call(ops::kConcat, {Size(0), List({1})}, {{"axis", 0}});
      return builder_.Call(ops::kExpand, {CountTo(length), sizes});
    }
    Value* count = builder_.Call(ops::kGather, {shape, Number(0)});
    Value* entries =
        builder_.Call(ops::kReshape, {CountTo(count), List({-1, 1})});
    return builder_.Call(
        ops::kAdd,
        {builder_.Call(ops::kMul, {entries, length}), CountTo(length)});
  }

  bool has_static_length() const { return DimOf(1).is_static(); }

 private:
  Dim DimOf(size_t i) const { return x_.type().dims()[axes_[i]]; }

  Value* Number(int64_t number) const {
    return builder_.Constant(
        Tensor::FromInts(ElementType::kI64, {}, {&number, 1}));
  }

  // As a list of one.
  Value* Size(size_t i) const {
    if (DimOf(i).is_static()) return List({DimOf(i).size()});
    return builder_.Call(ops::kGather,
                         {builder_.Call(ops::kShape, {&x_}), List({axes_[i]})});
  }

  Value* CountTo(Value* limit) const {
    return builder_.Call(Op("Range"), {Number(0), limit, Number(1)});
  }

  const Builder& builder_;
  Value& x_;
  const std::array<int64_t, 2> axes_;  // Of the batch and the sequence.
};

bool IsWellFormed(const NodeSpec& spec) {
  const std::span<Value* const> inputs = spec.inputs;
  if (inputs.size() < 3 || inputs.size() > 4 ||
      std::ranges::count(inputs, nullptr) > 0)
    return false;
  const size_t rank = inputs[0]->type().dims().size();
  const size_t table_rank = inputs.size() == 4 ? 2 : 3;
  return (rank == 3 || rank == 4) && inputs[1]->type().rank() == table_rank &&
         inputs[2]->type().rank() == table_rank;
}

Emitted EmitStandard(const Builder& builder, NodeSpec spec) {
  if (spec.inputs.size() == 3) {
    const Tokens tokens(builder, *spec.inputs[0]);
    for (Value*& table : std::span(spec.inputs).subspan(1))
      table = tokens.Expanded(table, /*per_entry=*/true);
  }
  return EmitAsIs(builder, std::move(spec));
}

// It always takes positions, and takes them before the tables.
Emitted EmitForRuntime(const Builder& builder, NodeSpec spec) {
  const std::span<const Dim> dims = spec.inputs[0]->type().dims();
  if (dims.size() == 4 && spec.attributes.Find("rotary_embedding_dim")) {
    if (!dims[1].is_static()) {
      return Invalid("needs a fixed number of heads to rotate a part of each");
    }
    spec.attributes.Set("num_heads", dims[1].size());
  }
  if (spec.inputs.size() == 3) {
    const Tokens tokens(builder, *spec.inputs[0]);
    const std::span<Value*> tables = std::span(spec.inputs).subspan(1);
    const bool per_entry =
        dims[0] != 1 && std::ranges::any_of(tables, [](const Value* table) {
          return table->type().dims()[0] != 1;
        });
    const bool lists_positions = per_entry || !tokens.has_static_length();
    if (lists_positions && builder.graph().opset() < kPositionsOpset) {
      return Invalid("needs opset ", kPositionsOpset, ": pass --opset ",
                     kPositionsOpset);
    }
    for (Value*& table : tables) table = tokens.Expanded(table, per_entry);
    // One number is the position of each entry's first token.
    Value* positions = lists_positions ? tokens.Positions(tables[0], per_entry)
                                       : tokens.List({0});
    for (Value*& table : tables) table = tokens.Stacked(table, per_entry);
    spec.inputs.push_back(positions);
  }
  std::rotate(spec.inputs.begin() + 1, spec.inputs.begin() + 3,
              spec.inputs.end());
  spec.op = Op(kRuntimeDomain, "RotaryEmbedding");
  return EmitAsIs(builder, std::move(spec));
}

Emitted LowerRotary(OnnxRuntime runtime, const Builder& builder,
                    NodeSpec spec) {
  if (spec.inputs.size() == 4 && !spec.inputs.back()) spec.inputs.pop_back();
  if (!IsWellFormed(spec)) {
    return Invalid(
        "cannot be written: the ranks of its RotaryEmbedding do not fit");
  }
  const ElementType type = spec.inputs[0]->type().element_type();
  if (type == ElementType::kF64)
    return Invalid("needs float64, which RotaryEmbedding does not take");
  if (type == ElementType::kBF16 && runtime != OnnxRuntime::kAny)
    return Invalid("needs a bfloat16 kernel, which ONNX Runtime lacks");
  // WebGPU's kernel is for ONNX Runtime's own operator.
  if (builder.graph().opset() >= kFirstOpset && runtime != OnnxRuntime::kWebGpu)
    return EmitStandard(builder, std::move(spec));
  if (runtime != OnnxRuntime::kAny)
    return EmitForRuntime(builder, std::move(spec));
  return Invalid("needs opset ", kFirstOpset, ": pass --opset ", kFirstOpset,
                 " or --target onnxruntime");
}

}  // namespace

Lowering RotaryLowering(OnnxRuntime runtime) {
  return [runtime](const Builder& builder, NodeSpec spec) {
    return LowerRotary(runtime, builder, std::move(spec));
  };
}

}  // namespace graphir
