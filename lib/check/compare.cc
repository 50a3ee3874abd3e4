#include "graphir/eval/compare.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "graphir/eval/inputs.h"
#include "graphir/support/status.h"
#include "lib/check/device_trials.h"
#include "lib/check/divergence.h"
#include "lib/check/interface.h"
#include "lib/check/lossy.h"
#include "lib/check/roles.h"
#include "lib/check/shrink.h"
#include "lib/eval/entry.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"
#include "lib/text/table.h"

namespace graphir {
namespace check {
namespace {

constexpr char kFirstModel[] = "the first model";
constexpr char kSecondModel[] = "the second model";

absl::Status CheckNotRandom(const Module& module) {
  const Node* random = FindRandomNode(module);
  if (!random) return absl::OkStatus();
  return absl::FailedPreconditionError(
      Describe(*random) + " is random, so its results cannot be compared");
}

// Compares one entry of two models, and adds its outputs to a Comparison.
class EntryComparer {
 public:
  EntryComparer(const Module& a, const Module& b, const std::string& key,
                const CompareOptions& options)
      : key_(key),
        options_(options),
        judge_(Runner(a, {.backend = options.backend, .signature = key},
                      kFirstModel),
               Runner(b, {.backend = options.backend, .signature = key},
                      kSecondModel),
               {.tolerance = kModelTolerance}) {}

  absl::Status Run(const std::vector<NamedData>& given,
                   Comparison& comparison) {
    if (!options_.budget.empty()) return RunLossy(given, comparison);
    GRAPHIR_RETURN_IF_ERROR(given.empty() ? TryMadeUp() : TryGiven(given));
    // Inputs that suit one model should suit the other, so the fault is rather
    // in the second model than in its results.
    const Mismatch* mismatch = found_.total.mismatch();
    if (mismatch && mismatch->kind == Mismatch::Kind::kError &&
        (!given.empty() || found_.num_trials == 1))
      return Invalid(mismatch->found);
    if (!mismatch) GRAPHIR_RETURN_IF_ERROR(CheckShowsSomething());
    GRAPHIR_RETURN_IF_ERROR(Within(TryOnDevice(), "on the device"));
    return Report(comparison);
  }

 private:
  bool is_named() const { return key_ == options_.signature; }
  InputShapes shapes() const {
    return is_named() ? options_.shapes : InputShapes();
  }
  std::string prefix() const { return is_named() ? "" : key_ + "/"; }

  absl::Status RunLossy(std::vector<NamedData> trials, Comparison& comparison) {
    if (trials.empty()) {
      GRAPHIR_ASSIGN_OR_RETURN(
          trials, OrdinaryTrials(judge_.source(), shapes(), options_.seed));
    }
    return CompareWithin(options_.budget, judge_.source(), judge_.result(),
                         trials, prefix(), comparison);
  }

  absl::Status TryGiven(const std::vector<NamedData>& given) {
    for (const NamedData& inputs : given) {
      GRAPHIR_ASSIGN_OR_RETURN(const Judgement judgement, judge_.Try(inputs));
      ++found_.num_trials;
      found_.total.Merge(judgement);
      if (judgement.mismatch()) found_.failure = {inputs, judgement};
    }
    found_.ordinary = given;
    return absl::OkStatus();
  }

  absl::Status TryMadeUp() {
    absl::StatusOr<InputSpace> space =
        InputSpace::OfModel(judge_.source().module(), key_, shapes());
    GRAPHIR_RETURN_IF_ERROR(Within(space.status(), kFirstModel));
    GRAPHIR_RETURN_IF_ERROR(space->Study(judge_.result().module(), key_));
    GRAPHIR_ASSIGN_OR_RETURN(found_,
                             Search(*space, judge_,
                                    {.seed = options_.seed,
                                     .least_size = 2,
                                     .work = kModelWork,
                                     .least_trials = 2,
                                     .least_edges = 1,
                                     .fitting_work = kModelFittingWork}));
    space_.emplace(*std::move(space));
    if (!found_.failure) return absl::OkStatus();
    found_.failure =
        Shrink(*std::move(found_.failure), *space_, judge_, kModelWork);
    found_.total.Merge(found_.failure->judgement);
    description_ = Describe(*found_.failure, *space_);
    return absl::OkStatus();
  }

  absl::Status CheckShowsSomething() const {
    for (const auto& [name, output] : found_.total.outputs) {
      if (!output.has_number) return ShowsNothing(name);
    }
    return absl::OkStatus();
  }

  absl::Status TryOnDevice() {
    if (!options_.device) return absl::OkStatus();
    GRAPHIR_ASSIGN_OR_RETURN(
        DeviceResult there,
        RepeatOnDevice(options_.device, space_ ? &*space_ : nullptr, judge_,
                       found_));
    on_device_ = std::move(there.total);
    if (there.failure && !found_.failure) {
      if (space_) description_ = Describe(*there.failure, *space_);
      found_.failure = std::move(there.failure);
    }
    return absl::OkStatus();
  }

  absl::Status Report(Comparison& comparison) {
    GRAPHIR_ASSIGN_OR_RETURN(const Entry entry,
                             FindEntry(judge_.result().module(), key_));
    for (const Entry::Result& output : entry.outputs) {
      const OutputJudgement& here = found_.total.outputs[output.key];
      OutputComparison& row = comparison.outputs.emplace_back(
          OutputComparison{prefix() + output.key, here.worst_error});
      if (here.mismatch) row.mismatch = here.mismatch->ToString();
      const auto there = on_device_.outputs.find(output.key);
      if (there == on_device_.outputs.end()) continue;
      row.worst_device_error = there->second.worst_error;
      if (!here.mismatch && there->second.mismatch)
        row.mismatch = "on the device, " + there->second.mismatch->ToString();
    }
    comparison.num_trials += found_.num_trials;
    if (!found_.failure || comparison.failing_inputs) return absl::OkStatus();
    comparison.failing_inputs = found_.failure->inputs;
    comparison.counterexample = description_;
    // The search for the first divergence runs on the CPU.
    if (found_.failure->is_on_device) return absl::OkStatus();
    if (std::optional<Divergence> divergence =
            FirstDivergence(judge_.source(), judge_.result(),
                            found_.failure->inputs, kModelTolerance)) {
      comparison.first_divergence = std::move(divergence->description);
      comparison.first_divergent_value = std::move(divergence->value);
    }
    return absl::OkStatus();
  }

  const std::string& key_;
  const CompareOptions& options_;
  Judge judge_;
  std::optional<InputSpace> space_;  // Unless the inputs were given.
  SearchResult found_;
  std::string description_;
  Judgement on_device_;
};

absl::StatusOr<Interface> ComparableInterface(const Module& module,
                                              const std::string& signature) {
  GRAPHIR_RETURN_IF_ERROR(CheckNotRandom(module));
  return InterfaceOf(module, signature);
}

}  // namespace

absl::Status ShowsNothing(const std::string& output) {
  return absl::FailedPreconditionError(absl::StrCat(
      kFirstModel, ": output ", Quote(output),
      " is empty or all NaN on these inputs, so it shows nothing"));
}

}  // namespace check

bool Comparison::equal() const {
  return interface_mismatch.empty() &&
         std::ranges::all_of(outputs, [](const OutputComparison& output) {
           return output.mismatch.empty();
         });
}

std::string Comparison::ToText() const {
  if (!interface_mismatch.empty())
    return absl::StrCat("the interfaces differ: ", interface_mismatch, "\n");
  std::vector<TableRow> rows = {{"output", "worst error"}};
  const bool on_device = !outputs.empty() && outputs.front().worst_device_error;
  if (on_device) rows.front().emplace_back("on the device");
  if (!outputs.empty() && outputs.front().cosine)
    rows.front().insert(rows.front().end(), {"relative", "cosine"});
  for (const OutputComparison& output : outputs) {
    TableRow row = {QuoteUnlessWord(output.name),
                    absl::StrFormat("%.2e", output.worst_error)};
    if (output.worst_device_error)
      row.push_back(absl::StrFormat("%.2e", *output.worst_device_error));
    if (output.relative_error)
      row.push_back(absl::StrFormat("%.2e", *output.relative_error));
    if (output.cosine) row.push_back(absl::StrFormat("%.6f", *output.cosine));
    row.push_back(output.mismatch.empty() ? "agrees"
                                          : "differs: " + output.mismatch);
    rows.push_back(std::move(row));
  }
  std::string text = FormatTable(rows, rows.front().size() - 1);
  absl::StrAppend(&text, "\ntrials: ", num_trials, "\n");
  if (!counterexample.empty())
    absl::StrAppend(&text, "counterexample: ", counterexample, "\n");
  if (!first_divergence.empty())
    absl::StrAppend(&text, "first to diverge: ", first_divergence, "\n");
  return text;
}

absl::StatusOr<Comparison> Compare(const Module& a, const Module& b,
                                   const std::vector<NamedData>& trials,
                                   const CompareOptions& options) try {
  GRAPHIR_RETURN_IF_ERROR(check::Validate(options.budget));
  if (options.device && !options.budget.empty())
    return Invalid("an error budget can be tested only on the CPU");
  if (const std::optional<Module> within = WithStateHidden(a, b))
    return Compare(*within, b, trials, options);
  if (const std::optional<Module> within = WithStateHidden(b, a))
    return Compare(a, *within, trials, options);
  const auto first = check::ComparableInterface(a, options.signature);
  GRAPHIR_RETURN_IF_ERROR(Within(first.status(), check::kFirstModel));
  const auto second = check::ComparableInterface(b, options.signature);
  GRAPHIR_RETURN_IF_ERROR(Within(second.status(), check::kSecondModel));
  Comparison comparison{Mismatch(*first, *second)};
  if (!comparison.interface_mismatch.empty()) return comparison;
  for (const std::string& key : first->keys) {
    const absl::Status status =
        check::EntryComparer(a, b, key, options)
            .Run(key != options.signature ? std::vector<NamedData>()
                 : key.empty()            ? SplitIntoRuns(a, trials)
                                          : trials,
                 comparison);
    GRAPHIR_RETURN_IF_ERROR(
        key.empty() ? status : Within(status, "signature ", Quote(key)));
  }
  return comparison;
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
