#include "passes/fuse/attention/emitter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "graphir/ir/graph.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "graphir/support/advice.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/fuse/attention/layout_writer.h"

namespace graphir::attention {
namespace {

// More nodes than any site has.
constexpr size_t kImpossible = 1 << 16;

// Where the new nodes join the chains, and in which of the operator's forms.
struct Plan {
  // Whether heads and channels share the last axis.
  bool merges_heads;
  std::array<size_t, 3> sources = {};
  size_t destination = 0;
  // The nodes that are left in the chains, and the new ones.
  size_t cost = 0;
  size_t cost_of_keys = 0;  // A part of that.

  Layout Form(const Layout& by_head) const {
    if (!merges_heads) return by_head;
    return {by_head[0], by_head[2], Flatten({by_head[1], by_head[3]})};
  }
};

// The index of the cheapest link, whose cost is added to `plan`. A tie goes to
// the link nearest the attention, which needs the fewest new nodes.
template <typename Cost>
size_t ChooseLink(const Chain& chain, Plan& plan, const Cost& cost_at) {
  size_t best = 0;
  size_t least = kImpossible;
  for (size_t i = 0; i < chain.size(); ++i) {
    const size_t cost = chain.size() - 1 - i + cost_at(chain[i]);
    if (cost < least) std::tie(best, least) = std::pair(i, cost);
  }
  plan.cost += least;
  return best;
}

Plan PlanFor(const Site& site, bool merges_heads) {
  Plan plan = {merges_heads};
  for (size_t i = 0; const Operand* operand : OperandsOf(site)) {
    const Layout& by_head = operand->by_head;
    const size_t before = plan.cost;
    plan.sources[i++] =
        ChooseLink(operand->sources, plan, [&](const Link& link) {
          return CostOfFetching(link, by_head, plan.Form(by_head))
              .value_or(kImpossible);
        });
    if (operand == &site.keys) plan.cost_of_keys = plan.cost - before;
  }
  plan.destination = ChooseLink(site.destinations, plan, [&](const Link& link) {
    return Route(plan.Form(site.result), link.layout).size();
  });
  return plan;
}

Plan BestPlan(const Site& site) {
  const Plan apart = PlanFor(site, false);
  // ONNX infers a wrong shape from merged values of a symbolic width.
  if (!SizeOf(site.scores[1]).is_static() ||
      !SizeOf(site.values.by_head[3]).is_static())
    return apart;
  const Plan merged = PlanFor(site, true);
  // Keys may be a long cache, so on a tie it is the queries that move.
  return std::tie(merged.cost, merged.cost_of_keys) <=
                 std::tie(apart.cost, apart.cost_of_keys)
             ? merged
             : apart;
}

// Whether the chain has its positions before its batch, and nowhere the order
// that the operator takes. One Transpose then serves the formula for both the
// batch and the heads, but the operator needs one besides its own.
bool IsPositionsFirst(const Chain& chain, const Layout& by_head) {
  const Axis& batch = by_head[0];
  const Axis& positions = by_head[2];
  const Axis wanted = Flatten({batch, positions, by_head[1], by_head[3]});
  bool found = false;
  for (const Link& link : chain) {
    const Axis order = Common(Flatten(link.layout), wanted);
    if (order == Common(wanted, order)) return false;
    const Axis outer = Without(order, by_head[3]);
    found |= !Common(outer, batch).empty() && Has(positions, outer.front());
  }
  return found;
}

bool IsPositionsFirst(const Site& site) {
  return IsPositionsFirst(site.destinations, site.result) ||
         std::ranges::any_of(OperandsOf(site), [](const Operand* operand) {
           return IsPositionsFirst(operand->sources, operand->by_head);
         });
}

class OperatorWriter {
 public:
  OperatorWriter(const Site& site, Emitter& emit)
      : site_(site), plan_(BestPlan(site)), emit_(emit), layouts_(emit) {
    for (const Node* node : site.core) emit_.rewrite().Cover(*node);
    for (size_t i = 0; const Operand* operand : OperandsOf(site)) {
      const size_t chosen = plan_.sources[i];
      for (size_t link = 0; link < chosen; ++link)
        emit_.rewrite().Cover(*operand->sources[link].value->producer());
      links_[i++] = &operand->sources[chosen];
      layouts_.Offer(operand->sources[chosen].value,
                     operand->sources[chosen].layout);
    }
    for (size_t i = 0; const Operand* operand : OperandsOf(site)) {
      const Layout form = plan_.Form(operand->by_head);
      spec_.inputs.push_back(
          layouts_.Fetch(*links_[i++], operand->by_head, form));
      layouts_.Offer(spec_.inputs.back(), form);
    }
  }

  Value* WriteFormula() {
    const ElementType element = TypeToComputeIn(site_);
    CheckPrecision(element);
    const Mask mask = EmitMask(site_, element, layouts_);
    BroadcastOperands(site_, spec_.inputs, mask.addend, emit_);
    for (Value*& input : spec_.inputs) input = emit_.Cast(input, element);
    ClearUnseenKeys(mask);
    if (mask.addend) spec_.inputs.push_back(mask.addend);
    SetScale(mask.scale);
    if (!HoldsEvery(element, site_.softmax_type))
      spec_.attributes.Set("softmax_precision", site_.softmax_type);
    has_inflated_mask_ = mask.is_inflated;
    const std::optional<Past>& past_keys = site_.keys.past;
    const std::optional<Past>& past_values = site_.values.past;
    if (past_keys && past_values) {
      spec_.inputs.resize(4);
      spec_.inputs.insert(spec_.inputs.end(),
                          {past_keys->earlier, past_values->earlier});
      spec_.num_outputs = 3;
    }
    const Values results = Call();
    Value* values = spec_.inputs[2];
    Layout layout = plan_.Form(site_.values.by_head);
    if (past_keys && past_values) {
      emit_.rewrite().Replace(past_keys->present, results[1]);
      emit_.rewrite().Replace(past_values->present, values = results[2]);
      layout = site_.values.by_head;
      layout[2] = site_.scores[3];
    }
    return Finish(site_.is_guarded ? Guarded(results[0], values, layout)
                                   : results[0]);
  }

  Value* WriteOperator() {
    const Node& old = *site_.core.front();
    if (old.input(3)) spec_.inputs.push_back(old.input(3));
    spec_.attributes = old.attributes();
    return Finish(Call().front());
  }

 private:
  void CheckPrecision(ElementType element) {
    Require(IsFloat(element) && element != ElementType::kF64,
            "needs float32 or a narrower float");
    const ElementType first = ElementOf(site_.core.front()->output(0));
    const ElementType last = ElementOf(site_.destinations.front().value);
    for (const Node* node : site_.core) {
      const ElementType inner = ElementOf(node->output(0));
      Require(!IsFloat(inner) || HoldsEvery(inner, first) ||
                  HoldsEvery(inner, last),
              "would lose the rounding to a narrower type");
    }
  }

  // See Mask::is_seen.
  void ClearUnseenKeys(const Mask& mask) {
    if (!mask.is_seen) return;
    Layout layout = plan_.Form(site_.keys.by_head);
    for (Axis& axis : layout) {
      if (Common(axis, Flatten(mask.seen_layout)).empty()) axis.clear();
    }
    Value*& keys = spec_.inputs[1];
    keys = emit_.Call(ops::kWhere,
                      {layouts_.Arrange(mask.is_seen, mask.seen_layout, layout),
                       keys, Zero()});
  }

  // Moves the guard Where(IsNaN(w), 0, w) from the weights to the result. Each
  // NaN of the result is replaced by the product of zero weights and the
  // values, which is 0 unless the values hold a NaN themselves.
  Value* Guarded(Value* result, Value* values, const Layout& layout) {
    const Axis& keys = site_.scores[3];
    LayoutWriter measurer(emit_);
    measurer.Offer(values, layout);
    Value* nothing =
        emit_.Call(ops::kMatMul, {measurer.Expand(Zero(), {{}, keys}), values});
    Layout from = layout;
    from.end()[-2].clear();
    Layout to = plan_.Form(site_.result);
    to.end()[-2].clear();
    return emit_.Call(ops::kWhere,
                      {emit_.Call(Op("IsNaN"), {result}),
                       layouts_.Arrange(nothing, from, to), result});
  }

  Value* Zero() {
    return emit_.Constant(Tensor::Scalar(TypeToComputeIn(site_), 0));
  }

  void SetScale(double of_scores) {
    const auto scale =
        static_cast<float>(of_scores * links_[0]->scale * links_[1]->scale *
                           (site_.keys.past ? site_.keys.past->scale : 1));
    Require(std::isnormal(scale), "needs a scale that a float32 can hold");
    spec_.attributes.Set("scale", scale);
  }

  Values Call() {
    for (const auto& [name, operand] :
         {std::pair("q_num_heads", &site_.queries),
          std::pair("kv_num_heads", &site_.keys)}) {
      spec_.attributes.Erase(name);
      if (plan_.merges_heads)
        spec_.attributes.Set(name, SizeOf(operand->by_head[1]).size());
    }
    Values results = emit_.Emit(spec_);
    if (has_inflated_mask_) RefuseMultiHead(results.front()->graph());
    return results;
  }

  // The standard Attention gains more than an inflated mask costs.
  // MultiHeadAttention does not.
  void RefuseMultiHead(const Graph& emitted) {
    for (const Node& node : emitted.nodes()) {
      if (node.op() != ort::kMultiHeadAttention) continue;
      std::string reason =
          "would be slower as MultiHeadAttention, with its mask built for "
          "every batch and head";
      // Float16 gets this operator at any opset.
      if (TypeToComputeIn(site_) == ElementType::kF32)
        reason += ": " + advice::RaiseOpset(kAttentionOpset);
      Refuse(reason);
    }
  }

  Value* Finish(Value* result) {
    const Chain& chain = site_.destinations;
    for (size_t i = 1; i <= plan_.destination; ++i)
      emit_.rewrite().Cover(*chain[i].value->producer());
    if (plan_.destination > 0) {
      const Link& end = chain[plan_.destination];
      emit_.rewrite().Replace(end.value, Deliver(result, end));
    }
    return Deliver(result, chain.front());
  }

  Value* Deliver(Value* result, const Link& link) {
    result = layouts_.Arrange(result, plan_.Form(site_.result), link.layout);
    return emit_.Cast(result, ElementOf(link.value));
  }

  const Site& site_;
  const Plan plan_;
  Emitter& emit_;
  LayoutWriter layouts_;
  std::array<const Link*, 3> links_ = {};
  NodeSpec spec_ = {ops::kAttention};
  bool has_inflated_mask_ = false;
};

}  // namespace

Value* EmitFormula(const Site& site, Emitter& emit) {
  Require(BestPlan(site).cost < kImpossible,
          "needs keys and values whose heads are grouped alike");
  Require(!IsPositionsFirst(site),
          "would be slower fused, with positions before the batch");
  return OperatorWriter(site, emit).WriteFormula();
}

Value* EmitOperator(const Site& site, Emitter& emit) {
  return OperatorWriter(site, emit).WriteOperator();
}

bool CanShorten(const Site& site) {
  size_t now = site.destinations.size() - 1;
  for (const Operand* operand : OperandsOf(site))
    now += operand->sources.size() - 1;
  return BestPlan(site).cost < now;
}

}  // namespace graphir::attention
