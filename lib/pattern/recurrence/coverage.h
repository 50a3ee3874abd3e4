// The nodes that a fused layer stands for, so that the numeric check runs them.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_COVERAGE_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_COVERAGE_H_

#include <functional>
#include <unordered_set>

#include "graphir/ops/effects.h"
#include "graphir/pass/rewrite.h"

namespace graphir::recurrence {

class Coverage {
 public:
  Coverage(Rewrite& rewrite, const EffectAnalysis& effects)
      : rewrite_(rewrite), effects_(effects) {}

  // The replacement reads `value`, so what computes it is no part of the site.
  void AddInput(const Value* value) { inputs_.insert(value); }
  bool IsInput(const Value* value) const { return inputs_.contains(value); }

  // Adds `node`, and what computes its operands from the inputs: all of that,
  // or only the counts, sizes and weights. Call it after AddInput.
  void AddWithProducers(const Node* node, bool of_features = true);

  // Those of `results` that are still read after the fusion: by a node outside
  // the site, or by one within it that stays for another use and is notified.
  std::unordered_set<const Value*> Needed(
      const std::unordered_set<const Value*>& results,
      const std::function<void(const Node&)>& notify) const;

 private:
  bool Add(const Node* node);
  void AddSupport(Value& value, int depth);

  Rewrite& rewrite_;
  const EffectAnalysis& effects_;
  std::unordered_set<const Value*> inputs_;
  std::unordered_set<const Node*> members_;
};

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_COVERAGE_H_
