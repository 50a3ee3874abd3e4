#include "lib/eval/reference.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graphir/eval/inputs.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/effects.h"
#include "graphir/support/status.h"
#include "lib/eval/difference.h"
#include "lib/eval/entry.h"
#include "lib/eval/tolerances.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

absl::Status InSignature(const absl::Status& status, const std::string& key) {
  return key.empty() ? status : Within(status, "signature ", Quote(key));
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
  GRAPHIR_ASSIGN_OR_RETURN(const Interface interface,
                           InterfaceOf(module, options.signature));
  Reference reference;
  reference.device_ = options.device;
  reference.signature_ = options.signature;
  reference.interface_ = interface;
  for (const std::string& key : interface.keys) {
    absl::StatusOr<std::vector<NamedData>> inputs =
        key == options.signature ? std::exchange(trials, {})
                                 : GenerateInputs(module, {.signature = key});
    GRAPHIR_RETURN_IF_ERROR(InSignature(inputs.status(), key));
    absl::StatusOr<Recording> recording = RecordEntry(
        module, *std::move(inputs),
        {.backend = options.backend, .all_float64 = true, .signature = key});
    GRAPHIR_RETURN_IF_ERROR(InSignature(recording.status(), key));
    GRAPHIR_RETURN_IF_ERROR(InSignature(
        reference.RunOnDevice(*recording, module, RoundingCheck::kOriginal,
                              recording->on_device),
        key));
    reference.recordings_.push_back(*std::move(recording));
  }
  return reference;
}

absl::StatusOr<Reference::Recording> Reference::RecordEntry(
    const Module& module, std::vector<NamedData> trials, EvalOptions options) {
  GRAPHIR_ASSIGN_OR_RETURN(const Entry entry,
                           FindEntry(module, options.signature));
  Recording recording{options};
  const Tolerances tolerances(module);
  for (NamedData& inputs : trials) {
    Trial& trial = recording.trials.emplace_back(Trial{std::move(inputs)});
    options.observe = [&](const Value& value, const Datum& datum) {
      if (value.name().empty()) return;
      trial.values[value.name()] = datum;
      recording.value_tolerances[value.name()] = tolerances.Of(value);
    };
    GRAPHIR_ASSIGN_OR_RETURN(trial.outputs,
                             Evaluate(module, trial.inputs, options));
  }
  for (const Entry::Result& output : entry.outputs) {
    recording.output_tolerances[output.key] =
        tolerances.Of(output.output->value());
    const auto shows_something = [&](const Trial& trial) {
      const Datum& datum = trial.outputs.at(output.key);
      return Differ(datum, datum, 0).has_number;
    };
    if (std::ranges::none_of(recording.trials, shows_something)) {
      return absl::FailedPreconditionError(absl::StrCat(
          "output ", Quote(output.key),
          " is empty or all NaN on these inputs, so it shows nothing"));
    }
  }
  return recording;
}

absl::StatusOr<Comparison> Reference::CompareWith(const Module& module) const {
  GRAPHIR_ASSIGN_OR_RETURN(const Interface interface,
                           InterfaceOf(module, signature_));
  if (std::string mismatch = Mismatch(interface_, interface); !mismatch.empty())
    return Comparison{std::move(mismatch)};
  GRAPHIR_RETURN_IF_ERROR(CheckNotRandom(module));
  Comparison comparison;
  for (const Recording& recording : recordings_) {
    GRAPHIR_RETURN_IF_ERROR(
        InSignature(CompareEntry(recording, module, comparison),
                    recording.options.signature));
  }
  return comparison;
}

absl::Status Reference::CompareEntry(const Recording& recording,
                                     const Module& module,
                                     Comparison& comparison) const {
  GRAPHIR_ASSIGN_OR_RETURN(const Entry entry,
                           FindEntry(module, recording.options.signature));
  const Tolerances tolerances(module);
  const auto tolerance_of = [&](const Entry::Result& output) {
    return std::max(tolerances.Of(output.output->value()),
                    recording.output_tolerances.at(output.key));
  };
  std::map<std::string, Difference> totals;
  for (const Trial& trial : recording.trials) {
    std::string divergence;
    EvalOptions watching = recording.options;
    watching.observe = [&](const Value& value, const Datum& datum) {
      const auto namesake = trial.values.find(value.name());
      if (!divergence.empty() || namesake == trial.values.end()) return;
      const double tolerance = std::max(
          tolerances.Of(value), recording.value_tolerances.at(value.name()));
      const std::string mismatch =
          Differ(namesake->second, datum, tolerance).mismatch;
      if (mismatch.empty()) return;
      divergence =
          absl::StrCat(Describe(value), ", from ",
                       value.producer()->op().ToString(), ": ", mismatch);
    };
    GRAPHIR_ASSIGN_OR_RETURN(const NamedData outputs,
                             Evaluate(module, trial.inputs, watching));
    for (const Entry::Result& output : entry.outputs) {
      const std::string& name = output.key;
      Difference difference = Differ(trial.outputs.at(name), outputs.at(name),
                                     tolerance_of(output));
      if (!difference.mismatch.empty() && comparison.first_divergence.empty())
        comparison.first_divergence = divergence;
      totals[name].Merge(std::move(difference));
    }
  }
  std::map<std::string, RoundingCheck> on_device = recording.on_device;
  GRAPHIR_RETURN_IF_ERROR(
      RunOnDevice(recording, module, RoundingCheck::kReplacement, on_device));
  const double rounding = device_ ? RoundingCheck::ToleranceOf(module) : 0;
  const std::string prefix = entry.key == signature_ ? "" : entry.key + "/";
  for (const Entry::Result& output : entry.outputs) {
    const Difference& total = totals[output.key];
    OutputComparison result{prefix + output.key, total.worst, total.mismatch};
    if (device_) {
      const Difference there =
          on_device[output.key].Judge(rounding + tolerance_of(output));
      result.worst_device_error = there.worst;
      if (result.mismatch.empty() && !there.mismatch.empty())
        result.mismatch = "on the device, " + there.mismatch;
    }
    comparison.outputs.push_back(std::move(result));
  }
  return absl::OkStatus();
}

absl::Status Reference::RunOnDevice(
    const Recording& recording, const Module& module, RoundingCheck::Side side,
    std::map<std::string, RoundingCheck>& checks) const {
  if (!device_) return absl::OkStatus();
  EvalOptions options = recording.options;
  options.backend = device_;
  options.all_float64 = false;
  for (const Trial& trial : recording.trials) {
    const absl::StatusOr<NamedData> outputs =
        Evaluate(module, trial.inputs, options);
    GRAPHIR_RETURN_IF_ERROR(Within(outputs.status(), "on the device"));
    for (const auto& [name, output] : *outputs)
      checks[name].Add(side, trial.outputs.at(name), output);
  }
  return absl::OkStatus();
}

}  // namespace graphir
