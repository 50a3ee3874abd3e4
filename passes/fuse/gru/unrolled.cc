// Fuses steps that are written out one after another.

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "graphir/support/status.h"
#include "passes/fuse/gru/sequences.h"

namespace graphir::gru {
namespace {

const void* StorageOf(const Cell& cell) {
  return cell.weights.gates[kCandidate].state.front().matrix.storage();
}

// Cells are known by the id of their candidate's node, and read again when
// their turn comes: fusing one layer replaces the inputs of the next.
class UnrolledFuser {
 public:
  UnrolledFuser(Graph& graph, bool is_loop_body, PassContext& context)
      : graph_(graph), is_loop_body_(is_loop_body), context_(context) {}

  Pass::Result Run() {
    FindCells();
    bool changed = false;
    for (const uint32_t id : cells_) {
      const std::vector<Cell> chain = TakeChain(id);
      if (chain.empty() || (chain.size() == 1 && !IsStreamingStep(chain[0])))
        continue;
      GRAPHIR_ASSIGN_OR_RETURN(const bool fused,
                               FuseChain(chain, scope_, context_));
      changed |= fused;
    }
    if (!is_loop_body_) ExplainMisses(graph_, scope_, context_, taken_);
    return changed;
  }

 private:
  void FindCells() {
    for (const Node& node : graph_.nodes()) {
      std::optional<OrMiss<Cell>> cell = ReadCell(node, scope_);
      if (!cell || !*cell) continue;
      cells_.push_back(node.id());
      if ((*cell)->has_all_weights()) {
        readers_[(*cell)->state->id()].push_back(node.id());
        ++steps_by_weights_[StorageOf(**cell)];
      }
    }
  }

  std::optional<Cell> ReadUntaken(uint32_t id) const {
    const Node* node = graph_.module().FindNode(id);
    if (!node || taken_.contains(id)) return std::nullopt;
    std::optional<OrMiss<Cell>> cell = ReadCell(*node, scope_);
    if (!cell || !*cell) return std::nullopt;
    return std::move(**cell);
  }

  std::optional<Cell> TakeNext(const Cell& cell) {
    for (const uint32_t id : readers_[cell.output->id()]) {
      std::optional<Cell> next = ReadUntaken(id);
      if (!next || !Continues(cell, *next)) continue;
      taken_.insert(id);
      return next;
    }
    return std::nullopt;
  }

  std::vector<Cell> TakeChain(uint32_t first) {
    std::vector<Cell> chain;
    for (std::optional<Cell> cell = ReadUntaken(first); cell;
         cell = TakeNext(chain.back())) {
      chain.push_back(*std::move(cell));
    }
    if (chain.size() > 1) taken_.insert(first);
    return chain;
  }

  // A step that shares its weights is part of a sequence that something else
  // interrupts. Fused alone, each would get a copy of the weights, and the
  // whole could not be fused if another pass removed the interruption.
  bool IsStreamingStep(const Cell& cell) {
    if (!cell.has_all_weights()) return false;
    if (is_loop_body_ && cell.state->kind() == Value::Kind::kInput &&
        &cell.state->graph() == &graph_) {
      return false;
    }
    if (steps_by_weights_[StorageOf(cell)] <= 1) return true;
    context_.NoteRefusal("GRU",
                         "would be one of several steps that share weights but "
                         "do not hand their state straight on",
                         *cell.output->producer());
    return false;
  }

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

Pass::Result FuseUnrolled(Graph& graph, bool is_loop_body,
                          PassContext& context) {
  return UnrolledFuser(graph, is_loop_body, context).Run();
}

}  // namespace graphir::gru
