// Attention and rotary embeddings. Attention's definition in libonnx 1.22 does
// not serve: it gives NaN for a row that is masked whole, and misplaces the
// causal mask in a padded cache.

#include <cmath>

#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

enum AttentionInput : uint8_t {
  kQueries,
  kKeys,
  kValues,
  kMask,
  kPastKeys,
  kPastValues,
  kKeyLengths
};
constexpr size_t kScoresOutput = 3;
constexpr int64_t kShortMaskOpset = 24;

// As [batch, head, position, channel].
Value* ByHead(Decomposer& s, Value* x, int64_t heads) {
  if (RankOf(x) == 4) return x;
  const int64_t width = DimOf(x, 2).size();
  Require(width > 0, "needs heads of a static size");
  RequireWellFormed(RankOf(x) == 3 && heads > 0 && width % heads == 0);
  return s.Transpose(ReshapedFrom(s, x, 2, {heads, width / heads}),
                     {0, 2, 1, 3});
}

Value* MergeHeads(Decomposer& s, Value* x) {
  return ReshapedFrom(s, s.Transpose(x, {0, 2, 1, 3}), 2,
                      {(DimOf(x, 1) * DimOf(x, 3)).size()});
}

Value* WithPast(Decomposer& s, AttentionInput fresh, AttentionInput past) {
  Value* x = ByHead(s, s.input(fresh), s.Int("kv_num_heads", 0));
  return s.node().input(past) ? s.Concat({s.input(past), x}, 2) : x;
}

// Null if there is no mask. A short mask hides the keys past its end.
Value* PaddedMask(Decomposer& s, Value* keys) {
  Value* mask = s.node().input(kMask);
  if (!mask || s.opset() < kShortMaskOpset ||
      (DimOf(mask, -1).is_known() && DimOf(mask, -1) == DimOf(keys, 2)))
    return mask;
  Require(DimOf(mask, -1) != 1, "needs a mask for more than one key");
  const Size length = s.SizeOf(mask, -1);
  const double hidden = IsFloat(ElementOf(mask)) ? -HUGE_VAL : 0;
  return s.Call("Pad", {mask, s.List({0, s.SizeOf(keys, 2) - length}),
                        s.Like(mask, hidden), s.List({-1})});
}

// Whether each query sees each key; null if all do.
Value* Visibility(Decomposer& s, Value* mask, Value* q, Value* k) {
  Value* seen = nullptr;
  const auto restrict = [&](Value* more) {
    seen = seen ? s.Call("And", {seen, more}) : more;
  };
  Value* keys = Positions(s, s.SizeOf(k, 2));
  Value* past = s.node().input(kPastKeys);
  Value* first = s.List({past ? s.SizeOf(past, 2) : 0});
  if (Value* lengths = s.node().input(kKeyLengths)) {
    RequireWellFormed(!past);
    lengths = s.Unsqueeze(lengths, {1, 2, 3});
    restrict(s.Call("Less", {keys, lengths}));
    first = s.Call("Sub", {lengths, s.Scalar(s.SizeOf(q, 2))});
  }
  if (s.Flag("is_causal")) {
    Value* queries = Positions(s, s.SizeOf(q, 2), 1);
    restrict(s.Call("LessOrEqual", {keys, s.Call("Add", {queries, first})}));
  }
  if (mask) {
    restrict(ElementOf(mask) == ElementType::kBool
                 ? mask
                 : s.Call("Greater", {s.Cast(mask, ElementOf(q)), -HUGE_VAL}));
  }
  return seen;
}

Values Attention(Decomposer& s) {
  const Value* scores_output = s.node().output(kScoresOutput);
  Require(!scores_output || scores_output->is_dead(),
          "needs its scores as an output");
  Value* q = ByHead(s, s.input(kQueries), s.Int("q_num_heads", 0));
  Value* k = WithPast(s, kKeys, kPastKeys);
  Value* v = WithPast(s, kValues, kPastValues);
  const int64_t heads = DimOf(q, 1).size();
  const int64_t key_heads = DimOf(v, 1).size();
  Require(heads > 0 && key_heads > 0 && DimOf(q, 3).is_static(),
          "needs heads of a static number and size");
  RequireWellFormed(heads % key_heads == 0);
  // Query heads that share a key head count as one head with more queries.
  const auto times = [&](Value* x, Value* by) {
    if (heads == key_heads) return s.Call("MatMul", {x, by});
    const Sizes sizes = s.ShapeOf(x);
    x = Reshaped(s, x,
                 {sizes[0], key_heads, heads / key_heads * sizes[2], sizes[3]});
    Value* product = s.Call("MatMul", {x, by});
    return Reshaped(s, product, {sizes[0], heads, sizes[2], s.SizeOf(by, 3)});
  };

  const double scale =
      s.Float("scale", 1 / std::sqrt(static_cast<float>(DimOf(q, 3).size())));
  Value* scaled = s.Call("Mul", {q, scale});
  Value* x = times(scaled, s.Transpose(k, {0, 1, 3, 2}));
  if (const double cap = s.Float("softcap", 0); cap != 0)
    x = s.Call("Mul", {s.Call("Tanh", {s.Call("Div", {x, cap})}), cap});
  Value* mask = PaddedMask(s, k);
  if (mask && ElementOf(mask) != ElementType::kBool)
    x = s.Call("Add", {x, s.Cast(mask, ElementOf(x))});
  // The Where follows the Add, as LiteRT clamps a sum to finite numbers.
  Value* seen = Visibility(s, mask, q, k);
  if (seen) x = s.Call("Where", {seen, x, -HUGE_VAL});

  Value* y = times(s.Call("Softmax", {x}), v);
  if (mask || s.node().input(kKeyLengths))
    y = s.Call("Where", {s.Reduce("ReduceMax", seen, {-1}), y, 0.0});
  return {RankOf(s.input(kQueries)) == 3 ? MergeHeads(s, y) : y, k, v};
}

// As [batch, head, position, channel], with an axis of size 1 for the heads.
Value* RowsOfTable(Decomposer& s, size_t index) {
  Value* table = s.input(index);
  if (Value* positions = s.node().input(3))
    table = s.Call("Gather", {table, positions});
  return s.Unsqueeze(table, {1});
}

Values Rotary(Decomposer& s) {
  Value* x = ByHead(s, s.input(0), s.Int("num_heads", 0));
  const int64_t width = DimOf(x, 3).size();
  const int64_t stated = s.Int("rotary_embedding_dim", 0);
  const int64_t turned = stated == 0 ? width : stated;
  Require(width > 0, "needs heads of a static size");
  RequireWellFormed(turned > 0 && turned <= width && turned % 2 == 0);
  Value* cos = RowsOfTable(s, 1);
  Value* sin = RowsOfTable(s, 2);
  const bool alternates = s.Flag("interleaved");
  Value* a =
      alternates ? s.Slice(x, 3, 0, turned, 2) : s.Slice(x, 3, 0, turned / 2);
  Value* b = alternates ? s.Slice(x, 3, 1, turned, 2)
                        : s.Slice(x, 3, turned / 2, turned);
  Values parts = {
      s.Call("Sub", {s.Call("Mul", {a, cos}), s.Call("Mul", {b, sin})}),
      s.Call("Add", {s.Call("Mul", {a, sin}), s.Call("Mul", {b, cos})})};
  if (alternates) {
    Value* pairs =
        s.Concat({s.Unsqueeze(parts[0], {4}), s.Unsqueeze(parts[1], {4})}, 4);
    parts = {ReshapedFrom(s, pairs, 3, {turned})};
  }
  if (turned < width) parts.push_back(s.Slice(x, 3, turned, width));
  Value* y = s.Concat(parts, 3);
  return {RankOf(s.input(0)) == 3 ? MergeHeads(s, y) : y};
}

}  // namespace

Table AttentionRows() {
  return {{Op("Attention"), Attention}, {Op("RotaryEmbedding"), Rotary}};
}

}  // namespace graphir::legalize
