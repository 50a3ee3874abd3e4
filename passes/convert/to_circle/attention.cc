// Attention. The definition in libonnx 1.22 does not serve: it gives NaN for a
// row that is masked whole, and misplaces the causal mask in a padded cache.

#include <cmath>

#include "passes/convert/to_circle/decomposer.h"

namespace graphir::to_circle {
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
  const Ints sizes = SizesOf(x);
  if (sizes.size() == 4) return x;
  RequireWellFormed(sizes.size() == 3 && heads > 0 && sizes[2] % heads == 0);
  return s.Transpose(
      s.Reshape(x, {sizes[0], sizes[1], heads, sizes[2] / heads}),
      {0, 2, 1, 3});
}

Value* WithPast(Decomposer& s, AttentionInput fresh, AttentionInput past) {
  Value* x = ByHead(s, s.input(fresh), s.Int("kv_num_heads", 0));
  return s.node().input(past) ? s.Concat({s.input(past), x}, 2) : x;
}

// Null if there is no mask. A short mask hides the keys past its end.
Value* PaddedMask(Decomposer& s, int64_t num_keys) {
  Value* mask = s.node().input(kMask);
  if (!mask || s.opset() < kShortMaskOpset) return mask;
  const Ints sizes = SizesOf(mask);
  const int64_t length = At(sizes, sizes.size() - 1);
  if (length == num_keys) return mask;
  Require(length > 1, "needs a mask for more than one key");
  const double hidden = IsFloat(ElementOf(mask)) ? -HUGE_VAL : 0;
  return s.Call("Pad", {mask, s.List({0, num_keys - length}),
                        s.Constant(Tensor::Scalar(ElementOf(mask), hidden)),
                        s.List({-1})});
}

// Whether each query sees each key; null if all do.
Value* Visibility(Decomposer& s, Value* mask, const Ints& scores) {
  Value* seen = nullptr;
  const auto restrict = [&](Value* more) {
    seen = seen ? s.Call("And", {seen, more}) : more;
  };
  Value* keys = s.List(s.Positions(scores[3]));
  Value* past = s.node().input(kPastKeys);
  Value* first = s.List({past ? At(SizesOf(past), 2) : 0});
  if (Value* lengths = s.node().input(kKeyLengths)) {
    RequireWellFormed(!past);
    lengths = s.Reshape(lengths, {scores[0], 1, 1, 1});
    restrict(s.Call("Less", {keys, lengths}));
    first = s.Call("Sub", {lengths, static_cast<double>(scores[2])});
  }
  if (s.Flag("is_causal")) {
    Value* queries = s.Reshape(s.List(s.Positions(scores[2])), {scores[2], 1});
    restrict(s.Call("LessOrEqual", {keys, s.Call("Add", {queries, first})}));
  }
  if (mask) {
    restrict(
        ElementOf(mask) == ElementType::kBool
            ? mask
            : s.Call("Greater", {s.Cast(mask, ElementType::kF32), -HUGE_VAL}));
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
  const Ints query = SizesOf(q);
  const Ints value = SizesOf(v);
  RequireWellFormed(value[1] > 0 && query[1] % value[1] == 0);
  const Ints scores = {query[0], query[1], query[2], value[2]};
  // Query heads that share a key head count as one head with more queries.
  const auto grouped = [&](Value* x) {
    return s.Reshape(x, {query[0], value[1], query[1] / value[1] * query[2],
                         SizesOf(x).back()});
  };

  const double scale =
      s.Float("scale", 1 / std::sqrt(static_cast<float>(query[3])));
  Value* x = s.Reshape(s.Call("MatMul", {grouped(s.Call("Mul", {q, scale})),
                                         s.Transpose(k, {0, 1, 3, 2})}),
                       scores);
  if (const double cap = s.Float("softcap", 0); cap != 0)
    x = s.Call("Mul", {s.Call("Tanh", {s.Call("Div", {x, cap})}), cap});
  Value* mask = PaddedMask(s, value[2]);
  if (mask && ElementOf(mask) != ElementType::kBool)
    x = s.Call("Add", {x, s.Cast(mask, ElementType::kF32)});
  // The Where follows the Add, as LiteRT clamps a sum to finite numbers.
  Value* seen = Visibility(s, mask, scores);
  if (seen) x = s.Call("Where", {seen, x, -HUGE_VAL});

  Value* y = s.Reshape(s.Call("MatMul", {grouped(s.Call("Softmax", {x})), v}),
                       {query[0], query[1], query[2], value[3]});
  if (mask || s.node().input(kKeyLengths))
    y = s.Call("Where", {s.Reduce("ReduceMax", seen, {-1}), y, 0.0});
  if (SizesOf(s.input(kQueries)).size() == 3)
    y = s.Reshape(s.Transpose(y, {0, 2, 1, 3}), {query[0], query[2], -1});
  return {y, k, v};
}

}  // namespace

Table AttentionRows() { return {{Op("Attention"), Attention}}; }

}  // namespace graphir::to_circle
