// Runs a model.
//
//   GRAPHIR_ASSIGN_OR_RETURN(NamedData outputs, Evaluate(module, {{"x", x}}));

#ifndef GRAPHIR_EVAL_EVALUATOR_H_
#define GRAPHIR_EVAL_EVALUATOR_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "graphir/eval/backend.h"
#include "graphir/eval/datum.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

struct EvalOptions {
  // Null stands for CpuKernels().
  std::shared_ptr<const Backend> backend = {};
  // Computes every float in float64, so that Casts between floats do nothing.
  // Otherwise each node's result is rounded to the model's own type.
  bool all_float64 = false;
  // If set, it sees each value that a node of the entry graph computes. Copy
  // the datum to keep it past the call.
  std::function<void(const Value&, const Datum&)> observe = {};
  // Holds the run to the module's limits for checks, and not those for runs.
  bool use_check_limits = false;
  // The signature of a Circle model to run instead of the main graph. Inputs
  // and outputs then go by the names that it gives them.
  std::string signature = {};
};

// Runs the main graph of a module that passes Verify. `inputs` must fit the
// declared types, and may leave out those with defaults. Each value is freed
// after its last use. An input or output whose name an earlier one has is keyed
// by that name, "#" and its position.
//
// An operator without a kernel runs through the body that ONNX defines for it,
// if the module has schemas. Any other, and an attribute or type that a kernel
// does not cover, fails with Unimplemented and its name.
//
// It only reads the module, so several threads may run one. The outputs may
// share data with the inputs or the weights, and may outlive both.
absl::StatusOr<NamedData> Evaluate(const Module& module,
                                   const NamedData& inputs,
                                   const EvalOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_EVAL_EVALUATOR_H_
