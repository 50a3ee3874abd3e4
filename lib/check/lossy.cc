#include "lib/check/lossy.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "graphir/eval/deviation.h"
#include "graphir/ops/quantization.h"
#include "graphir/support/status.h"
#include "lib/check/judge.h"
#include "lib/check/size_fitting.h"
#include "lib/eval/entry.h"
#include "lib/support/errors.h"

namespace graphir::check {
namespace {

constexpr int kLeastOrdinaryTrials = 2;
constexpr int kMostOrdinaryTrials = 8;

// A zero point would make any two results look alike.
Datum AsRealNumbers(const Datum& datum, const Value& value) {
  const Tensor* integers = datum.tensor();
  const std::optional<Quantization> by = ViewQuantization(value);
  if (!integers || !IsInteger(integers->element_type()) || !by ||
      !by->is_per_tensor())
    return datum;
  std::vector<double> numbers = integers->ToDoubles();
  for (double& number : numbers)
    number = by->scales[0] * (number - by->zero_points[0]);
  return Tensor::FromDoubles(ElementType::kF64, integers->dims(), numbers);
}

bool HoldsNumber(const Datum& datum) {
  const Tensor* tensor = datum.tensor();
  if (!tensor || !tensor->is_numeric()) return true;
  for (int64_t i = 0; i < tensor->num_elements(); ++i) {
    if (!std::isnan(tensor->DoubleAt(i))) return true;
  }
  return false;
}

// Empty if the budget holds.
std::string ExcessOver(const ErrorBudget& budget, const Deviation& deviation) {
  if (std::isinf(deviation.max()))
    return "it has another shape, or NaN or an infinity in other places";
  if (budget.min_cosine && !(deviation.cosine() >= *budget.min_cosine))
    return absl::StrFormat("the cosine is below %.9g", *budget.min_cosine);
  if (budget.tolerance && !(deviation.relative_max() <= *budget.tolerance))
    return absl::StrFormat("the relative error is above %g", *budget.tolerance);
  return "";
}

// Returns whether the budget holds.
bool AddTrial(const ErrorBudget& budget, const Deviation& deviation,
              OutputComparison& row) {
  row.worst_error = std::max(row.worst_error, deviation.max());
  row.cosine = std::min(row.cosine.value_or(1), deviation.cosine());
  row.relative_error =
      std::max(row.relative_error.value_or(0), deviation.relative_max());
  const std::string excess = ExcessOver(budget, deviation);
  if (row.mismatch.empty()) row.mismatch = excess;
  return excess.empty();
}

}  // namespace

absl::Status Validate(const ErrorBudget& budget) {
  if (budget.min_cosine && !(std::abs(*budget.min_cosine) <= 1))
    return Invalid("a cosine is from -1 to 1, not ", *budget.min_cosine);
  if (budget.tolerance && !(*budget.tolerance >= 0))
    return Invalid("a tolerance is at least 0, not ", *budget.tolerance);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<NamedData>> OrdinaryTrials(Runner& source,
                                                      const InputShapes& shapes,
                                                      uint64_t seed) {
  GRAPHIR_ASSIGN_OR_RETURN(
      const InputSpace space,
      InputSpace::OfModel(source.module(), source.options().signature, shapes));
  const double start = source.work();
  GRAPHIR_ASSIGN_OR_RETURN(const Sizes sizes,
                           FitSizes(space, source, 2, kModelFittingWork));
  const double count =
      std::clamp<double>(kModelWork / (1 + source.work() - start),
                         kLeastOrdinaryTrials, kMostOrdinaryTrials);
  std::vector<NamedData> trials(static_cast<size_t>(count));
  for (NamedData& inputs : trials) {
    GRAPHIR_ASSIGN_OR_RETURN(
        inputs, source.MakeInputs(space, {sizes, {.seed = seed++}}));
  }
  return trials;
}

absl::Status CompareWithin(const ErrorBudget& budget, Runner& source,
                           Runner& result, const std::vector<NamedData>& trials,
                           const std::string& prefix, Comparison& comparison) {
  const std::string& key = source.options().signature;
  GRAPHIR_ASSIGN_OR_RETURN(const Entry first, FindEntry(source.module(), key));
  GRAPHIR_ASSIGN_OR_RETURN(const Entry second, FindEntry(result.module(), key));
  std::map<std::string, OutputComparison> rows;
  HashSet<std::string> telling;
  for (const NamedData& inputs : trials) {
    GRAPHIR_ASSIGN_OR_RETURN(NamedData exact, source.Run(inputs));
    GRAPHIR_ASSIGN_OR_RETURN(NamedData lossy, result.Run(inputs));
    for (const auto& [name, output, position] : first.outputs)
      exact[name] = AsRealNumbers(exact[name], output->value());
    for (const auto& [name, output, position] : second.outputs) {
      Deviation deviation;
      deviation.Add(exact[name], AsRealNumbers(lossy[name], output->value()));
      const bool holds = AddTrial(budget, deviation, rows[name]);
      if (!holds && !comparison.failing_inputs)
        comparison.failing_inputs = inputs;
      if (!holds || HoldsNumber(exact[name])) telling.insert(name);
    }
    ++comparison.num_trials;
  }
  for (const Entry::Result& output : second.outputs) {
    if (!telling.contains(output.key)) return ShowsNothing(output.key);
    comparison.outputs.emplace_back(rows[output.key]).name =
        prefix + output.key;
  }
  return absl::OkStatus();
}

}  // namespace graphir::check
