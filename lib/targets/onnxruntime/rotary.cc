// Writes RotaryEmbedding within what kernels accept.

#include <algorithm>
#include <span>
#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

constexpr int64_t kRotaryOpset = 23;
// From here on Pad takes its sizes as an input, and Range exists.
constexpr int64_t kPositionsOpset = 11;

int64_t SequenceAxisOf(const Value* x) { return RankOf(x) - 2; }

// Gives a table of [batch or 1, sequence or 1, pairs] a row for each token of
// `x`; in one batch entry only, unless `per_entry`.
Value* ForEachToken(Emitter& emit, Value* table, Value* x, bool per_entry) {
  Sizes sizes(3, 1);
  bool expands = false;
  for (int64_t i = per_entry ? 0 : 1; i < 2; ++i) {
    const int64_t axis = i == 0 ? 0 : SequenceAxisOf(x);
    if (DimOf(x, axis).is_known() && DimOf(table, i) == DimOf(x, axis))
      continue;
    sizes[i] = emit.SizeOf(x, axis);
    expands = true;
  }
  return expands ? emit.Call(ops::kExpand, {table, emit.List(sizes)}) : table;
}

// Such a table as a matrix, with the rows of each batch entry after those of
// the last.
Value* AsMatrix(Emitter& emit, Value* table, Value* x, bool per_entry) {
  // The kernel wants the rows of one entry, even for an empty batch.
  if (per_entry && DimOf(x, 0).size() <= 0)
    table = emit.Pad(table, {0, 0, 0}, {1, 0, 0});
  return emit.Call(ops::kFlatten, {table}, {{"axis", 2}});
}

// The row of that matrix for each token. The kernel checks the shape of the
// positions against x, but not that of the tables, so they take the table's.
Value* RowsOfTokens(Emitter& emit, Value* table, Value* x, bool per_entry) {
  Value* shape = emit.Call(ops::kShape, {table});
  const auto size = [&](int64_t axis) {
    return emit.Call(ops::kGather, {shape, emit.Scalar(axis)});
  };
  const auto count_to = [&](Value* limit) {
    return emit.Call(ops::kRange, {emit.Scalar(0), limit, emit.Scalar(1)});
  };
  Value* length = size(1);
  if (!per_entry) {
    Value* sizes = emit.List({emit.SizeOf(x, 0), 1});
    return emit.Call(ops::kExpand, {count_to(length), sizes});
  }
  Value* entries = emit.Reshape(count_to(size(0)), {-1, 1});
  return emit.Call(ops::kAdd,
                   {emit.Call(ops::kMul, {entries, length}), count_to(length)});
}

bool HasFittingRanks(const NodeSpec& spec) {
  const std::span<Value* const> inputs = spec.inputs;
  if (inputs.size() < 3 || inputs.size() > 4 ||
      std::ranges::count(inputs, nullptr) > 0)
    return false;
  const size_t rank = inputs[0]->type().dims().size();
  const size_t table_rank = inputs.size() == 4 ? 2 : 3;
  return (rank == 3 || rank == 4) && inputs[1]->type().rank() == table_rank &&
         inputs[2]->type().rank() == table_rank;
}

// The runtime's own RotaryEmbedding always takes positions, before the tables.
Values EmitOwnRotary(Emitter& emit, NodeSpec spec) {
  Value* x = spec.inputs[0];
  if (RankOf(x) == 4 && spec.attributes.Find("rotary_embedding_dim")) {
    Require(DimOf(x, 1).is_static(),
            "needs a fixed number of heads to rotate a part of each");
    spec.attributes.Set("num_heads", DimOf(x, 1).size());
  }
  if (spec.inputs.size() == 3) {
    const std::span<Value*> tables = std::span(spec.inputs).subspan(1);
    const bool per_entry = DimOf(x, 0) != 1 && (DimOf(tables[0], 0) != 1 ||
                                                DimOf(tables[1], 0) != 1);
    const bool lists_positions =
        per_entry || !DimOf(x, SequenceAxisOf(x)).is_static();
    if (lists_positions) emit.RequireOpset(kPositionsOpset);
    for (Value*& table : tables)
      table = ForEachToken(emit, table, x, per_entry);
    // One number is the position of each entry's first token.
    Value* positions = lists_positions
                           ? RowsOfTokens(emit, tables[0], x, per_entry)
                           : emit.List({0});
    for (Value*& table : tables) table = AsMatrix(emit, table, x, per_entry);
    spec.inputs.push_back(positions);
  }
  std::rotate(spec.inputs.begin() + 1, spec.inputs.begin() + 3,
              spec.inputs.end());
  spec.op = kRotaryEmbedding;
  return emit.Emit(std::move(spec));
}

Values LowerRotary(Provider provider, Emitter& emit, NodeSpec spec) {
  if (spec.inputs.size() == 4 && !spec.inputs.back()) spec.inputs.pop_back();
  Require(HasFittingRanks(spec),
          "cannot be written: the ranks of its RotaryEmbedding do not fit");
  Value* x = spec.inputs[0];
  Require(ElementOf(x) != ElementType::kF64,
          "needs float64, which RotaryEmbedding does not take");
  Require(ElementOf(x) != ElementType::kBF16 || provider == Provider::kAny,
          "needs a bfloat16 kernel, which ONNX Runtime lacks");
  if (emit.opset() < kRotaryOpset) {
    if (provider == Provider::kAny) Refuse(NeedsOpsetOrRuntime(kRotaryOpset));
    return EmitOwnRotary(emit, std::move(spec));
  }
  for (size_t i = 1; spec.inputs.size() == 3 && i < 3; ++i)
    spec.inputs[i] = ForEachToken(emit, spec.inputs[i], x, /*per_entry=*/true);
  return emit.Emit(std::move(spec));
}

}  // namespace

Lowering RotaryLowering(Provider provider) {
  return EmitWith(std::bind_front(LowerRotary, provider));
}

}  // namespace graphir::ort
