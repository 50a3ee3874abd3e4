// Replaces a run of steps, each of which hands its state to the next.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <ranges>
#include <unordered_set>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/views.h"
#include "lib/pattern/recurrence/sequences.h"
#include "lib/pattern/recurrence/writer.h"

namespace graphir::recurrence {
namespace {

constexpr size_t kMostCopies = 16;

// A node that puts all the states of a chain together.
struct Stack {
  Value* result;
  ConcatView view;
  bool is_new_axis;
  bool reversed;
};

class ChainFuser {
 public:
  ChainFuser(const Formula& formula, std::span<const Cell> chain,
             const IndexScope& scope, Emitter& emit,
             const EffectAnalysis& effects)
      : formula_(formula),
        chain_(chain),
        scope_(scope),
        rewrite_(emit.rewrite()),
        coverage_(rewrite_, effects),
        writer_(formula, emit, coverage_) {}

  void Run() {
    const Cell& first = chain_.front();
    LayerSpec spec{chain_.back().weights, {}, first.states, StaticRows(first)};
    for (const Value* state : first.states) {
      if (!first.is_folded) coverage_.AddInput(state);
    }
    for (size_t i = 0; i < first.inputs.size(); ++i) {
      const std::optional<Steps> taken = TakeFromSequence(i);
      spec.inputs.push_back(taken ? *taken : StackInputs(i));
    }
    const FusedLayer layer = writer_.Write(std::move(spec));

    const std::vector<Stack> stacks = FindStacks();
    for (const Cell& cell : chain_)
      coverage_.AddWithProducers(cell.outputs[0]->producer());
    for (const Stack& stack : stacks)
      coverage_.AddWithProducers(stack.result->producer());
    ReplaceResults(layer, stacks);
  }

 private:
  // Nothing unless the steps read consecutive slices of one tensor.
  std::optional<Steps> TakeFromSequence(size_t input) {
    const std::optional<TimeStep>& first = chain_.front().inputs[input].step;
    const std::optional<TimeStep>& last = chain_.back().inputs[input].step;
    if (!first || !last || !first->index.is_static() ||
        !last->index.is_static()) {
      return std::nullopt;
    }
    const bool reversed = last->index.size() < first->index.size();
    TimeStep expected = *first;
    for (const Cell& cell : chain_) {
      if (cell.inputs[input].step != expected) return std::nullopt;
      expected.index = expected.index + (reversed ? -1 : 1);
    }
    const int64_t lowest = std::min(first->index.size(), last->index.size());
    const Dim length = first->sequence->type().dims()[first->axis];
    if (length.is_static() && length.size() - lowest < std::ssize(chain_))
      return std::nullopt;
    return writer_.Narrow(writer_.Take(first->sequence, first->axis, reversed),
                          lowest, std::ssize(chain_));
  }

  Steps StackInputs(size_t input) {
    const Dim rows = chain_.front().inputs[input].shape.rows;
    Values matrices;
    for (const Cell& cell : chain_) {
      const Source& source = cell.inputs[input];
      Require(source.value && source.shape.rows == rows &&
                  (rows.is_known() || chain_.size() == 1),
              "needs inputs that are known to have one batch size");
      matrices.push_back(source.value);
    }
    return writer_.Stack(matrices);
  }

  std::optional<Stack> AsStack(const Node& node) const {
    if (node.inputs().size() != chain_.size() || chain_.size() == 1)
      return std::nullopt;
    const std::optional<ConcatView> stacked = ViewStack(node);
    const std::optional<ConcatView> view = stacked ? stacked : ViewConcat(node);
    if (!view || coverage_.IsInput(node.output(0))) return std::nullopt;
    const auto holds_states = [&](auto&& inputs) {
      return std::ranges::equal(inputs, chain_,
                                [&](Value* v, const Cell& cell) {
                                  return scope_.Unshaped(v) == cell.outputs[0];
                                });
    };
    const bool reversed = !holds_states(view->inputs);
    if (reversed && !holds_states(std::views::reverse(view->inputs)))
      return std::nullopt;
    if (!view->inputs.front()->type().rank()) return std::nullopt;
    return Stack{node.output(0), *view, stacked.has_value(), reversed};
  }

  std::vector<Stack> FindStacks() const {
    std::vector<Stack> stacks;
    std::vector<const Value*> copies = {chain_.front().outputs[0]};
    for (size_t i = 0; i < copies.size() && i < kMostCopies; ++i) {
      for (const Use& use : copies[i]->uses()) {
        const Node* user = use.user();
        if (!user || &user->graph() != &copies[i]->graph() || !user->output(0))
          continue;
        if (scope_.Unshaped(user->output(0)) == copies.front()) {
          copies.push_back(user->output(0));
        } else if (std::optional<Stack> stack = AsStack(*user)) {
          stacks.push_back(*std::move(stack));
        }
      }
    }
    return stacks;
  }

  void ReplaceResults(const FusedLayer& layer,
                      const std::vector<Stack>& stacks) {
    std::unordered_set<const Value*> results;
    for (const Cell& cell : chain_) results.insert(cell.outputs[0]);
    const Values& last = chain_.back().outputs;
    results.insert(last.begin(), last.end());
    for (const Stack& stack : stacks) results.insert(stack.result);
    // The fused layer would only repeat the work of a gate that stays.
    const auto needed = coverage_.Needed(results, [&](const Node& stays) {
      Require(std::ranges::count(formula_.activations, StandardOp(stays),
                                 &Activation::op) == 0,
              "would leave a gate that is also used elsewhere");
    });

    std::optional<Steps> emitted;
    const auto states = [&] {
      if (!emitted) emitted = writer_.States(layer);
      return *emitted;
    };
    for (const auto& [result, view, is_new_axis, reversed] : stacks) {
      if (needed.contains(result))
        rewrite_.Replace(
            result, writer_.Join(states(), view.inputs[0]->type(), view.axis,
                                 is_new_axis, reversed));
    }
    for (size_t i = 1; i < last.size(); ++i) {
      if (needed.contains(last[i]))
        rewrite_.Replace(last[i],
                         writer_.LastState(layer, i, nullptr, last[i]->type()));
    }
    // Once one state is a slice, all are: the next layer then sees a sequence.
    bool are_sliced = false;
    for (int64_t step = 0; step < std::ssize(chain_); ++step) {
      Value* state = chain_[step].outputs[0];
      if (!needed.contains(state)) continue;
      are_sliced |= step + 1 < std::ssize(chain_);
      const int64_t index =
          layer.states.reversed ? std::ssize(chain_) - 1 - step : step;
      rewrite_.Replace(
          state, are_sliced
                     ? writer_.StepAt(states(), index, state->type())
                     : writer_.LastState(layer, 0, nullptr, state->type()));
    }
  }

  const Formula& formula_;
  const std::span<const Cell> chain_;
  const IndexScope& scope_;
  Rewrite& rewrite_;
  Coverage coverage_;
  LayerWriter writer_;
};

}  // namespace

Pass::Result ReplaceChain(const Formula& formula, std::span<const Cell> chain,
                          const IndexScope& scope, PassContext& context) {
  Rewrite rewrite(context, *chain.back().outputs[0]->producer(),
                  formula.name + (chain.size() == 1 ? ".step" : ".unrolled"),
                  formula.subject);
  rewrite.Write([&](Emitter& emit) {
    ChainFuser(formula, chain, scope, emit, context.effects()).Run();
  });
  return rewrite.Commit();
}

}  // namespace graphir::recurrence
