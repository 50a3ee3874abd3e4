// Replaces a run of steps, each of which hands its state to the next.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <unordered_set>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/fuse/gru/coverage.h"
#include "passes/fuse/gru/emitter.h"
#include "passes/fuse/gru/sequences.h"

namespace graphir::gru {
namespace {

constexpr size_t kMostCopies = 16;

// A node that puts all the states of a chain together.
struct Stack {
  Value* result;
  std::vector<Dim> item;
  size_t axis;
  bool reversed;
};

class ChainFuser {
 public:
  ChainFuser(std::span<const Cell> chain, const IndexScope& scope,
             Emitter& emit, const EffectAnalysis& effects)
      : chain_(chain),
        scope_(scope),
        rewrite_(emit.rewrite()),
        writer_(emit),
        coverage_(chain.back().output->graph(), effects) {}

  void Run() {
    const Cell& first = chain_.front();
    LayerSpec spec{chain_.back().weights, {}, first.state, StaticRows(first)};
    if (!first.is_folded) coverage_.AddInput(first.state);
    for (size_t i = 0; i < first.inputs.size(); ++i) {
      const std::optional<Steps> taken = TakeFromSequence(i);
      spec.inputs.push_back(taken ? *taken : StackInputs(i));
    }
    const Layer layer = writer_.Gru(std::move(spec));

    const std::vector<Stack> stacks = FindStacks();
    for (const Cell& cell : chain_) coverage_.AddProducers(*cell.output);
    for (const Stack& stack : stacks) coverage_.AddProducers(*stack.result);
    coverage_.Cover(rewrite_);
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
    coverage_.AddInput(first->sequence);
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
      coverage_.AddInput(source.value);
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
                                  return scope_.Unshaped(v) == cell.output;
                                });
    };
    const bool reversed = !holds_states(view->inputs);
    if (reversed && !holds_states(std::views::reverse(view->inputs)))
      return std::nullopt;
    const Type& item = view->inputs.front()->type();
    const Type& whole = node.output(0)->type();
    const std::optional<size_t> axis = NormalizeAxis(view->axis, whole);
    if (!axis || item.rank() != whole.dims().size() - (stacked ? 1 : 0))
      return std::nullopt;
    std::vector<Dim> dims(item.dims().begin(), item.dims().end());
    if (stacked) dims.insert(dims.begin() + static_cast<ptrdiff_t>(*axis), 1);
    return Stack{node.output(0), std::move(dims), *axis, reversed};
  }

  std::vector<Stack> FindStacks() const {
    std::vector<Stack> stacks;
    std::vector<const Value*> copies = {chain_.front().output};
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

  // Those of `results` that are still read after the fusion: by a node outside
  // the site, or by one within it that stays for another use. Refuses if a gate
  // stays, as the GRU would then only repeat that work.
  std::unordered_set<const Value*> Needed(
      const std::unordered_set<const Value*>& results) {
    std::unordered_set<const Value*> needed;
    std::unordered_set<const Node*> survivors;
    const auto outlives = [&](const Use& use) {
      return !coverage_.Contains(use.user()) || survivors.contains(use.user());
    };
    const std::vector<const Node*> nodes = coverage_.Nodes();
    for (const Node* node : std::views::reverse(nodes)) {
      for (const Value* output : node->outputs()) {
        if (!output || (!output->is_pinned() && !coverage_.IsInput(output) &&
                        std::ranges::none_of(output->uses(), outlives))) {
          continue;
        }
        if (results.contains(output)) {
          needed.insert(output);
          continue;
        }
        survivors.insert(node);
        const Op op = StandardOp(*node);
        Require(op != ops::kSigmoid && op != ops::kTanh,
                "would leave a gate that is also used elsewhere");
      }
    }
    return needed;
  }

  void ReplaceResults(const Layer& layer, const std::vector<Stack>& stacks) {
    std::unordered_set<const Value*> results;
    for (const Cell& cell : chain_) results.insert(cell.output);
    for (const Stack& stack : stacks) results.insert(stack.result);
    const std::unordered_set<const Value*> needed = Needed(results);

    std::optional<Steps> emitted;
    const auto states = [&] {
      if (!emitted) emitted = writer_.States(layer);
      return *emitted;
    };
    for (const auto& [result, item, axis, reversed] : stacks) {
      if (needed.contains(result))
        rewrite_.Replace(result, writer_.Join(states(), item, axis, reversed));
    }
    // Once one state is a slice, all are: the next layer then sees a sequence.
    bool are_sliced = false;
    for (int64_t step = 0; step < std::ssize(chain_); ++step) {
      Value* state = chain_[step].output;
      if (!needed.contains(state)) continue;
      are_sliced |= step + 1 < std::ssize(chain_);
      rewrite_.Replace(
          state, are_sliced ? writer_.StepAt(states(), step, state->type())
                            : writer_.LastState(layer, nullptr, state->type()));
    }
  }

  const std::span<const Cell> chain_;
  const IndexScope& scope_;
  Rewrite& rewrite_;
  GruWriter writer_;
  Coverage coverage_;
};

}  // namespace

bool Continues(const Cell& cell, const Cell& next) {
  const auto width = [](const Source& input) { return input.shape.columns; };
  if (next.state != cell.output || StaticRows(cell) != StaticRows(next) ||
      !std::ranges::equal(cell.inputs, next.inputs, {}, width, width)) {
    return false;
  }
  if (!cell.state) return AgreeAtZeroState(cell.weights, next.weights);
  if (!cell.is_folded) return AreSame(cell.weights, next.weights);
  const auto state = ConstantMatrix::Read(cell.state, {});
  return state && AgreeAtState(cell.weights, next.weights, *state);
}

Pass::Result FuseChain(std::span<const Cell> chain, const IndexScope& scope,
                       PassContext& context) {
  Rewrite rewrite(context, *chain.back().output->producer(),
                  chain.size() == 1 ? "gru.step" : "gru.unrolled", "GRU");
  rewrite.Write([&](Emitter& emit) {
    ChainFuser(chain, scope, emit, context.effects()).Run();
  });
  return rewrite.Commit();
}

}  // namespace graphir::gru
