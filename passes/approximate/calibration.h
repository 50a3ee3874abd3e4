// Runs the model on typical inputs, so that an approximation can see what each
// node computes and measure what it changes.

#ifndef GRAPHIR_PASSES_APPROXIMATE_CALIBRATION_H_
#define GRAPHIR_PASSES_APPROXIMATE_CALIBRATION_H_

#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/pass/pass.h"
#include "lib/support/hash_tables.h"
#include "passes/approximate/node_model.h"

namespace graphir::approximate {

// Computes a node in place of its kernel, each time that it runs: in regions
// and functions too. Nodes of operators that have no kernel cannot have one.
using Substitute = std::function<absl::StatusOr<Data>(const Data& operands)>;
using Substitutes = HashMap<const Node*, Substitute>;

// Is shown a node each time that it has run. An error ends the run.
using Watcher = std::function<absl::Status(const Node&, const Data& operands,
                                           const Data& results)>;

// A run keeps the values that are alive, and the weights of one node.
class Calibration {
 public:
  // It borrows the context. Each set of inputs is for one run.
  Calibration(PassContext& context, std::span<const NamedData> inputs)
      : context_(context), inputs_(inputs.begin(), inputs.end()) {}

  void UseInputs(std::vector<NamedData> inputs) { inputs_ = std::move(inputs); }
  bool empty() const { return inputs_.empty(); }
  size_t num_runs() const { return inputs_.size(); }

  // Before the model is changed. It keeps the outputs as the exact ones. `step`
  // is shown as progress.
  absl::Status Observe(std::string_view step, const std::vector<Node*>& nodes,
                       const Watcher& watch);

  // Both require an earlier Observe. The first gives the largest relative error
  // of any output. The second reports each output's too.
  absl::StatusOr<double> ErrorWith(std::string_view step,
                                   const Substitutes& substitutes) const;
  absl::StatusOr<double> ReportOutputs() const;

 private:
  absl::StatusOr<std::vector<NamedData>> Run(
      std::string_view step, const Substitutes& substitutes) const;
  absl::StatusOr<std::vector<OutputDeviation>> Measure(
      std::string_view step, const Substitutes& substitutes) const;

  PassContext& context_;
  std::vector<NamedData> inputs_;
  std::vector<NamedData> exact_;
};

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_CALIBRATION_H_
