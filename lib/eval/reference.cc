#include "lib/eval/reference.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_join.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/effects.h"
#include "graphir/support/status.h"
#include "lib/eval/difference.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

// A right rewrite differs, in float64, by the rounding of its constants. For
// float32 that is dominated by exporters' five-digit constants, which move GELU
// by 3e-5; its erf and tanh forms are 4.7e-4 apart.
constexpr double kLeastTolerance = 5e-5;

// The constants of a 16-bit model are only as exact as that type.
double ToleranceFor(const Module& module) {
  double tolerance = kLeastTolerance;
  ForEachNode(module, [&](const Node& node) {
    for (const Value* input : node.inputs()) {
      const ElementType element =
          input ? input->type().element_type() : ElementType::kUnknown;
      if (IsFloat(element)) tolerance = std::max(tolerance, Epsilon(element));
    }
  });
  return tolerance;
}

// Float64 would hide a changed element type, so types are compared apart.
std::string InterfaceOf(const Module& module) {
  std::map<std::string, std::string_view> inputs;
  std::map<std::string, std::string_view> outputs;
  for (const Value* input : module.main().inputs()) {
    inputs[QuoteUnlessWord(input->name())] =
        ToString(input->type().element_type());
  }
  for (const GraphOutput& output : module.main().outputs()) {
    outputs[QuoteUnlessWord(output.name())] =
        ToString(RefineType(output.value().type(), output.declared_type())
                     .element_type());
  }
  return absl::StrCat(
      "(", absl::StrJoin(inputs, ", ", absl::PairFormatter(": ")), ") -> (",
      absl::StrJoin(outputs, ", ", absl::PairFormatter(": ")), ")");
}

absl::Status CheckNotRandom(const Module& module) {
  const EffectAnalysis effects(module);
  absl::Status status;
  ForEachNode(module, [&](const Node& node) {
    if (effects.EffectOf(node) == Effect::kRandom) {
      status.Update(absl::FailedPreconditionError(
          Describe(node) + " is random, so its results cannot be compared"));
    }
  });
  return status;
}

}  // namespace

absl::StatusOr<Reference> Reference::Record(const Module& module,
                                            std::vector<NamedData> trials,
                                            const CompareOptions& options) {
  GRAPHIR_RETURN_IF_ERROR(CheckNotRandom(module));
  Reference reference;
  reference.options_ = {.backend = options.backend, .all_float64 = true};
  reference.interface_ = InterfaceOf(module);
  reference.tolerance_ = ToleranceFor(module);
  for (NamedData& inputs : trials) {
    Trial& trial = reference.trials_.emplace_back(Trial{std::move(inputs)});
    EvalOptions recording = reference.options_;
    recording.observe = [&](const Value& value, const Datum& datum) {
      if (!value.name().empty()) trial.values[value.name()] = datum;
    };
    GRAPHIR_ASSIGN_OR_RETURN(trial.outputs,
                             Evaluate(module, trial.inputs, recording));
  }
  for (const GraphOutput& output : module.main().outputs()) {
    const auto shows_something = [&](const Trial& trial) {
      const Datum& datum = trial.outputs.at(output.name());
      return Differ(datum, datum, 0).has_number;
    };
    if (std::ranges::none_of(reference.trials_, shows_something)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "output ", Quote(output.name()),
          " is empty or all NaN on these inputs, so it shows nothing"));
    }
  }
  return reference;
}

absl::StatusOr<Comparison> Reference::CompareWith(const Module& module) const {
  if (InterfaceOf(module) != interface_)
    return Comparison{interface_ + " against " + InterfaceOf(module)};
  GRAPHIR_RETURN_IF_ERROR(CheckNotRandom(module));
  const double tolerance = std::max(tolerance_, ToleranceFor(module));
  Comparison comparison;
  std::map<std::string, Difference> totals;
  for (const Trial& trial : trials_) {
    std::string divergence;
    EvalOptions watching = options_;
    watching.observe = [&](const Value& value, const Datum& datum) {
      const auto namesake = trial.values.find(value.name());
      if (!divergence.empty() || namesake == trial.values.end()) return;
      const std::string mismatch =
          Differ(namesake->second, datum, tolerance).mismatch;
      if (mismatch.empty()) return;
      divergence =
          absl::StrCat(Describe(value), ", from ",
                       value.producer()->op().ToString(), ": ", mismatch);
    };
    GRAPHIR_ASSIGN_OR_RETURN(const NamedData outputs,
                             Evaluate(module, trial.inputs, watching));
    for (const auto& [name, expected] : trial.outputs) {
      Difference difference = Differ(expected, outputs.at(name), tolerance);
      if (!difference.mismatch.empty() && comparison.first_divergence.empty())
        comparison.first_divergence = divergence;
      totals[name].Merge(std::move(difference));
    }
  }
  for (const GraphOutput& output : module.main().outputs()) {
    const Difference& total = totals[output.name()];
    comparison.outputs.push_back({output.name(), total.worst, total.mismatch});
  }
  return comparison;
}

}  // namespace graphir
