// Decides which folds are worth their bytes.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_FOLD_BUDGET_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_FOLD_BUDGET_H_

#include <cstdint>
#include <optional>

#include "graphir/pass/pass.h"

namespace graphir::simplify {

// The size of a tensor of `type`. Infinite if it is not known.
double BytesOf(const Type& type);

// Serves one sweep. Folds that are each small can still add up to far more than
// the model, as a chain of Pads does.
class FoldBudget {
 public:
  FoldBudget(int64_t max_growth, PassContext& context)
      : max_growth_(static_cast<double>(max_growth)), context_(context) {}

  // Whether folding `node`, whose inputs are constant, adds at most
  // `max_growth` bytes, and the sweep can still afford it. If so it is paid
  // for.
  bool Spend(const Node& node);

 private:
  bool WouldBloat(const Node& node) const;
  bool CanAfford(double computed, double grown);

  const double max_growth_;
  PassContext& context_;
  double computed_ = 0;
  double grown_ = 0;
  std::optional<double> weight_bytes_;
};

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_FOLD_BUDGET_H_
