#include "lib/pass/rewrite_checker.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "graphir/ops/effects.h"
#include "graphir/ops/inference.h"
#include "lib/eval/difference.h"
#include "lib/eval/rounding_check.h"

namespace graphir::internal {
namespace {

using Outcome = Verdict::Outcome;

// Both sides run in float64, but attributes and folded weights are float32, and
// their roundings of 6e-8 add up over long sums.
constexpr double kTolerance = 1e-5;
// As far as a pattern lets a float32 constant be from the number it stands for.
constexpr double kLeastConstantError = 1e-4;
constexpr int kMostNudgedConstants = 16;
// Tiny tensors get more trials, until each output has had this many elements.
constexpr int64_t kWantedElements = 128;
constexpr int kLeastTrials = 2;
constexpr int kMostTrials = 32;
// Large inputs get no more trials than the least.
constexpr int64_t kEnoughInputElements = int64_t{1} << 16;
// In one value: attention's scores can be far larger than its inputs.
constexpr double kMostValueElements = 1 << 25;
// New weights are each rounded by half a unit in the last place. The errors of
// a long sum mostly cancel, and this leaves room for those that do not.
constexpr double kWeightErrorInUlps = 4;

Verdict Unchecked(const absl::Status& status) {
  return {Outcome::kUnchecked, std::string(status.message())};
}

std::string Name(std::string_view side, size_t index) {
  return absl::StrCat(side, index);
}

int64_t NumElements(const Datum& datum) {
  return datum.tensor() ? datum.tensor()->num_elements() : 1;
}

// Whole numbers and powers of two are taken to be meant as they stand.
bool MayBeRounded(const Tensor& data) {
  if (!IsFloat(data.element_type()) || data.num_elements() != 1) return false;
  const double number = data.DoubleAt(0);
  int exponent = 0;
  return std::isfinite(number) && number != std::round(number) &&
         std::abs(std::frexp(number, &exponent)) != 0.5;
}

// How far the rounding of the constants could move the two sides apart, for
// each element of each pair of outputs. It is measured by nudging one constant
// at a time. One tolerance for all could not both allow for float16 constants
// and tell the erf GELU from the tanh one.
std::vector<std::vector<double>> SlackOf(const Module& module,
                                         const NamedData& inputs,
                                         const NamedData& results,
                                         const EvalOptions& options) {
  std::vector<std::vector<double>> slack(results.size() / 2);
  int nudged = 0;
  for (Value& constant : module.main().constants()) {
    const Tensor data = *constant.initializer();
    if (!MayBeRounded(data) || ++nudged > kMostNudgedConstants) continue;
    const double off =
        data.DoubleAt(0) *
        (1 + std::max(kLeastConstantError, Epsilon(data.element_type())));
    constant.set_initializer(
        Tensor::FromDoubles(ElementType::kF64, data.dims(), {&off, 1}));
    const absl::StatusOr<NamedData> moved = Evaluate(module, inputs, options);
    constant.set_initializer(data);
    for (size_t i = 0; moved.ok() && i < slack.size(); ++i) {
      const Tensor* sides[] = {results.at(Name("old", i)).tensor(),
                               results.at(Name("new", i)).tensor(),
                               moved->at(Name("old", i)).tensor(),
                               moved->at(Name("new", i)).tensor()};
      const auto fits = [&](const Tensor* side) {
        return side && side->is_numeric() && side->dims() == sides[0]->dims();
      };
      if (!std::ranges::all_of(sides, fits)) continue;
      slack[i].resize(sides[0]->num_elements());
      for (int64_t j = 0; j < sides[0]->num_elements(); ++j) {
        const double shift = sides[2]->DoubleAt(j) - sides[0]->DoubleAt(j) -
                             (sides[3]->DoubleAt(j) - sides[1]->DoubleAt(j));
        if (std::isfinite(shift)) slack[i][j] += std::abs(shift);
      }
    }
  }
  return slack;
}

bool IsTooLarge(const Value* value) {
  double count = 1;
  for (const Dim dim : value ? value->type().dims() : std::span<const Dim>())
    count *= dim.is_static() ? static_cast<double>(dim.size()) : 1;
  return count > kMostValueElements;
}

// A formula gives NaN for a query that sees no key, where an operator may give
// 0 instead.
std::vector<bool> WhereUndefined(const Datum& original) {
  std::vector<bool> undefined;
  const Tensor* tensor = original.tensor();
  for (int64_t i = 0;
       tensor && tensor->is_numeric() && i < tensor->num_elements(); ++i)
    undefined.push_back(std::isnan(tensor->DoubleAt(i)));
  return undefined;
}

Difference DifferSides(const NamedData& results, double tolerance,
                       const std::vector<std::vector<double>>& slack,
                       bool has_attention) {
  Difference total;
  for (size_t i = 0; i < slack.size(); ++i) {
    const Datum& old = results.at(Name("old", i));
    total.Merge(
        Differ(old, results.at(Name("new", i)), tolerance, slack[i],
               has_attention ? WhereUndefined(old) : std::vector<bool>()));
  }
  return total;
}

struct Trial {
  NamedData inputs;
  NamedData results;  // In float64.
};

// For a rewrite that has passed in float64.
Verdict CheckOnDevice(const Excerpt& excerpt, const std::vector<Trial>& trials,
                      const std::shared_ptr<const Backend>& device) {
  absl::StatusOr<Module> module = excerpt.Build(/*well_typed=*/true);
  if (!module.ok()) return Unchecked(module.status());
  InferTypes(*module);
  std::vector<RoundingCheck> checks(trials.front().results.size() / 2);
  for (const auto& [inputs, exact] : trials) {
    const absl::StatusOr<NamedData> results = Evaluate(
        *module, inputs, {.backend = device, .use_check_limits = true});
    if (!results.ok()) {
      const bool device_failed = absl::IsUnavailable(results.status());
      const bool failed = device_failed || absl::IsDataLoss(results.status());
      return {failed ? Outcome::kFailed : Outcome::kUnchecked,
              absl::StrCat("on the device: ", results.status().message()),
              device_failed};
    }
    for (size_t i = 0; i < checks.size(); ++i) {
      checks[i].Add(RoundingCheck::kOriginal, exact.at(Name("old", i)),
                    results->at(Name("old", i)));
      checks[i].Add(RoundingCheck::kReplacement, exact.at(Name("new", i)),
                    results->at(Name("new", i)));
    }
  }
  const double tolerance = RoundingCheck::ToleranceOf(*module);
  for (const RoundingCheck& check : checks) {
    const std::string mismatch = check.Judge(tolerance).mismatch;
    if (!mismatch.empty())
      return {Outcome::kFailed, "on the device, " + mismatch};
  }
  return {Outcome::kPassed};
}

}  // namespace

// A rewrite may be right only for these weights or sizes, or because its inputs
// depend on each other. So the most detailed excerpt that can be run decides,
// unless a plainer one passes.
Verdict RewriteChecker::Check(const PendingRewrite& rewrite) {
  using enum Excerpt::Detail;
  if (!device_status_.ok())
    return {Outcome::kFailed, std::string(device_status_.message())};
  Verdict verdict{Outcome::kUnchecked};
  for (const Excerpt::Detail detail : {kGeneral, kExact, kConnected}) {
    Verdict next = Judge(Excerpt(rewrite, detail));
    if (next.device_failed)
      device_status_ = absl::UnavailableError(next.reason);
    if (next.device_failed || next.outcome == Outcome::kPassed) return next;
    if (next.outcome == Outcome::kFailed || verdict.outcome != Outcome::kFailed)
      verdict = std::move(next);
  }
  return verdict;
}

Verdict RewriteChecker::Judge(const Excerpt& excerpt) {
  std::optional<std::string> key = excerpt.Key();
  if (!key) return Run(excerpt);
  if (const auto known = verdicts_.find(*key); known != verdicts_.end())
    return known->second;
  return verdicts_.emplace(*std::move(key), Run(excerpt)).first->second;
}

Verdict RewriteChecker::Run(const Excerpt& excerpt) const {
  absl::StatusOr<Module> module = excerpt.Build();
  if (!module.ok()) return Unchecked(module.status());
  const EffectAnalysis effects(*module);
  for (const Node& node : module->main().nodes()) {
    if (effects.EffectOf(node) == Effect::kRandom)
      return {Outcome::kUnchecked, "it is random"};
  }
  InferTypes(*module);
  for (const Node& node : module->main().nodes()) {
    if (std::ranges::any_of(node.outputs(), IsTooLarge))
      return {Outcome::kUnchecked, "its values are too large"};
  }
  // The model may need sizes to agree that inference could not tell were one.
  Verdict verdict = RunTrials(excerpt, *module, true);
  return verdict.outcome == Outcome::kUnchecked
             ? RunTrials(excerpt, *module, false)
             : verdict;
}

Verdict RewriteChecker::RunTrials(const Excerpt& excerpt, const Module& module,
                                  bool distinct_sizes) const {
  size_t num_computed = 0;
  const EvalOptions options{
      .backend = backend_,
      .all_float64 = true,
      .observe = [&](const Value&, const Datum&) { ++num_computed; },
      .use_check_limits = true};
  const double tolerance = std::max(
      kTolerance,
      kWeightErrorInUlps *
          Epsilon(excerpt.new_weight_type().value_or(ElementType::kF64)));
  Difference total;
  std::vector<Trial> for_device;
  int64_t num_inputs = 0;
  int64_t num_results = 0;
  for (int trial = 0; trial < kLeastTrials ||
                      (trial < kMostTrials && num_results < kWantedElements &&
                       num_inputs < kEnoughInputElements);
       ++trial) {
    const auto inputs = excerpt.MakeInputs(module, trial, distinct_sizes);
    if (!inputs.ok()) return Unchecked(inputs.status());
    num_computed = 0;
    const absl::StatusOr<NamedData> results =
        Evaluate(module, *inputs, options);
    if (!results.ok()) {
      if (num_computed < excerpt.num_old_values() ||
          !absl::IsInvalidArgument(results.status())) {
        return Unchecked(results.status());
      }
      return {Outcome::kFailed, absl::StrCat("the replacement cannot run: ",
                                             results.status().message())};
    }
    const bool has_attention = excerpt.has_attention();
    std::vector<std::vector<double>> slack(results->size() / 2);
    Difference difference =
        DifferSides(*results, tolerance, slack, has_attention);
    // Measuring the slack takes a run for each constant.
    if (!difference.mismatch.empty()) {
      slack = SlackOf(module, *inputs, *results, options);
      difference = DifferSides(*results, tolerance, slack, has_attention);
    }
    total.Merge(std::move(difference));
    num_results += NumElements(results->at("old0"));
    for (const auto& [name, input] : *inputs) num_inputs += NumElements(input);
    if (device_) for_device.push_back({*inputs, *results});
  }
  if (!total.mismatch.empty()) {
    return {Outcome::kFailed, absl::StrFormat("worst difference %.2g; %s",
                                              total.worst, total.mismatch)};
  }
  if (!total.has_number)
    return {Outcome::kUnchecked, "its results are empty or all NaN"};
  return device_ ? CheckOnDevice(excerpt, for_device, device_)
                 : Verdict{Outcome::kPassed};
}

}  // namespace graphir::internal
