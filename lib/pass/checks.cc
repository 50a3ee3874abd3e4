#include "lib/pass/checks.h"

#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/eval/compare.h"
#include "graphir/ir/clone.h"
#include "graphir/ops/inference.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "graphir/text/printer.h"
#include "lib/pass/drawing.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir::internal {
namespace {

absl::StatusOr<Comparison> CompareModels(const Module& before,
                                         const Module& after,
                                         const PipelineOptions& options) {
  return Compare(before, after, options.model_inputs,
                 {.backend = options.backend,
                  .device = options.device,
                  .seed = options.seed});
}

FailedCheck DrawFailure(const std::string& rule, const Node& site,
                        const check::Verdict& verdict) {
  const auto& [sides, failure] = *verdict.evidence;
  FailedCheck failed{rule, Describe(site), verdict.reason,
                     DrawModules(sides.before, sides.after)};
  for (const auto& [name, datum] : failure.inputs) {
    if (const Tensor* tensor = datum.tensor())
      failed.inputs[QuoteUnlessWord(name)] = Describe(Attribute(*tensor));
  }
  return failed;
}

}  // namespace

std::optional<std::string> Checks::Vet(const check::PendingRewrite& rewrite,
                                       const Node& site, const Leeway& leeway,
                                       PassReport& report) {
  using enum check::Verdict::Outcome;
  const std::string& rule = rewrite.rule;
  CheckCounts& counts = report.checks;
  const check::Verdict verdict =
      leeway.max_error ? checker_.Measure(rewrite, *leeway.max_error)
                       : checker_.Check(rewrite);
  if (verdict.deviation) {
    report.site_deviations.push_back(
        {Describe(site), rule, *verdict.deviation, verdict.outcome == kPassed});
  }
  if (verdict.outcome == kFailed) {
    ++counts.failed;
    const bool is_news = verdict.evidence && !verdict.is_repeat;
    if (is_news && options_.draw)
      report.counterexamples.push_back(DrawFailure(rule, site, verdict));
    if (is_news && options_.on_counterexample) {
      const auto& [sides, failure] = *verdict.evidence;
      hook_status_.Update(options_.on_counterexample(
          {rule, verdict.reason, sides.before, sides.after, failure.inputs,
           failure.judgement.mismatch()->kind ==
               check::Mismatch::Kind::kPrecision}));
    }
    return absl::StrCat("failed the numeric check of rule ", rule, " at ",
                        Describe(site), ": ", verdict.reason);
  }
  if (verdict.outcome == kPassed) {
    ++counts.passed;
  } else if (leeway.allow_unchecked || !options_.require_checked) {
    ++counts.unchecked[absl::StrCat(rule, ": ", verdict.reason)];
  } else {
    return absl::StrCat("could not be checked: ", verdict.reason,
                        "; to rewrite anyway, ", advice::kAllowUnchecked);
  }
  if (original_) NoteAuthor(rewrite);
  return std::nullopt;
}

absl::Status Checks::status() const {
  return hook_status_.ok() ? checker_.device_status() : hook_status_;
}

// A new value takes the old one's name. Where an existing value takes over, the
// name goes, and the users' results are the first that can be compared.
void Checks::NoteAuthor(const check::PendingRewrite& rewrite) {
  for (const auto& [old, with] : rewrite.values) {
    authors_[old->name()] = rewrite.rule;
    if (&with->graph() == &rewrite.replacement) continue;
    for (const Use& use : old->uses()) {
      if (use.user() && use.user()->output(0))
        authors_[use.user()->output(0)->name()] = rewrite.rule;
    }
  }
}

// Folding and merging are no Rewrites, but they are counted.
std::string Checks::Blame(const std::string& value,
                          const PassReport& pass) const {
  const auto author = authors_.find(value);
  if (!value.empty() && author != authors_.end()) return author->second;
  return absl::StrJoin(std::views::keys(pass.counters), " or ");
}

absl::Status Checks::RecordModel(const Module& module) {
  if (options_.check != Check::kModel) return absl::OkStatus();
  InferTypes(original_.emplace(Clone(module)));
  return Within(CompareModels(*original_, module, options_).status(),
                "cannot check the whole model");
}

absl::Status Checks::CheckModel(const Module& module, const PassReport& pass) {
  if (!original_) return absl::OkStatus();
  const absl::StatusOr<Comparison> comparison =
      CompareModels(*original_, module, options_);
  GRAPHIR_RETURN_IF_ERROR(Within(
      comparison.status(), "cannot check the model after pass ", pass.name));
  if (comparison->equal()) {
    authors_.clear();
    return absl::OkStatus();
  }
  const std::string rule = Blame(comparison->first_divergent_value, pass);
  if (comparison->failing_inputs && options_.on_counterexample) {
    GRAPHIR_RETURN_IF_ERROR(options_.on_counterexample(
        {rule.empty() ? pass.name : rule, comparison->counterexample,
         *original_, module, *comparison->failing_inputs}));
  }
  return absl::DataLossError(absl::StrCat(
      "pass ", pass.name, " changed the model's results",
      rule.empty() ? "" : ", by rule " + rule, "\n", comparison->ToText()));
}

}  // namespace graphir::internal
