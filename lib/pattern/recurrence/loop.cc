// Fuses a loop that runs one step of a layer, or of several, in each trip.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graphir/ops/axes.h"
#include "graphir/ops/views.h"
#include "lib/pattern/recurrence/sequences.h"
#include "lib/pattern/recurrence/writer.h"

namespace graphir::recurrence {
namespace {

using experimental::LoopView;
using experimental::Trip;
using Carried = LoopView::Carried;

bool IsNeeded(const Value* result) { return result && !result->is_dead(); }

using CarriedByArgument = std::unordered_map<const Value*, const Carried*>;

bool HandsOn(const Cell& cell, size_t state, const Carried& carried,
             const IndexScope& scope) {
  return MatrixOrigin(carried.next, scope) == cell.outputs[state] &&
         HasColumns(*carried.initial, cell.weights.units);
}

// The cells of the loop whose states are arguments of its body.
std::vector<Cell> FindCells(const Formula& formula, const LoopView& loop,
                            const CarriedByArgument& carried) {
  std::vector<Cell> cells;
  for (const Node& node : loop.body->nodes()) {
    std::vector<Cell> readings = ReadCells(formula, node, loop.scope);
    std::erase_if(readings, [&](const Cell& cell) {
      return !std::ranges::all_of(cell.states, [&](const Value* state) {
        return carried.contains(state);
      });
    });
    const auto best =
        std::ranges::max_element(readings, {}, [&](const Cell& cell) {
          return HandsOn(cell, 0, *carried.at(cell.states[0]), loop.scope);
        });
    if (best != readings.end()) cells.push_back(std::move(*best));
  }
  return cells;
}

class LoopFuser {
 public:
  LoopFuser(const Formula& formula, const LoopView& loop,
            const CarriedByArgument& by_argument, Emitter& emit,
            const EffectAnalysis& effects)
      : formula_(formula),
        loop_(loop),
        by_argument_(by_argument),
        scope_(loop.scope),
        rewrite_(emit.rewrite()),
        coverage_(rewrite_, effects),
        writer_(formula, emit, coverage_) {}

  void Run(const std::vector<Cell>& cells) {
    for (const Cell& cell : cells) AddLayer(cell);
    for (const Carried& carried : loop_.carried) Replace(carried);
    for (const LoopView::Joined& joined : loop_.joined) Replace(joined);
    for (const Cell& cell : cells) {
      for (Value* product : cell.projections)
        coverage_.AddWithProducers(product->producer());
    }
    coverage_.AddWithProducers(&rewrite_.site(), /*of_features=*/false);
  }

 private:
  struct Fused {
    FusedLayer layer;
    size_t state;
    std::optional<Steps> states = {};
  };

  const Steps& StatesOf(Fused& fused) {
    Require(fused.state == 0, "needs ", formula_.states[fused.state],
            " of every step, and the operator gives only the last");
    if (!fused.states) fused.states = writer_.States(fused.layer);
    return *fused.states;
  }

  Fused* FindFused(const Value* output) {
    const auto it = layers_.find(output);
    return it == layers_.end() ? nullptr : &it->second;
  }

  std::optional<Steps> TakeScanned(const Source& source) {
    const auto scanned =
        std::ranges::find(loop_.scanned, scope_.Unshaped(source.value),
                          &LoopView::Scanned::argument);
    if (scanned == loop_.scanned.end()) return std::nullopt;
    const auto axis = NormalizeAxis(scanned->axis, scanned->sequence->type());
    if (!axis || !HasColumns(*scanned->argument, source.shape.columns) ||
        !AsMatrix(*scanned->sequence, axis)) {
      return std::nullopt;
    }
    return writer_.Take(scanned->sequence, *axis, scanned->reversed);
  }

  std::optional<Steps> TakeIndexed(const TimeStep& step) {
    if (&step.sequence->graph() == loop_.body) return std::nullopt;
    const bool reversed = !(step.index - Trip()).is_static();
    const Dim lowest = reversed ? step.index + Trip() - (loop_.trips - 1)
                                : step.index - Trip();
    const Dim length = step.sequence->type().dims()[step.axis];
    const bool is_whole = lowest == 0 && length == loop_.trips;
    const bool is_part = lowest.is_static() && loop_.trips.is_static() &&
                         (!length.is_static() ||
                          length.size() - lowest.size() >= loop_.trips.size());
    if (!is_whole && !is_part) {
      const bool walks =
          !reversed ||
          std::ranges::count(SymbolsIn({{step.index + Trip()}}), Trip()) == 0;
      Require(!walks || loop_.trips.is_static() || length == loop_.trips,
              "needs a trip count that is fixed, or its sequence's own length");
      return std::nullopt;
    }
    const Steps steps = writer_.Take(step.sequence, step.axis, reversed);
    if (is_whole) return steps;
    return writer_.Narrow(steps, lowest.size(), loop_.trips.size());
  }

  std::optional<Steps> StepsOf(const Source& source) {
    if (Fused* below = FindFused(source.value)) return StatesOf(*below);
    return source.step ? TakeIndexed(*source.step) : TakeScanned(source);
  }

  void AddLayer(const Cell& cell) {
    LayerSpec spec{cell.weights,
                   {},
                   {},
                   StaticRows(cell),
                   !(loop_.trips - 1).is_never_negative()};
    for (size_t i = 0; i < cell.states.size(); ++i) {
      const Carried& carried = *by_argument_.at(cell.states[i]);
      Require(HandsOn(cell, i, carried, scope_),
              "needs each trip to hand its state straight to the next");
      const bool is_zero = ReadSplat(carried.initial, {}) == 0;
      spec.states.push_back(is_zero ? nullptr : carried.initial);
      coverage_.AddInput(spec.states.back());
      // A zero state is left out, but its rows may be what the input is
      // broadcast to.
      const Dim rows = AsMatrix(*carried.initial).value_or(MatrixShape()).rows;
      if (is_zero && rows != 1) spec.rows = rows;
      spec.needs_other_states |= i > 0 && IsNeeded(carried.result);
    }
    for (const Source& source : cell.inputs) {
      const std::optional<Steps> steps = StepsOf(source);
      if (!steps)
        Refuse("needs each trip to read the next slice of a sequence");
      spec.inputs.push_back(*steps);
    }
    const FusedLayer layer = writer_.Write(std::move(spec));
    for (size_t i = 0; i < cell.outputs.size(); ++i)
      layers_.emplace(cell.outputs[i], Fused{layer, i});
  }

  [[noreturn]] static void RefuseResult() {
    Refuse("would lose a result of its loop that is not a state");
  }

  // Null unless it is a counter whose last value is a number.
  Value* FinalCount(const Carried& carried) {
    const Dim count =
        scope_.Index(carried.argument).Substitute([&](Dim symbol) {
          return symbol == Trip() ? loop_.trips : symbol;
        });
    const Type& type = carried.result->type();
    if (!count.has_size() || !type.rank()) return nullptr;
    const int64_t number = count.size();
    if (number <= -kIndexLimit || number >= kIndexLimit) return nullptr;
    return rewrite_.Constant(Tensor::FromInts(
        type.element_type(), Ints(type.dims().size(), 1), {&number, 1}));
  }

  Value* FinalState(const Carried& carried) {
    const Fused* fused = FindFused(MatrixOrigin(carried.next, scope_));
    if (!fused ||
        (fused->state > 0 && fused->layer.is_padded && !fused->layer.count))
      return nullptr;
    const Type& type = carried.next->type();
    // Without a trip the result is the first state, which is not broadcast.
    const Dim rows = AsMatrix(*carried.initial).value_or(MatrixShape()).rows;
    Require(
        !fused->layer.is_padded ||
            (rows.is_known() && rows == fused->layer.states.shape.rows &&
             AreCompatible(carried.initial->type(), type)),
        "needs a first state that is known to have the batch's size, as its "
        "loop may make no trip");
    return writer_.LastState(fused->layer, fused->state, carried.initial, type);
  }

  void Replace(const Carried& carried) {
    if (!IsNeeded(carried.result)) return;
    const bool is_invariant =
        scope_.Origin(carried.argument) != carried.argument;
    Value* with = is_invariant ? carried.initial : FinalState(carried);
    if (!with) with = FinalCount(carried);
    if (!with) RefuseResult();
    rewrite_.Replace(carried.result, with);
  }

  void Replace(const LoopView::Joined& joined) {
    if (!IsNeeded(joined.result)) return;
    Fused* fused = FindFused(scope_.Unshaped(joined.item));
    if (!fused) RefuseResult();
    rewrite_.Replace(
        joined.result,
        writer_.Join(StatesOf(*fused), joined.item->type(), joined.axis,
                     joined.is_new_axis, joined.reversed));
  }

  const Formula& formula_;
  const LoopView& loop_;
  const CarriedByArgument& by_argument_;
  const IndexScope& scope_;
  Rewrite& rewrite_;
  Coverage coverage_;
  LayerWriter writer_;
  // By the cells' outputs.
  std::unordered_map<const Value*, Fused> layers_;
};

}  // namespace

Pass::Result ReplaceLoop(const Formula& formula, Node& node,
                         const LoopView& loop, PassContext& context) {
  ExplainMisses(formula, *loop.body, loop.scope, context);
  CarriedByArgument by_argument;
  for (const Carried& carried : loop.carried)
    by_argument[carried.argument] = &carried;
  const std::vector<Cell> cells = FindCells(formula, loop, by_argument);
  if (cells.empty()) return false;
  Rewrite rewrite(context, node, formula.name + ".loop", formula.subject);
  rewrite.Write([&](Emitter& emit) {
    Require(context.effects().EffectOf(node) == Effect::kNone,
            "needs a loop without effects");
    Require(loop.trips.is_known(),
            "needs a trip count that is positive or a tensor's size");
    LoopFuser(formula, loop, by_argument, emit, context.effects()).Run(cells);
  });
  return rewrite.Commit();
}

}  // namespace graphir::recurrence
