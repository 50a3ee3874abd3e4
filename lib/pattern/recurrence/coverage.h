// The nodes that a fused layer stands for, so that the numeric check runs them.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_COVERAGE_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_COVERAGE_H_

#include <unordered_set>
#include <vector>

#include "graphir/ops/effects.h"
#include "graphir/pass/rewrite.h"

namespace graphir::recurrence {

class Coverage {
 public:
  Coverage(const Graph& graph, const EffectAnalysis& effects)
      : graph_(graph), effects_(effects) {}

  // The replacement reads `value`, so what computes it is no part of the site.
  void AddInput(const Value* value) { inputs_.insert(value); }
  bool IsInput(const Value* value) const { return inputs_.contains(value); }

  // Adds what computes `value` from the inputs. Call it after AddInput.
  void AddProducers(Value& value);
  // Adds a loop, and of what it needs only the counts, sizes and weights.
  void AddLoop(const Node& loop);

  bool Contains(const Node* node) const { return members_.contains(node); }
  // In the graph's order.
  std::vector<const Node*> Nodes() const;
  void Cover(Rewrite& rewrite) const;

 private:
  bool Add(const Node* node);
  void AddSupport(Value& value, int depth);

  const Graph& graph_;
  const EffectAnalysis& effects_;
  std::unordered_set<const Value*> inputs_;
  std::unordered_set<const Node*> members_;
};

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_COVERAGE_H_
