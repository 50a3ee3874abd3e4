#include "graphir/pass/pipeline.h"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <optional>

#include "absl/strings/str_join.h"
#include "graphir/eval/inputs.h"
#include "graphir/ir/verifier.h"
#include "graphir/ops/inference.h"
#include "graphir/support/status.h"
#include "lib/pass/checks.h"
#include "lib/pass/format.h"
#include "lib/pass/ledger.h"
#include "lib/pass/rounds.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

// A pass that fails leaves no report, and what it refused may be why it failed.
absl::Status WithRefusals(const absl::Status& status,
                          const std::vector<Refusal>& refusals) {
  if (status.ok()) return status;
  std::string message(status.message());
  for (const Refusal& refusal : refusals) {
    absl::StrAppend(&message, "\n  ", refusal.ToString(),
                    refusal.sites.size() == 1 ? " (at " : " (such as ",
                    refusal.sites.front(), ")");
  }
  return {status.code(), message};
}

absl::Status CannotRepeat(const Pass& pass) {
  return Invalid(pass.name(),
                 " approximates, so it cannot be repeated: its errors would "
                 "add up unmeasured");
}

// What an earlier round left may have been dealt with since.
void AddRound(PassReport& total, PassReport round) {
  round.changed |= total.changed;
  round.approximated |= total.approximated;
  round.seconds += total.seconds;
  round.runs += total.runs;
  round.nodes_after += total.nodes_after - round.nodes_before;
  round.nodes_before = total.nodes_before;
  for (const auto& [name, count] : total.counters)
    round.counters[name] += count;
  round.checks.passed += total.checks.passed;
  for (const auto& [reason, count] : total.checks.unchecked)
    round.checks.unchecked[reason] += count;
  std::ranges::move(round.rewrites, std::back_inserter(total.rewrites));
  round.rewrites = std::move(total.rewrites);
  // The checker gives each only once, in the round that first meets it.
  std::ranges::move(round.counterexamples,
                    std::back_inserter(total.counterexamples));
  round.counterexamples = std::move(total.counterexamples);
  total = std::move(round);
}

PipelineOptions WithInputsByRun(PipelineOptions options, const Module& module) {
  options.model_inputs = SplitIntoRuns(module, options.model_inputs);
  return options;
}

}  // namespace

class internal::PipelineRun {
 public:
  PipelineRun(const Pipeline& pipeline, Module& module, Report& report)
      : pipeline_(pipeline),
        options_(WithInputsByRun(pipeline.options(), module)),
        module_(module),
        report_(report),
        checks_(options_),
        ledger_(options_) {}

  absl::Status Run(const std::vector<Pass>& passes) {
    InferTypes(module_);
    GRAPHIR_RETURN_IF_ERROR(checks_.RecordModel(module_));
    for (const Pass& pass : passes) GRAPHIR_RETURN_IF_ERROR(Run(pass).status());
    GRAPHIR_RETURN_IF_ERROR(Finish());
    if (std::ranges::any_of(report_.passes, &PassReport::changed))
      GRAPHIR_RETURN_IF_ERROR(Conclude());
    std::ranges::move(ledger_.Warnings(report_),
                      std::back_inserter(report_.warnings));
    // A pass may have changed more than it said.
    if (!unconfirmed_) return absl::OkStatus();
    InferTypes(module_);
    return checks_.CheckModel(module_, {*unconfirmed_});
  }

 private:
  absl::Status Conclude() {
    conclusion_ = Format::Of(module_).Conclude(module_);
    if (!conclusion_) return absl::OkStatus();
    GRAPHIR_ASSIGN_OR_RETURN(const bool changed, Run(*conclusion_));
    // What it adds are operators too, which the runtime may compute wrongly.
    return changed ? Finish() : absl::OkStatus();
  }

  absl::Status Finish() {
    return options_.target.finish ? Run(finish_).status() : absl::OkStatus();
  }

  Pass::Result Run(const Pass& pass) {
    if (pass.repeated_.empty()) return RunAndReport(pass);
    for (const Pass& each : pass.repeated_) {
      if (each.approximates()) return CannotRepeat(each);
    }
    bool changed = false;
    const auto run = [&](size_t index) -> Pass::Result {
      const Pass& each = pass.repeated_[index];
      Pass::Result result = Run(each);
      changed |= result.value_or(false);
      // Only a run shows whether one of its rules approximates.
      const auto row = rows_.find(&each);
      if (row != rows_.end() && report_.passes[row->second].approximated)
        return CannotRepeat(each);
      return result;
    };
    const auto settles = [&](size_t index) {
      return !pass.repeated_[index].repeated_.empty();
    };
    GRAPHIR_ASSIGN_OR_RETURN(
        const bool settled,
        RunRounds(pass.repeated_.size(), pass.max_rounds_, run, settles));
    if (!settled) {
      const auto name = [](std::string* out, const Pass& each) {
        *out += each.name();
      };
      report_.warnings.push_back(absl::StrCat(
          "repeat(", absl::StrJoin(pass.repeated_, ",", name),
          ") still changed the model after ", pass.max_rounds_, " rounds"));
    }
    return changed && settled;
  }

  Pass::Result RunAndReport(const Pass& pass) {
    for (const Pipeline::BeforeHook& hook : pipeline_.before_hooks_)
      GRAPHIR_RETURN_IF_ERROR(hook(pass, module_));
    GRAPHIR_ASSIGN_OR_RETURN(PassReport report, RunTimed(pass));
    const bool changed = report.changed;
    if (options_.verify_each) {
      GRAPHIR_RETURN_IF_ERROR(
          Within(Verify(module_), "pass ", pass.name(), " broke the module"));
    }
    if (changed && !pass.keeps_types()) InferTypes(module_);
    for (const Pipeline::AfterHook& hook : pipeline_.after_hooks_)
      GRAPHIR_RETURN_IF_ERROR(hook(report, module_));
    if (report.approximated) {
      GRAPHIR_RETURN_IF_ERROR(checks_.RecordModel(module_));
    } else if (changed) {
      GRAPHIR_RETURN_IF_ERROR(checks_.CheckModel(module_, report));
    }
    if (changed) {
      unconfirmed_.reset();
    } else if (checks_.checks_model()) {
      unconfirmed_ = unconfirmed_
                         ? absl::StrCat(*unconfirmed_, " or ", pass.name())
                         : pass.name();
    }
    if (const auto [row, added] =
            rows_.try_emplace(&pass, report_.passes.size());
        added) {
      report_.passes.push_back(std::move(report));
    } else {
      AddRound(report_.passes[row->second], std::move(report));
    }
    return changed;
  }

  absl::StatusOr<PassReport> RunTimed(const Pass& pass) {
    PassReport report{
        .name = pass.name(),
        .nodes_before = static_cast<int64_t>(module_.num_nodes())};
    const auto start = std::chrono::steady_clock::now();
    PassContext context(module_, options_,
                        options_.check == Check::kOff ? nullptr : &checks_,
                        ledger_, report, report_.warnings);
    const Pass::Result changed = pass.Run(context);
    GRAPHIR_RETURN_IF_ERROR(Within(checks_.status(), pass.name()));
    GRAPHIR_RETURN_IF_ERROR(
        Within(WithRefusals(changed.status(), report.refusals), pass.name()));
    report.seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
            .count();
    report.changed = *changed;
    report.nodes_after = static_cast<int64_t>(module_.num_nodes());
    return report;
  }

  const Pipeline& pipeline_;
  const PipelineOptions options_;
  Module& module_;
  Report& report_;
  Checks checks_;
  Ledger ledger_;
  const Pass finish_ =
      Pass("avoid-runtime-faults", options_.target.finish).Required();
  std::optional<Pass> conclusion_;
  // The passes since the model was last compared, none of which reported a
  // change.
  std::optional<std::string> unconfirmed_;
  HashMap<const Pass*, size_t> rows_;  // In the report.
};

Pipeline& Pipeline::Add(Pass pass) {
  passes_.push_back(std::move(pass));
  return *this;
}

Pipeline& Pipeline::Add(const std::vector<Pass>& passes) {
  passes_.insert(passes_.end(), passes.begin(), passes.end());
  return *this;
}

Pipeline& Pipeline::BeforeEachPass(BeforeHook hook) {
  before_hooks_.push_back(std::move(hook));
  return *this;
}

Pipeline& Pipeline::AfterEachPass(AfterHook hook) {
  after_hooks_.push_back(std::move(hook));
  return *this;
}

absl::StatusOr<Report> Pipeline::Run(Module& module) const try {
  if (options_.verify_each) GRAPHIR_RETURN_IF_ERROR(Verify(module));
  Report report{.target = options_.target.name, .before = CollectStats(module)};
  std::vector<Pass> passes = passes_;
  if (std::optional<Pass> first = Format::Of(module).FirstPass(options_.target))
    passes.insert(passes.begin(), first->Required());
  if (!passes.empty())
    GRAPHIR_RETURN_IF_ERROR(
        internal::PipelineRun(*this, module, report).Run(passes));
  report.after = CollectStats(module);
  if (options_.device) report.device = options_.device->report();
  return report;
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
