// What a model computed, kept so that the model may change or go.

#ifndef GRAPHIR_LIB_EVAL_REFERENCE_H_
#define GRAPHIR_LIB_EVAL_REFERENCE_H_

#include <map>
#include <string>
#include <vector>

#include "graphir/eval/compare.h"
#include "graphir/eval/evaluator.h"
#include "lib/eval/interface.h"
#include "lib/eval/rounding_check.h"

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
    NamedData values = {};  // Of the entry graph, by name.
    NamedData outputs = {};
  };

  struct Recording {
    EvalOptions options;
    std::vector<Trial> trials = {};
    std::map<std::string, double> value_tolerances = {};
    std::map<std::string, double> output_tolerances = {};
    std::map<std::string, RoundingCheck> on_device = {};  // By output.
  };

  static absl::StatusOr<Recording> RecordEntry(const Module& module,
                                               std::vector<NamedData> trials,
                                               EvalOptions options);
  absl::Status CompareEntry(const Recording& recording, const Module& module,
                            Comparison& comparison) const;
  // Adds the module's results on the device, if there is one, to `checks`.
  absl::Status RunOnDevice(const Recording& recording, const Module& module,
                           RoundingCheck::Side side,
                           std::map<std::string, RoundingCheck>& checks) const;

  std::shared_ptr<const Backend> device_;
  std::string signature_;  // The only one to compare, if not empty.
  Interface interface_;
  std::vector<Recording> recordings_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_EVAL_REFERENCE_H_
