// Looks for inputs on which a second model does not give the answer of a first.
// This is testing, not proof.
//
//   GRAPHIR_ASSIGN_OR_RETURN(Comparison result, Compare(a, b));
//   if (!result.equal()) std::cerr << result.ToText();

#ifndef GRAPHIR_EVAL_COMPARE_H_
#define GRAPHIR_EVAL_COMPARE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/eval/backend.h"
#include "graphir/eval/datum.h"
#include "graphir/eval/device.h"
#include "graphir/ir/module.h"
#include "graphir/ops/input_shapes.h"

#pragma GCC visibility push(default)
namespace graphir {

// A module's metadata with this key and then the name of an input says that the
// input is state, and names the output that gives its next value. Against a
// model that keeps its state within, Compare leaves both out.
inline constexpr std::string_view kStatePrefix = "graphir.state.";

struct OutputComparison {
  std::string name;  // After its signature and a slash, in another entry graph.
  // The largest absolute difference of an element, over the given inputs, or
  // over the ordinary ones and the counterexample.
  double worst_error = 0;
  // Empty if it agrees; otherwise where and how it does not.
  std::string mismatch = {};
  // With a device: the same for the second model there, in its own types.
  std::optional<double> worst_device_error = {};
  // With an ErrorBudget: the worst of each of its measures over the trials.
  std::optional<double> cosine = {};
  std::optional<double> relative_error = {};
};

struct Comparison {
  // Why the models cannot be compared at all, as when their inputs differ.
  std::string interface_mismatch = {};
  std::vector<OutputComparison> outputs = {};
  // On a mismatch: the first value of the second model that differs from its
  // namesake in the first, and how.
  std::string first_divergence = {};
  // The name of that value.
  std::string first_divergent_value = {};
  // On a mismatch: inputs that show it.
  std::optional<NamedData> failing_inputs = {};
  // Those in words, if they were made up: "x = 7 gives 6 against 7".
  std::string counterexample = {};
  // The sets of inputs on which the models were compared.
  int64_t num_trials = 0;

  bool equal() const;
  std::string ToText() const;
};

// For a second model that loses accuracy on purpose, as a quantised one does.
// Each bound that is set must hold for each output in each trial.
struct ErrorBudget {
  // Of the angle between the two results, from -1 to 1.
  std::optional<double> min_cosine = {};
  // For the error of any element, as a fraction of the largest magnitude in the
  // first model's result.
  std::optional<double> tolerance = {};

  bool empty() const { return !min_cosine && !tolerance; }
};

struct CompareOptions {
  // Null stands for CpuKernels().
  std::shared_ptr<const Backend> backend = {};
  // If set, the models are also compared on it; see docs/cuda.md.
  std::shared_ptr<const DeviceBackend> device = {};
  // If set, only this signature is compared, and the trials are for it.
  // Otherwise they are for the main graph, and other entries get made-up ones.
  std::string signature = {};
  // For inputs that are made up.
  InputShapes shapes = {};
  uint64_t seed = 0;
  // Unless it is empty, it says what counts as the same answer, and made-up
  // inputs are all ordinary. It does not go with a device.
  ErrorBudget budget = {};
};

// Compares the models on each of `trials`. With none, it makes inputs up and
// looks for a counterexample among them. docs/evaluator.md describes those, and
// what counts as the same answer: `b` may give a number where `a` gives NaN.
// An input whose name contains "mask" gets ones, and zeros for padding, in most
// trials. In a model that quantises its activations, rounding alone can give
// large errors that still agree.
//
// Fails, and never calls them equal, if either cannot be run, if either has a
// random operator, or if an output never holds a number. Types must have been
// inferred. It only reads the modules, and the result refers to neither.
absl::StatusOr<Comparison> Compare(const Module& a, const Module& b,
                                   const std::vector<NamedData>& trials = {},
                                   const CompareOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_EVAL_COMPARE_H_
