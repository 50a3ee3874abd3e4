// The masks of attention, and PyTorch's guard for rows that are masked whole.
// XNNPACK runs no comparison and no SELECT_V2, so these belong on the mask,
// which all layers and heads share, and not on the scores.

#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/convert/to_circle/convertible.h"
#include "passes/convert/to_circle/finiteness.h"
#include "passes/convert/to_circle/steps.h"

namespace graphir::to_circle {
namespace {

// The MatMul behind a matrix product that is perhaps scaled by a number.
const Node* ProductOf(const Value* scores) {
  const Node* source = scores ? scores->producer() : nullptr;
  if (source && (source->op() == ops::kMul || source->op() == ops::kDiv) &&
      source->input(0) && source->input(1) && ViewScalar(*source->input(1)))
    source = source->input(0)->producer();
  return source && source->op() == ops::kMatMul ? source : nullptr;
}

// The check would put infinities among scores that it made up.
void CoverScores(Decomposer& s, const Value& scores) {
  s.rewrite().Cover(*scores.producer());
  s.rewrite().Cover(*ProductOf(&scores));
}

// Softmax(Add(scores, mask)), or the same with Min.
struct MaskedSoftmax {
  const Node* join;
  Value* scores;
  Value* mask;
  int64_t from_end;  // The axis.
};

std::optional<MaskedSoftmax> ViewMaskedSoftmax(const Node& softmax) {
  if (softmax.op() != ops::kSoftmax || !IsReady(softmax)) return std::nullopt;
  const Node* join = softmax.input(0)->producer();
  if (!join || (join->op() != ops::kAdd && join->op() != ops::kMin) ||
      join->inputs().size() != 2 || !IsReady(*join))
    return std::nullopt;
  const size_t side = ProductOf(join->input(0)) ? 0 : 1;
  if (!ProductOf(join->input(side))) return std::nullopt;
  const NodeReader reader(softmax);
  return MaskedSoftmax{
      join, join->input(side), join->input(1 - side),
      reader.Axis(reader.Int("axis", -1)) - RankOf(softmax.input(0))};
}

// 1 for each row of which the mask leaves something, and 0 for the others.
Value* OpenRows(Decomposer& s, const MaskedSoftmax& masked) {
  Value* is_open =
      s.Cast(s.Call("Greater", {masked.mask, -HUGE_VAL}), ElementType::kF32);
  return RankOf(masked.mask) >= -masked.from_end
             ? s.Reduce("ReduceMax", is_open, {masked.from_end})
             : is_open;
}

// Where(shown, scores, fill) lies between two bounds that are `fill` wherever a
// score is hidden. Unlike a sum or a product, they hide even a huge one.
Values BetweenBounds(Decomposer& s, size_t side, double fill) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const auto bound = [&](double if_shown) {
    return s.Call("Where", {s.input(0), side == 1 ? if_shown : fill,
                            side == 1 ? fill : if_shown});
  };
  CoverScores(s, *s.input(side));
  Value* below = s.Call("Min", {s.input(side), bound(kLargest)});
  return {fill <= -kLargest ? below : s.Call("Max", {below, bound(-kLargest)})};
}

// A row that is masked whole gets a mask of zeros, so that Softmax gives no
// NaN, and then a factor of 0. The site is the guard, or the MatMul after it.
Values WithoutGuard(Decomposer& s, const Node& guard, const Node& softmax) {
  for (const Node* node : std::initializer_list<const Node*>{
           &guard, guard.input(0)->producer(), &softmax})
    s.rewrite().Cover(*node);
  const auto applied = [&](Value* weights) {
    return &s.node() == &guard ? weights
                               : s.Call("MatMul", {weights, s.input(1)});
  };
  const std::optional<MaskedSoftmax> masked = ViewMaskedSoftmax(softmax);
  if (!masked) {
    CoverScores(s, *softmax.input(0));
    return {applied(softmax.output(0))};
  }
  s.rewrite().Cover(*masked->join);
  CoverScores(s, *masked->scores);
  Value* open = OpenRows(s, *masked);
  Value* closed = s.Call("Sub", {1.0, open});
  // -inf for an open row, and 0 for a closed one.
  Value* least = s.Call("Div", {s.Call("Neg", {open}), closed});
  Value* logits =
      s.Call(masked->join->op(),
             {masked->scores, s.Call("Max", {masked->mask, least})});
  Value* weights = s.Call("Softmax", {logits}, softmax.attributes());
  return {s.Call("Mul", {applied(weights), open})};
}

// The product of the weights and the values is smaller than the weights, and
// has the same rows. Null if `guard` has no such user.
Node* ProductAfter(const Node& guard, const Node& softmax) {
  const Value& weights = *guard.output(0);
  Node* user = weights.has_one_use() ? weights.uses().begin()->user() : nullptr;
  const auto axis = softmax.attributes().GetOr<int64_t>("axis", -1);
  return user && user->op() == ops::kMatMul && user->input(0) == &weights &&
                 &user->graph() == &guard.graph() && IsReady(*user) &&
                 RankOf(&weights) >= 2 && RankOf(user->input(1)) >= 2 &&
                 (axis == -1 || axis == RankOf(&weights) - 1)
             ? user
             : nullptr;
}

// PyTorch finds the rows of attention that are masked whole by the NaNs which
// Softmax makes of -inf. LiteRT's ADD turns -inf into the least float, so those
// rows are found in the mask itself. KeepInfinities handles any other sum, at a
// higher cost.
Values IsNanOfMaskedSoftmax(Decomposer& s) {
  Value* weights = s.input(0);
  const Node* softmax = weights->producer();
  const auto masked = softmax ? ViewMaskedSoftmax(*softmax) : std::nullopt;
  if (!masked) return {};
  s.rewrite().Cover(*softmax);
  s.rewrite().Cover(*masked->join);
  Value* open = OpenRows(s, *masked);
  return {s.Call("Or", {s.Call("Not", {s.Call("Equal", {weights, weights})}),
                        s.Call("Equal", {open, 0.0})})};
}

// Directly, or after another mask has been added.
bool LeadsToSoftmax(const Value& scores) {
  const auto sole_user = [](const Value* value) {
    return value && value->has_one_use() ? value->uses().begin()->user()
                                         : nullptr;
  };
  const Node* user = sole_user(&scores);
  if (user && user->op() == ops::kAdd) user = sole_user(user->output(0));
  return user && user->op() == ops::kSoftmax;
}

using NumbersOfValue = std::function<Numbers(const Value&)>;

Pass::Result MaskByArithmeticAt(Node& node, PassContext& context,
                                const NumbersOfValue& numbers) {
  if (node.op() != ops::kWhere || !IsF32(node.output(0)) || !IsReady(node) ||
      !LeadsToSoftmax(*node.output(0)))
    return false;
  const size_t side = ProductOf(node.input(1)) ? 1 : 2;
  const std::optional<ScalarView> fill = ViewScalar(*node.input(3 - side));
  if (!ProductOf(node.input(side)) || !fill || !(fill->number < HUGE_VAL) ||
      !HaveSameShape(node.input(side)->type(), node.output(0)->type()) ||
      numbers(*node.input(side)) > Numbers::kFinite)
    return false;
  return Respell(node, context, [side, number = fill->number](Decomposer& s) {
    return BetweenBounds(s, side, number);
  });
}

// The guard also hides a NaN that comes from the queries or the keys, so it
// stays unless there can be none.
Pass::Result RemoveNanGuardAt(Node& node, PassContext& context,
                              const NumbersOfValue& numbers) {
  const Node* softmax = GuardedSoftmax(node);
  if (!softmax || !IsF32(node.output(0)) || !IsReady(node) ||
      !IsReady(*softmax) ||
      !HaveSameShape(softmax->output(0)->type(), node.output(0)->type()))
    return false;
  const std::optional<MaskedSoftmax> masked = ViewMaskedSoftmax(*softmax);
  const Value* scores = masked ? masked->scores : softmax->input(0);
  if (!ProductOf(scores) || numbers(*scores) > Numbers::kFinite ||
      (masked && numbers(*masked->mask) > Numbers::kWithMinusInfinity))
    return false;
  Node* product = ProductAfter(node, *softmax);
  return Respell(product ? *product : node, context, [&](Decomposer& s) {
    return WithoutGuard(s, node, *softmax);
  });
}

// The analysis runs once, and only for a model that has a site.
Pass WithFiniteness(std::string name,
                    Pass::Result (*visit)(Node&, PassContext&,
                                          const NumbersOfValue&)) {
  const auto run = [visit](PassContext& context) {
    std::optional<Finiteness> finiteness;
    const NumbersOfValue numbers = [&](const Value& value) {
      if (!finiteness) finiteness.emplace(context.module());
      return finiteness->Of(value);
    };
    const auto at = [&](Node& node, PassContext&) {
      return visit(node, context, numbers);
    };
    return Pass::OnEachNode("", at).Run(context);
  };
  return Pass(std::move(name), run).KeepingTypes();
}

}  // namespace

Pass MaskByArithmetic() {
  return WithFiniteness("mask-by-arithmetic", MaskByArithmeticAt);
}

Pass RemoveNanGuards() {
  return WithFiniteness("remove-nan-guards", RemoveNanGuardAt);
}

Pass FindMaskedRows() {
  const auto visit = [](Node& node, PassContext& context) -> Pass::Result {
    if (node.op().name() != "IsNaN" || !IsReady(node)) return false;
    return Respell(node, context, IsNanOfMaskedSoftmax);
  };
  return Pass::OnEachNode("find-masked-rows", visit).KeepingTypes();
}

}  // namespace graphir::to_circle
