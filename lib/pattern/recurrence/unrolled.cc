// Fuses steps that are written out one after another.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "graphir/support/status.h"
#include "lib/pattern/recurrence/sequences.h"

namespace graphir::recurrence {
namespace {

// Whether `next` goes on from `cell` with the same weights.
bool Continues(const Cell& cell, const Cell& next) {
  const auto width = [](const Source& input) { return input.shape.columns; };
  return next.states == cell.outputs && StaticRows(cell) == StaticRows(next) &&
         std::ranges::equal(cell.inputs, next.inputs, {}, width, width) &&
         AgreeAt(cell.states, cell.weights, next.weights);
}

const void* StorageOf(const Cell& cell) {
  for (const auto& [name, layer] : cell.weights.layers) {
    for (size_t i = 0; i < layer.blocks.size(); ++i) {
      if (layer.layer->operands[i].state && !layer.blocks[i].empty())
        return layer.blocks[i].front().matrix.storage();
    }
  }
  return nullptr;
}

// Cells are known by the id of their anchor's node, and read again when
// their turn comes: fusing one layer replaces the inputs of the next.
class UnrolledFuser {
 public:
  UnrolledFuser(const Formula& formula, Graph& graph, bool is_loop_body,
                PassContext& context)
      : formula_(formula),
        graph_(graph),
        is_loop_body_(is_loop_body),
        context_(context) {}

  Pass::Result Run() {
    FindCells();
    bool changed = false;
    for (const uint32_t id : cells_) {
      const std::vector<Cell> chain = TakeChain(id);
      if (chain.empty() || (chain.size() == 1 && !IsStreamingStep(chain[0])))
        continue;
      GRAPHIR_ASSIGN_OR_RETURN(const bool fused,
                               ReplaceChain(formula_, chain, scope_, context_));
      changed |= fused;
    }
    if (!is_loop_body_)
      ExplainMisses(formula_, graph_, scope_, context_, taken_);
    return changed;
  }

 private:
  void FindCells() {
    for (const Node& node : graph_.nodes()) {
      const std::vector<Cell> readings = ReadCells(formula_, node, scope_);
      if (!readings.empty()) cells_.push_back(node.id());
      std::unordered_set<const void*> weights;
      for (const Cell& cell : readings) {
        if (!cell.has_all_weights()) continue;
        readers_[cell.states[0]->id()].push_back(node.id());
        if (weights.insert(StorageOf(cell)).second)
          ++steps_by_weights_[StorageOf(cell)];
      }
    }
  }

  std::vector<Cell> ReadUntaken(uint32_t id) const {
    const Node* node = graph_.module().FindNode(id);
    if (!node || taken_.contains(id)) return {};
    return ReadCells(formula_, *node, scope_);
  }

  std::optional<Cell> TakeNext(const Cell& cell) {
    for (const uint32_t id : readers_[cell.outputs[0]->id()]) {
      for (Cell& next : ReadUntaken(id)) {
        if (!Continues(cell, next)) continue;
        taken_.insert(id);
        return std::move(next);
      }
    }
    return std::nullopt;
  }

  // Only the second step shows which reading of the first is meant.
  std::vector<Cell> TakeChain(uint32_t first) {
    std::vector<Cell> readings = ReadUntaken(first);
    for (const Cell& reading : readings) {
      std::vector<Cell> chain = {reading};
      while (std::optional<Cell> next = TakeNext(chain.back()))
        chain.push_back(*std::move(next));
      if (chain.size() == 1) continue;
      taken_.insert(first);
      return chain;
    }
    if (!readings.empty()) readings.erase(readings.begin() + 1, readings.end());
    return readings;
  }

  // A step that shares its weights is part of a sequence that something else
  // interrupts. Fused alone, each would get a copy of the weights, and the
  // whole could not be fused if another pass removed the interruption.
  bool IsStreamingStep(const Cell& cell) {
    if (!cell.has_all_weights()) return false;
    const Value& state = *cell.states.back();
    if (is_loop_body_ && state.kind() == Value::Kind::kInput &&
        &state.graph() == &graph_)
      return false;
    if (steps_by_weights_[StorageOf(cell)] <= 1) return true;
    context_.NoteRefusal(formula_.subject,
                         "would be one of several steps that share weights but "
                         "do not hand their state straight on",
                         *cell.outputs[0]->producer());
    return false;
  }

  const Formula& formula_;
  Graph& graph_;
  const bool is_loop_body_;
  PassContext& context_;
  const IndexScope scope_;
  std::vector<uint32_t> cells_;
  // By the id of a state, the cells that start from it.
  std::unordered_map<uint32_t, std::vector<uint32_t>> readers_;
  std::unordered_map<const void*, int64_t> steps_by_weights_;
  // The cells of chains of several steps.
  std::unordered_set<uint32_t> taken_;
};

}  // namespace

Pass::Result ReplaceUnrolled(const Formula& formula, Graph& graph,
                             bool is_loop_body, PassContext& context) {
  return UnrolledFuser(formula, graph, is_loop_body, context).Run();
}

}  // namespace graphir::recurrence
