// Other spellings of the builtins that onert or onert-micro lack. A twin of a
// standard operator has that one's decompositions too.

#include <algorithm>
#include <cmath>
#include <utility>

#include "graphir/ops/circle.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/decomposer.h"
#include "lib/targets/circle/lowerings/builtins.h"
#include "lib/targets/circle/one/faults.h"
#include "lib/targets/circle/one/mends.h"
#include "lib/targets/circle/one/one.h"

namespace graphir::circle {
namespace {

using enum ElementType;
using lowering::Writer;

Decomposition Rewriting(std::optional<std::string_view> builtin,
                        Values (*write)(Writer&)) {
  return {builtin ? std::optional(Op(kDomain, *builtin)) : std::nullopt,
          [write](Decomposer& s) -> Values {
            if (s.node().op().domain() != kDomain) return {};
            Writer writer(s.builder(), s.node());
            return write(writer);
          }};
}

// A runtime's table lacks much that it computes wrongly.
Values ByMend(Decomposer& s) {
  const lowering::Fault* fault = lowering::FindFault(s.node());
  if (!fault || !fault->mend) return {};
  // The evaluator has no quantised arithmetic.
  if (std::ranges::any_of(s.node().inputs(), [](const Value* input) {
        return input && !IsPlain(*input);
      }))
    s.rewrite().AllowUnchecked();
  Writer writer(s.builder(), s.node());
  return fault->mend(writer);
}

Values WithFewerAxes(Writer& w) {
  return IsElementwise(w.node()) &&
                 w.result_type().rank() > lowering::Builtin::kUsualRank
             ? lowering::MergeAxes(w)
             : Values();
}

Values MoveBoolsAsIntegers(Writer& w) {
  const bool joins = HasTrait(w.node(), Trait::kJoins);
  if (!(joins || HasTrait(w.node(), Trait::kSelects)) ||
      w.node().outputs().size() != 1 || w.result_type().element_type() != kBool)
    return {};
  Values inputs = w.inputs();
  for (Value*& input : inputs) {
    if (ElementOf(input) == kBool) input = w.Cast(input, kI32);
  }
  return {
      w.Cast(w.Again(std::move(inputs), w.result_type().WithElementType(kI32)),
             kBool)};
}

Value* Between(const Writer& w, double low, double high) {
  Value* x = w.input(0);
  return w.Map("MINIMUM",
               {w.Map("MAXIMUM", {x, w.Number(x, low)}), w.Number(x, high)});
}

Values PRelu(Writer& w) {
  Value* x = w.input(0);
  Value* below =
      w.Map("MUL", {w.Map("MINIMUM", {x, w.Number(x, 0)}), w.input(1)});
  return {w.Map("ADD", {w.Map("RELU", {x}), below})};
}

Values ReduceMin(Writer& w) {
  Require(IsFloat(ElementOf(w.input(0))), "needs floats");
  return {w.Map("NEG",
                {w.Call("REDUCE_MAX", {w.Map("NEG", {w.input(0)}), w.input(1)},
                        w.result_type(), w.node().attributes())})};
}

Values Reverse(Writer& w) {
  Value* x = w.input(0);
  for (const int64_t axis : w.KnownInts(1)) {
    Ints sources = w.Positions(SizesOf(x)[w.Axis(axis)]);
    std::ranges::reverse(sources);
    x = w.Gather(x, w.Int32s(sources), w.Axis(axis));
  }
  return {x};
}

Values MirrorPad(Writer& w) {
  Value* x = w.input(0);
  const Ints amounts = w.KnownInts(1);
  const int64_t repeats = w.String("mode", "REFLECT") == "REFLECT" ? 0 : 1;
  for (int64_t axis = 0; axis < RankOf(x); ++axis) {
    const int64_t size = SizesOf(x)[axis];
    Ints sources = w.Positions(At(w.result_sizes(), axis));
    if (std::ssize(sources) == size) continue;
    for (int64_t& i : sources) {
      i -= At(amounts, 2 * axis);
      i = i < 0 ? -i - repeats : i < size ? i : 2 * size - 2 - i + repeats;
      RequireWellFormed(i >= 0 && i < size);
    }
    x = w.Gather(x, w.Int32s(sources), axis);
  }
  return {x};
}

// In floats, as LiteRT's kernel finds its sources.
Values ResizeNearest(Writer& w) {
  Value* x = w.input(0);
  const float offset = w.Flag("half_pixel_centers") ? 0.5F : 0;
  for (const size_t axis : {1, 2}) {
    const int64_t from = At(SizesOf(x), axis);
    const int64_t to = At(w.result_sizes(), axis);
    const bool aligns = w.Flag("align_corners");
    const int64_t ends = aligns && to > 1 ? 1 : 0;
    const float scale =
        static_cast<float>(from - ends) / static_cast<float>(to - ends);
    Ints sources = w.Positions(to);
    for (int64_t& i : sources) {
      const float place = (static_cast<float>(i) + offset) * scale;
      i = std::min<int64_t>(aligns ? std::round(place) : std::floor(place),
                            from - 1);
    }
    x = w.Gather(x, w.Int32s(sources), axis);
  }
  return {x};
}

// The transpose of the product of the transposes, which has a constant left
// operand on the right.
Values SwapFactors(Writer& w) {
  if (!w.node().attributes().empty() || !ViewConstant(*w.input(0))) return {};
  const auto transposed = [&](Value* x) {
    const int64_t rank = RankOf(x);
    RequireWellFormed(rank >= 2);
    return w.Transpose(x, OrderMoving(rank, rank - 1, rank - 2));
  };
  Ints sizes = w.result_sizes();
  RequireWellFormed(sizes.size() >= 2);
  std::swap(sizes.back(), sizes.end()[-2]);
  return {
      transposed(w.Again({transposed(w.input(1)), transposed(w.input(0))},
                         lowering::TensorType(ElementOf(w.input(0)), sizes)))};
}

}  // namespace

std::vector<Decomposition> BuiltinDecompositions() {
  return {
      {std::nullopt, ByMend},
      // Named, so that a conversion plans with it though no table has it.
      {Op(kDomain, "SPLIT_V"), ByMend},
      Rewriting(std::nullopt, WithFewerAxes),
      Rewriting(std::nullopt, MoveBoolsAsIntegers),
      Rewriting("BATCH_MATMUL", SwapFactors),
      Rewriting("MIRROR_PAD", MirrorPad),
      Rewriting("PRELU", PRelu),
      Rewriting("QUANTIZE", lowering::QuantizeAsUnsigned),
      Rewriting("REDUCE_MIN", ReduceMin),
      Rewriting("RELU_0_TO_1",
                [](Writer& w) { return Values{Between(w, 0, 1)}; }),
      Rewriting("RELU_N1_TO_1",
                [](Writer& w) { return Values{Between(w, -1, 1)}; }),
      Rewriting("RESIZE_NEAREST_NEIGHBOR", ResizeNearest),
      Rewriting("REVERSE_V2", Reverse),
  };
}

}  // namespace graphir::circle
