// What a pass offers when it narrows numbers, and how the offer is taken up.
//
// The pass finds sites and says what each may become. Narrow measures those
// forms, picks one for each site, writes them, and reports the errors.

#ifndef GRAPHIR_PASSES_APPROXIMATE_SITE_H_
#define GRAPHIR_PASSES_APPROXIMATE_SITE_H_

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graphir/eval/deviation.h"
#include "passes/approximate/calibration.h"
#include "passes/approximate/node_model.h"

namespace graphir::approximate {

struct Form {
  std::string rule;  // "quantize.dynamic"
  std::string name;  // "int8 products"
  double bytes;      // That its weights take.
  Writer write;
  // A runtime fuses what is computed from its weights only within one graph.
  bool needs_adjacent_weights = false;

  // Narrow fills these in: a model for each node, and the error of the results.
  std::vector<std::shared_ptr<const NodeModel>> models = {};
  Deviation deviation = {};
};

// Nodes that are narrowed together or not at all, as when they share weights.
struct Site {
  std::vector<Node*> nodes;  // The report names the first.
  std::string subject;
  double bytes = 0;  // That its weights take now.
  // The narrowest first. The place past the last stands for the site as it is.
  std::vector<Form> forms = {};
  size_t choice = 0;
  std::optional<double> sensitivity = {};  // See SiteDeviation.

  bool is_narrowed() const { return choice < forms.size(); }
};

// Both are relative L2 errors on the calibration inputs.
struct Bounds {
  double at_outputs = std::numeric_limits<double>::infinity();
  // A form that is further off at its own site is not taken.
  double at_site = std::numeric_limits<double>::infinity();
};

// Without calibration inputs each site takes its narrowest form that the target
// accepts, and a warning says that the error is unmeasured. If the inputs were
// `made_up`, they pick the forms, but the warning stays.
Pass::Result Narrow(std::vector<Site> sites, const Bounds& bounds,
                    Calibration& calibration, PassContext& context,
                    bool made_up = false);

// Fails for a bound that is negative or NaN.
absl::Status CheckBound(std::string_view name, double bound);
// Fails for a bound that has no inputs to hold on.
absl::Status CheckOutputBound(double bound, const PassContext& context);

// Widens the choices, the most harmful for their size first, until the outputs
// are within `bound`. The forms must have been measured.
absl::Status FitBudget(std::vector<Site>& sites, double bound,
                       const Calibration& calibration);

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_SITE_H_
