#include "graphir/pass/pipeline.h"

#include <chrono>
#include <optional>

#include "graphir/eval/inputs.h"
#include "graphir/ir/verifier.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/opset.h"
#include "graphir/support/status.h"
#include "lib/eval/reference.h"
#include "lib/pass/rewrite_checker.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

Pass::Result RaiseToTarget(PassContext& context) {
  Module& module = context.module();
  const std::optional<int64_t> before = module.opsets().Find("");
  GRAPHIR_RETURN_IF_ERROR(RaiseOpset(module, context.target().opset));
  return module.opsets().Find("") != before;
}

absl::StatusOr<Reference> RecordModel(const Module& module,
                                      const PipelineOptions& options) {
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<NamedData> trials,
                           GenerateInputs(module));
  return Reference::Record(module, std::move(trials),
                           {.backend = options.backend});
}

absl::Status CheckModel(const Reference& reference, const Module& module,
                        const Pass& pass) {
  const absl::StatusOr<Comparison> comparison = reference.CompareWith(module);
  GRAPHIR_RETURN_IF_ERROR(Within(
      comparison.status(), "cannot check the model after pass ", pass.name()));
  if (comparison->equal()) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("pass ", pass.name(),
                                          " changed the model's results\n",
                                          comparison->ToText()));
}

}  // namespace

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

absl::StatusOr<Report> Pipeline::Run(Module& module) const {
  if (options_.verify_each) GRAPHIR_RETURN_IF_ERROR(Verify(module));
  Report report{.target = options_.target.name, .before = CollectStats(module)};
  std::vector<Pass> passes = passes_;
  if (options_.target.opset > 0) {
    passes.insert(passes.begin(),
                  Pass("raise-opset", RaiseToTarget).KeepingTypes());
  }
  if (!passes.empty()) InferTypes(module);
  std::optional<Reference> reference;
  if (options_.check == Check::kModel && !passes.empty()) {
    absl::StatusOr<Reference> recorded = RecordModel(module, options_);
    GRAPHIR_RETURN_IF_ERROR(
        Within(recorded.status(), "cannot check the whole model"));
    reference = *std::move(recorded);
  }
  internal::RewriteChecker checker(options_.backend);
  for (const Pass& pass : passes) {
    PassReport& done = report.passes.emplace_back();
    GRAPHIR_RETURN_IF_ERROR(RunPass(pass, module, checker, done));
    if (reference && done.changed)
      GRAPHIR_RETURN_IF_ERROR(CheckModel(*reference, module, pass));
  }
  report.after = CollectStats(module);
  return report;
}

absl::Status Pipeline::RunPass(const Pass& pass, Module& module,
                               internal::RewriteChecker& checker,
                               PassReport& report) const {
  for (const BeforeHook& hook : before_hooks_) {
    GRAPHIR_RETURN_IF_ERROR(hook(pass, module));
  }
  report.name = pass.name();
  report.nodes_before = static_cast<int64_t>(module.num_nodes());
  const auto start = std::chrono::steady_clock::now();
  PassContext context(module, options_.target, options_.explain,
                      options_.check == Check::kOff ? nullptr : &checker,
                      report);
  const Pass::Result changed = pass.Run(context);
  GRAPHIR_RETURN_IF_ERROR(Within(changed.status(), pass.name()));
  report.seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start)
          .count();
  report.changed = *changed;
  report.nodes_after = static_cast<int64_t>(module.num_nodes());

  if (options_.verify_each) {
    GRAPHIR_RETURN_IF_ERROR(
        Within(Verify(module), "pass ", pass.name(), " broke the module"));
  }
  if (*changed && !pass.keeps_types()) InferTypes(module);
  for (const AfterHook& hook : after_hooks_) {
    GRAPHIR_RETURN_IF_ERROR(hook(report, module));
  }
  return absl::OkStatus();
}

}  // namespace graphir
