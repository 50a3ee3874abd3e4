// Turns all that a site does to its scores into one scale and one added mask.
//
// The mask is what the site's steps make of scores that are all 0. That is
// exact for sums. It is exact for a Where too, if the score is indeed 0, so
// keys that no query sees are set to 0. A key that is hidden from only some
// queries takes a fill so low that adding a score to it changes nothing.

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "passes/fuse/attention/emitter.h"
#include "passes/fuse/attention/numbers.h"

namespace graphir::attention {
namespace {

using Kind = Step::Kind;
using enum ElementType;

// From here down a float32 absorbs any score below 1e30.
constexpr double kAbsorbing = -1e38;
constexpr double kLowestFloat = std::numeric_limits<float>::lowest();

// Whether the operand has the scores' size, or 1, on each axis. Else it may
// turn out to be either.
bool HasKnownSizes(const Adjustment& adjustment) {
  const auto same = [](Factor a, Factor b) { return a.size == b.size; };
  const Axis own = Flatten(adjustment.operand);
  return std::ranges::equal(own, Common(Flatten(adjustment.scores), own), same);
}

class MaskWriter {
 public:
  MaskWriter(const Site& site, ElementType element, LayoutWriter& layouts)
      : site_(site),
        element_(element),
        layouts_(layouts),
        emit_(layouts.emitter()) {}

  Mask Write() {
    for (const Adjustment& adjustment : site_.adjustments) {
      const Value* operand = adjustment.step.operand;
      Numbers numbers =
          operand ? NumbersIn(*operand, emit_.rewrite().site().graph())
                  : Numbers::Only(0);
      const bool is_needless = ChangesNothing(adjustment, numbers);
      if (is_needless ||
          (adjustment.step.adds() && std::isfinite(numbers.most))) {
        for (const Node* node : numbers.evidence) emit_.rewrite().Cover(*node);
      }
      if (!is_needless) steps_.emplace_back(&adjustment, std::move(numbers));
    }
    ChooseAxes();
    for (const auto& [adjustment, numbers] : steps_)
      Apply(*adjustment, numbers);
    if (!mask_.addend) return mask_;
    if (is_kept_) FindSeenKeys();
    KeepRowsThatAreMaskedWhole();
    Layout whole = site_.scores;
    for (Axis& axis : whole) {
      if (Common(axis, varies_along_).empty()) axis.clear();
    }
    mask_.is_inflated = IsInflated(whole);
    mask_.addend = layouts_.Arrange(mask_.addend, Within(varies_along_), whole);
    return mask_;
  }

 private:
  static bool ChangesNothing(const Adjustment& adjustment,
                             const Numbers& numbers) {
    const Step& step = adjustment.step;
    return step.operand && HasKnownSizes(adjustment) &&
           numbers.AreAll(step.kind == Kind::kKeepWhere ? 1 : 0);
  }

  bool IsInflated(const Layout& whole) const {
    if (whole[0] != site_.scores[0] || whole[1] != site_.scores[1])
      return false;
    // Kernels want a row for each query, whether or not the rows differ.
    const Axis rows = Flatten({whole[0], whole[1], site_.scores[2]});
    bool is_constant = SizeOf(rows).is_static();
    for (const auto& [adjustment, numbers] : steps_) {
      const Value* operand = adjustment->step.operand;
      if (!operand) continue;
      if (Without(rows, Flatten(adjustment->operand)).empty()) return false;
      if (!ViewConstant(*operand)) is_constant = false;
    }
    return !is_constant;
  }

  // Masks are combined before they are broadcast. One that varies along only a
  // part of an axis, as Swin's does along the batch, needs that axis cut up.
  void ChooseAxes() {
    for (const Axis& axis : site_.scores) {
      const bool is_cut = std::ranges::any_of(steps_, [&](const auto& step) {
        const Axis part = Common(axis, Flatten(step.first->operand));
        return !part.empty() && part != axis;
      });
      if (!is_cut) axes_.push_back(axis);
      for (const Factor factor : is_cut ? axis : Axis())
        axes_.push_back({factor});
    }
  }

  Layout Within(const Axis& factors) const {
    Layout layout = axes_;
    for (Axis& axis : layout) axis = Common(axis, factors);
    return layout;
  }

  Value* OperandOf(const Adjustment& adjustment) {
    Value* operand = adjustment.step.operand;
    const Axis own = Flatten(adjustment.operand);
    const Layout to = Within(own);
    varies_along_ = Flatten({varies_along_, Without(own, varies_along_)});
    Layout from = adjustment.operand;
    for (Axis& axis : from) axis = Common(Flatten(adjustment.scores), axis);
    // Only an Unsqueeze is right whether a size is 1 or not.
    if (!HasKnownSizes(adjustment) &&
        (axes_ != site_.scores || !IsUnsqueezing(from, to)))
      operand = layouts_.Expand(operand, from);
    return layouts_.Arrange(operand, from, to);
  }

  void Apply(const Adjustment& adjustment, const Numbers& numbers) {
    const Step& step = adjustment.step;
    Value*& sum = mask_.addend;
    if (step.kind == Kind::kScale) {
      mask_.scale *= step.number;
      if (sum) sum = emit_.Call(ops::kMul, {sum, Number(step.number)});
      numbers_ = Times(numbers_, step.number);
    } else if (step.kind == Kind::kFloor) {
      if (step.number > kAbsorbing)
        Refuse("cannot absorb a lower bound on the scores");
      if (sum) sum = emit_.Call(ops::kMax, {sum, Number(step.number)});
      if (sum) numbers_ = Either(numbers_, Numbers::Only(step.number));
    } else if (step.adds()) {
      const bool adds = step.kind == Kind::kAdd;
      Value* term = emit_.Cast(OperandOf(adjustment), element_);
      if (!adds) term = emit_.Call(ops::kNeg, {term});
      sum = sum ? emit_.Call(ops::kAdd, {sum, term}) : term;
      numbers_ = Sum(numbers_, Times(numbers, adds ? 1 : -1));
    } else {
      Fill(adjustment);
    }
  }

  void Fill(const Adjustment& adjustment) {
    const Step& step = adjustment.step;
    const Axis own = Flatten(adjustment.operand);
    const double fill = step.number;
    Require(fill <= kAbsorbing || Without(own, OfKeys()).empty(),
            "needs a Where that fills in minus infinity or the lowest float32, "
            "or that hides the same keys from all queries");
    Value* condition = OperandOf(adjustment);
    Value* kept = mask_.addend ? mask_.addend : Number(0);
    Value* hidden = Number(fill);
    if (step.kind == Kind::kFillWhere) std::swap(kept, hidden);
    mask_.addend = emit_.Call(ops::kWhere, {condition, kept, hidden});
    numbers_ = Either(numbers_, Numbers::Only(fill));

    if (step.kind == Kind::kFillWhere)
      condition = emit_.Call(ops::kNot, {condition});
    is_kept_ =
        is_kept_ ? emit_.Call(ops::kAnd, {is_kept_, condition}) : condition;
    kept_along_ = Flatten({kept_along_, Without(own, kept_along_)});
  }

  // The factors along which the keys of every head differ.
  Axis OfKeys() const { return Flatten({site_.scores[0], site_.scores[3]}); }

  void FindSeenKeys() {
    mask_.is_seen = is_kept_;
    mask_.seen_layout = Within(Common(kept_along_, OfKeys()));
    const Layout layout = Within(kept_along_);
    Ints others;
    for (int64_t axis = 0; axis < std::ssize(layout); ++axis) {
      if (layout[axis] != mask_.seen_layout[axis]) others.push_back(axis);
    }
    if (others.empty()) return;
    // ReduceMax takes bools only from opset 20.
    mask_.is_seen = emit_.Cast(
        emit_.Reduce("ReduceMax", emit_.Cast(is_kept_, kF32), others), kBool);
  }

  // Exporters hide keys with the lowest float so that a query that sees none
  // still gets finite weights. ONNX Runtime's Attention takes that very number
  // for minus infinity, so this moves each by one unit in the last place.
  void KeepRowsThatAreMaskedWhole() {
    if (emit_.opset() < kAttentionOpset || element_ != kF32 ||
        numbers_.least > kLowestFloat)
      return;
    mask_.addend =
        emit_.Call(ops::kMul, {mask_.addend, Number(1 - Epsilon(kF32) / 2)});
  }

  Value* Number(double number) {
    return emit_.Constant(Tensor::Scalar(element_, number));
  }

  const Site& site_;
  const ElementType element_;
  LayoutWriter& layouts_;
  Emitter& emit_;
  std::vector<std::pair<const Adjustment*, Numbers>> steps_;
  Layout axes_;

  Mask mask_;
  Numbers numbers_ = Numbers::Only(0);
  Axis varies_along_;
  // Whether every Where so far keeps the score.
  Value* is_kept_ = nullptr;
  Axis kept_along_;
};

}  // namespace

ElementType TypeToComputeIn(const Site& site) {
  ElementType element = ElementOf(site.core.front()->output(0));
  const auto hold = [&](ElementType other) {
    if (!HoldsEvery(element, other))
      element = HoldsEvery(other, element) ? other : kF32;
  };
  hold(ElementOf(site.destinations.front().value));
  for (const Adjustment& adjustment : site.adjustments) {
    const Step& step = adjustment.step;
    if (step.adds()) hold(ElementOf(step.operand));
  }
  return element;
}

Mask EmitMask(const Site& site, ElementType element, LayoutWriter& layouts) {
  return MaskWriter(site, element, layouts).Write();
}

}  // namespace graphir::attention
