// Fuses a loop that runs one step of a GRU, or of several, in each trip.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "graphir/ops/axes.h"
#include "graphir/ops/views.h"
#include "passes/common/values.h"
#include "passes/fuse/gru/cell.h"
#include "passes/fuse/gru/coverage.h"
#include "passes/fuse/gru/emitter.h"
#include "passes/fuse/gru/sequences.h"

namespace graphir::gru {
namespace {

using experimental::LoopView;
using experimental::Trip;
using Carried = LoopView::Carried;

bool HasShape(const Value& value, const MatrixShape& shape) {
  const std::optional<MatrixShape> own = AsMatrix(value);
  return own && own->columns == shape.columns && own->rows.is_known() &&
         own->rows == shape.rows;
}

bool DependsOnTrip(Dim formula) {
  return std::ranges::count(SymbolsIn({{formula}}), Trip()) > 0;
}

// The cells of the loop whose state is an argument of its body.
std::vector<Cell> FindCells(const LoopView& loop) {
  std::unordered_set<const Value*> arguments;
  for (const Carried& carried : loop.carried)
    arguments.insert(carried.argument);
  std::vector<Cell> cells;
  for (const Node& node : loop.body->nodes()) {
    std::optional<OrMiss<Cell>> cell = ReadCell(node, loop.scope);
    if (cell && *cell && arguments.contains((*cell)->state))
      cells.push_back(std::move(**cell));
  }
  return cells;
}

class LoopFuser {
 public:
  LoopFuser(const LoopView& loop, Emitter& emit, const EffectAnalysis& effects)
      : loop_(loop),
        scope_(loop.scope),
        rewrite_(emit.rewrite()),
        writer_(emit),
        coverage_(rewrite_.site().graph(), effects) {
    for (const Carried& carried : loop.carried)
      by_argument_[carried.argument] = &carried;
  }

  void Run(const std::vector<Cell>& cells) {
    for (const Cell& cell : cells) AddLayer(cell);
    for (const Carried& carried : loop_.carried) Replace(carried);
    for (const LoopView::Joined& joined : loop_.joined) Replace(joined);
    for (const Cell& cell : cells) {
      for (Value* product : cell.projections) coverage_.AddProducers(*product);
    }
    coverage_.AddLoop(rewrite_.site());
    coverage_.Cover(rewrite_);
  }

 private:
  struct Fused {
    Layer layer;
    std::optional<Steps> states = {};
  };

  bool MayBeEmpty() const { return !(loop_.trips - 1).is_never_negative(); }

  const Steps& StatesOf(Fused& fused) {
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
        !StepShape(*scanned->sequence, *axis)) {
      return std::nullopt;
    }
    coverage_.AddInput(scanned->sequence);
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
      const bool walks = !reversed || !DependsOnTrip(step.index + Trip());
      Require(!walks || loop_.trips.is_static() || length == loop_.trips,
              "needs a trip count that is fixed, or its sequence's own length");
      return std::nullopt;
    }
    coverage_.AddInput(step.sequence);
    const Steps steps = writer_.Take(step.sequence, step.axis, reversed);
    if (is_whole) return steps;
    return writer_.Narrow(steps, lowest.size(), loop_.trips.size());
  }

  std::optional<Steps> StepsOf(const Source& source) {
    if (Fused* below = FindFused(source.value)) return StatesOf(*below);
    return source.step ? TakeIndexed(*source.step) : TakeScanned(source);
  }

  void AddLayer(const Cell& cell) {
    const Carried& carried = *by_argument_.at(cell.state);
    Require(MatrixOrigin(carried.next, scope_) == cell.output &&
                HasColumns(*carried.initial, cell.weights.hidden_size),
            "needs each trip to hand its state straight to the next");
    const bool is_zero = ReadSplat(carried.initial, {}) == 0;
    LayerSpec spec{cell.weights,
                   {},
                   is_zero ? nullptr : carried.initial,
                   StaticRows(cell),
                   MayBeEmpty()};
    // A zero state is left out, but its rows may be what the input is
    // broadcast to.
    const Dim rows = AsMatrix(*carried.initial).value_or(MatrixShape()).rows;
    if (is_zero && rows != 1) spec.rows = rows;
    coverage_.AddInput(spec.state);
    for (const Source& source : cell.inputs) {
      const std::optional<Steps> steps = StepsOf(source);
      if (!steps)
        Refuse("needs each trip to read the next slice of a sequence");
      spec.inputs.push_back(*steps);
    }
    layers_.emplace(cell.output, Fused{writer_.Gru(std::move(spec))});
  }

  [[noreturn]] static void RefuseResult() {
    Refuse("would lose a result of its loop that is not a GRU's state");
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
    if (!fused) return nullptr;
    const Type& type = carried.next->type();
    // Without a trip the result is the first state, which is not broadcast.
    if (fused->layer.is_padded &&
        !(HasShape(*carried.initial, fused->layer.states.shape) &&
          AreCompatible(carried.initial->type(), type))) {
      Refuse(
          "needs a first state that is known to have the batch's size, as its "
          "loop may make no trip");
    }
    return writer_.LastState(fused->layer, carried.initial, type);
  }

  void Replace(const Carried& carried) {
    if (!IsUsed(carried.result)) return;
    const bool is_invariant =
        scope_.Origin(carried.argument) != carried.argument;
    Value* with = is_invariant ? carried.initial : FinalState(carried);
    if (!with) with = FinalCount(carried);
    if (!with) RefuseResult();
    rewrite_.Replace(carried.result, with);
  }

  void Replace(const LoopView::Joined& joined) {
    if (!IsUsed(joined.result)) return;
    Fused* fused = FindFused(scope_.Unshaped(joined.item));
    const Type& item = joined.item->type();
    std::vector<Dim> dims(item.dims().begin(), item.dims().end());
    const int64_t rank = std::ssize(dims) + (joined.is_new_axis ? 1 : 0);
    const int64_t axis = joined.axis + (joined.axis < 0 ? rank : 0);
    if (!fused || !item.rank() || axis < 0 || axis >= rank) RefuseResult();
    if (joined.is_new_axis) dims.insert(dims.begin() + axis, 1);
    rewrite_.Replace(
        joined.result,
        writer_.Join(StatesOf(*fused), std::move(dims), axis, joined.reversed));
  }

  const LoopView& loop_;
  const IndexScope& scope_;
  Rewrite& rewrite_;
  GruWriter writer_;
  Coverage coverage_;
  std::unordered_map<const Value*, const Carried*> by_argument_;
  // By the cell's output.
  std::unordered_map<const Value*, Fused> layers_;
};

}  // namespace

Pass::Result FuseLoop(Node& node, const LoopView& loop, PassContext& context) {
  ExplainMisses(*loop.body, loop.scope, context);
  const std::vector<Cell> cells = FindCells(loop);
  if (cells.empty()) return false;
  Rewrite rewrite(context, node, "gru.loop", "GRU");
  rewrite.Write([&](Emitter& emit) {
    Require(context.effects().EffectOf(node) == Effect::kNone,
            "needs a loop without effects");
    Require(loop.trips.is_known(),
            "needs a trip count that is positive or a tensor's size");
    LoopFuser(loop, emit, context.effects()).Run(cells);
  });
  return rewrite.Commit();
}

}  // namespace graphir::gru
