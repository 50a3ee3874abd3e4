#include "lib/check/rewrite_checker.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "graphir/support/status.h"
#include "lib/check/device_trials.h"
#include "lib/check/roles.h"
#include "lib/check/shrink.h"
#include "lib/check/sizes.h"

namespace graphir::check {
namespace {

using Outcome = Verdict::Outcome;
using Detail = Excerpt::Detail;

// About 20 ms.
constexpr double kSiteWork = 1 << 23;
// Enough for a loop to have a first, a middle and a last trip.
constexpr int64_t kLeastSiteSize = 3;
// An error is a mean, which needs more elements than a counterexample does.
constexpr int64_t kLeastMeasuredSize = 8;
constexpr double kMostElementsOfCheapSite = 1 << 17;
constexpr size_t kMostSizesShrunkAlone = 3;

thread_local std::function<void(const PendingRewrite&)> rewrite_observer;

Verdict Unchecked(const absl::Status& status) {
  return {Outcome::kUnchecked, std::string(status.message())};
}

// Whether the counterexample needed a stand-in to grow towards its true size.
bool FailsOnlyWhenLarge(const Verdict& verdict) {
  if (!verdict.evidence) return false;
  const std::optional<Trial>& trial = verdict.evidence->failure.trial;
  if (!trial) return false;
  const InputSpace& space = verdict.evidence->sides.space;
  const Sizes small = SmallSizes(space, kLeastSiteSize, Distinct::kAll);
  for (size_t symbol = 0; symbol < small.size(); ++symbol) {
    if (space.IsStandIn(symbol) && trial->sizes[symbol] > small[symbol])
      return true;
  }
  return false;
}

// A rewrite may be right only for these weights or sizes, or because its inputs
// depend on each other. These are what to try after the most general excerpt,
// the cheapest first.
std::vector<Detail> FinerDetails(const PendingRewrite& rewrite,
                                 const Excerpt& general) {
  std::vector<Detail> details;
  if (general.has_unranked_input()) {
    for (const size_t rank : {4, 2, 1, 5, 0})
      details.push_back({.assumed_rank = rank});
  }
  const auto add_shrunk = [&](Detail detail, size_t least_count) {
    const std::vector<int64_t> sizes =
        Excerpt(rewrite, detail).SizesWorthShrinking();
    detail.shrunk_sizes = sizes;
    if (sizes.size() >= least_count) details.push_back(detail);
    for (size_t i = 0;
         sizes.size() > 1 && i < kMostSizesShrunkAlone && i < sizes.size();
         ++i) {
      detail.shrunk_sizes = {sizes[i]};
      details.push_back(detail);
    }
  };
  add_shrunk({}, SIZE_MAX);
  const Detail exact{.keeps_weights = true};
  const Detail connected{.keeps_weights = true, .keeps_connections = true};
  const bool has_connections = Excerpt(rewrite, connected).has_connections();
  const bool is_cheap = general.CountElements() <= kMostElementsOfCheapSite;
  if (is_cheap && general.has_weights_as_inputs() &&
      !general.SizesWorthShrinking().empty())
    details.emplace_back();
  if (is_cheap) details.push_back(exact);
  if (has_connections || (!is_cheap && general.has_weights_as_inputs()))
    add_shrunk(connected, 1);
  if (!is_cheap) details.push_back(exact);
  if (has_connections) details.push_back(connected);
  return details;
}

absl::StatusOr<Deviation> DeviationOf(const Excerpt& excerpt,
                                      const RewriteChecker::Options& options) {
  GRAPHIR_ASSIGN_OR_RETURN(const Sides sides, excerpt.Build());
  if (FindRandomNode(sides.before) || FindRandomNode(sides.after))
    return absl::InvalidArgumentError("it is random");
  const EvalOptions run{.backend = options.backend, .use_check_limits = true};
  Runner before(sides.before, run);
  Runner after(sides.after, run);
  // Holding the source to itself finds inputs on which it runs.
  Judge judge(before, before, {.tolerance = kSiteTolerance});
  GRAPHIR_ASSIGN_OR_RETURN(const SearchResult found,
                           Search(sides.space, judge,
                                  {.seed = options.seed,
                                   .least_size = kLeastMeasuredSize,
                                   .work = 0,
                                   .least_trials = 2,
                                   .least_edges = 0,
                                   .fitting_work = kSiteWork}));
  Deviation deviation;
  for (const NamedData& inputs : found.ordinary) {
    GRAPHIR_ASSIGN_OR_RETURN(const NamedData exact, before.Run(inputs));
    GRAPHIR_ASSIGN_OR_RETURN(const NamedData rough, after.Run(inputs));
    for (const auto& [name, datum] : exact)
      deviation.Add(datum, rough.at(name));
  }
  if (deviation.count() == 0)
    return absl::InvalidArgumentError("its results are empty");
  return deviation;
}

}  // namespace

void RewriteChecker::Observe(
    std::function<void(const PendingRewrite&)> observer) {
  rewrite_observer = std::move(observer);
}

Verdict RewriteChecker::Check(const PendingRewrite& rewrite) {
  Verdict verdict = CheckInMoreAndMoreDetail(rewrite, /*keeps_nan=*/false);
  const auto is_tested = [](const std::pair<Value*, Value*>& values) {
    return IsTestedForNaN(*values.first);
  };
  if (verdict.outcome == Outcome::kPassed && verdict.defines_more &&
      std::ranges::any_of(rewrite.values, is_tested))
    verdict = CheckInMoreAndMoreDetail(rewrite, /*keeps_nan=*/true);
  if (!device_status_.ok())
    return {Outcome::kFailed, std::string(device_status_.message())};
  if (rewrite_observer && verdict.outcome == Outcome::kPassed)
    rewrite_observer(rewrite);
  return verdict;
}

Verdict RewriteChecker::Measure(const PendingRewrite& rewrite,
                                double max_error) const {
  const Excerpt exact(rewrite, {.keeps_weights = true});
  absl::StatusOr<Deviation> deviation = absl::UnknownError("");
  // A stand-in size does not suit every site.
  for (const std::vector<int64_t>& sizes : {exact.SizesWorthShrinking(), {}}) {
    deviation = DeviationOf(
        Excerpt(rewrite, {.keeps_weights = true, .shrunk_sizes = sizes}),
        options_);
    if (deviation.ok()) break;
  }
  if (!deviation.ok()) return Unchecked(deviation.status());
  if (deviation->relative() <= max_error)
    return {.outcome = Outcome::kPassed, .deviation = *deviation};
  return {.outcome = Outcome::kFailed,
          .reason = absl::StrFormat("its relative error is %.2g, above %g",
                                    deviation->relative(), max_error),
          .deviation = *deviation};
}

// The most detailed excerpt that can be run decides, unless a plainer one
// passes.
Verdict RewriteChecker::CheckInMoreAndMoreDetail(const PendingRewrite& rewrite,
                                                 bool keeps_nan) {
  const Excerpt general(rewrite, {});
  const std::vector<int64_t> large = general.SizesWorthShrinking();
  RunSettings settings{keeps_nan, /*is_last=*/false, /*failed_recipe=*/{}};
  Verdict verdict =
      large.empty()
          ? RunOrReuse(general, settings)
          : RunOrReuse(Excerpt(rewrite, {.shrunk_sizes = large}), settings);
  if (verdict.outcome == Outcome::kPassed) return verdict;
  const std::vector<Detail> details = FinerDetails(rewrite, general);
  for (const Detail& detail : details) {
    // Another rank is for a site that cannot run, and not for one that is
    // wrong.
    if (detail.assumed_rank != Detail().assumed_rank &&
        verdict.outcome == Outcome::kFailed)
      continue;
    // Another small form might pass only because it cannot afford those sizes.
    if (!detail.shrunk_sizes.empty() && FailsOnlyWhenLarge(verdict)) continue;
    settings.is_last = &detail == &details.back();
    if (verdict.evidence && verdict.evidence->failure.trial)
      settings.failed_recipe = verdict.evidence->failure.trial->recipe;
    Verdict next = RunOrReuse(Excerpt(rewrite, detail), settings);
    if (next.outcome == Outcome::kPassed) return next;
    if (next.outcome == Outcome::kFailed || verdict.outcome != Outcome::kFailed)
      verdict = std::move(next);
  }
  return verdict;
}

Verdict RewriteChecker::RunOrReuse(const Excerpt& excerpt,
                                   const RunSettings& settings) {
  if (!device_status_.ok()) return {Outcome::kFailed};
  std::optional<std::string> key = excerpt.Key();
  if (!key) return Run(excerpt, settings);
  key->append({settings.keeps_nan ? 'n' : '-', settings.is_last ? 'l' : '-',
               settings.failed_recipe ? 'f' : '-'});
  const auto known = verdicts_.find(*key);
  if (known == verdicts_.end()) {
    return verdicts_.emplace(*std::move(key), Run(excerpt, settings))
        .first->second;
  }
  Verdict verdict = known->second;
  verdict.is_repeat = true;
  if (verdict.evidence && settings.is_last) {
    verdict.reason =
        Describe(verdict.evidence->failure, verdict.evidence->sides.space,
                 excerpt.InputNames());
  }
  return verdict;
}

Verdict RewriteChecker::Run(const Excerpt& excerpt,
                            const RunSettings& settings) {
  absl::StatusOr<Sides> sides = excerpt.Build();
  if (!sides.ok()) return Unchecked(sides.status());
  if (FindRandomNode(sides->before) || FindRandomNode(sides->after))
    return {Outcome::kUnchecked, "it is random"};
  const EvalOptions run{.backend = options_.backend, .use_check_limits = true};
  Judge judge(Runner(sides->before, run), Runner(sides->after, run),
              {.tolerance = kSiteTolerance, .keeps_nan = settings.keeps_nan});
  absl::StatusOr<SearchResult> found =
      Search(sides->space, judge,
             {.seed = options_.seed,
              .least_size = kLeastSiteSize,
              .work = kSiteWork,
              .least_trials = 3,
              .least_edges = 4,
              .fitting_work = kSiteWork,
              .failed_recipe = settings.failed_recipe});
  if (!found.ok()) return Unchecked(found.status());

  const auto failed = [&](Failure failure) -> Verdict {
    std::string reason = Describe(failure, sides->space, excerpt.InputNames());
    return {Outcome::kFailed, std::move(reason),
            std::make_shared<const Evidence>(*std::move(sides),
                                             std::move(failure))};
  };
  if (std::optional<Failure>& failure = found->failure) {
    // What is shrunk must still fail when the sides are compared as models.
    Judge replay(
        judge.source(), judge.result(),
        {.tolerance = kModelTolerance, .keeps_nan = settings.keeps_nan});
    if (settings.is_last)
      failure =
          Shrink(*std::move(failure), sides->space, replay, 4 * kSiteWork);
    return failed(*std::move(failure));
  }
  for (const auto& [name, output] : found->total.outputs) {
    if (output.has_element && !output.has_number)
      return {Outcome::kUnchecked, "its results are all NaN"};
  }
  if (options_.device) {
    absl::StatusOr<DeviceResult> there =
        RepeatOnDevice(options_.device, &sides->space, judge, *found);
    if (!there.ok()) {
      const std::string reason =
          absl::StrCat("on the device: ", there.status().message());
      if (absl::IsUnavailable(there.status()))
        device_status_ = absl::UnavailableError(reason);
      return {absl::IsDataLoss(there.status()) ? Outcome::kFailed
                                               : Outcome::kUnchecked,
              reason};
    }
    if (std::optional<Failure>& failure = there->failure)
      return failed(*std::move(failure));
  }
  return {.outcome = Outcome::kPassed,
          .defines_more = found->total.defines_more};
}

}  // namespace graphir::check
