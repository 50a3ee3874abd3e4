// What a model computed, kept so that the model may change or go.

#ifndef GRAPHIR_LIB_EVAL_REFERENCE_H_
#define GRAPHIR_LIB_EVAL_REFERENCE_H_

#include <string>
#include <vector>

#include "graphir/eval/compare.h"
#include "graphir/eval/evaluator.h"

namespace graphir {

class Reference {
 public:
  // Fails if the model cannot be run, is random, or shows nothing.
  static absl::StatusOr<Reference> Record(const Module& module,
                                          std::vector<NamedData> trials,
                                          const CompareOptions& options);

  absl::StatusOr<Comparison> CompareWith(const Module& module) const;

 private:
  struct Trial {
    NamedData inputs;
    NamedData values = {};  // Of the main graph, by name.
    NamedData outputs = {};
  };

  EvalOptions options_;
  std::string interface_;
  double tolerance_ = 0;
  std::vector<Trial> trials_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_EVAL_REFERENCE_H_
