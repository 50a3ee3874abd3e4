// Optimising and verifying.

#include "absl/cleanup/cleanup.h"
#include "bindings/c/arguments.h"
#include "bindings/c/handles.h"
#include "bindings/c/own_passes.h"
#include "bindings/c/reports.h"
#include "graphir/edit/edits.h"
#include "graphir/eval/compare.h"
#include "graphir/ir/clone.h"
#include "graphir/ops/inference.h"
#include "graphir/pattern/rule_file.h"
#include "graphir/targets/target_file.h"
#include "lib/driver/formats.h"
#include "lib/driver/steps.h"

namespace graphir::c {
namespace {

Target ReadTarget(const graphir_optimize_options& given,
                  const std::string& format) {
  if (given.opset < 0 || given.max_opset < 0)
    FailInvalid("an opset cannot be negative");
  const TargetOptions options{given.opset, given.max_opset};
  if (!given.target_json)
    return Unwrap(FindTarget(given.target ? given.target : format, options));
  if (given.target) FailInvalid("set `target` or `target_json`, but not both");
  return Unwrap(Within(ParseTarget(given.target_json, options), "target_json"));
}

Check ReadCheck(graphir_check check) {
  switch (check) {
    case GRAPHIR_CHECK_REWRITES:
      return Check::kRewrites;
    case GRAPHIR_CHECK_MODEL:
      return Check::kModel;
    case GRAPHIR_CHECK_OFF:
      return Check::kOff;
    default:
      FailInvalid("`check` cannot be ", check);
  }
}

std::vector<Pass> ReadPasses(const graphir_optimize_options& given,
                             const Target& target) {
  std::vector<Pass> own;
  if (given.rules || given.num_rule_files > 0) {
    std::vector<Rule> rules = Unwrap(driver::LoadRuleFiles(
        ReadTexts(given.rule_files, given.num_rule_files, "rule_files")));
    if (given.rules) {
      for (Rule& rule : Unwrap(Within(ParseRules(given.rules), "rules")))
        rules.push_back(std::move(rule));
    }
    own.push_back(ApplyRules(std::move(rules), "rules"));
  }
  for (const graphir_pass& pass :
       Items(given.own_passes, given.num_own_passes, "own_passes"))
    own.push_back(ReadPass(pass));
  return Unwrap(driver::ParsePassList(given.passes ? given.passes : "default",
                                      target, driver::UsersPasses(), own));
}

std::optional<double> BoundUnlessZero(double bound) {
  return bound == 0 ? std::nullopt : std::optional(bound);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

graphir_status graphir_optimize(graphir_module module,
                                const graphir_optimize_options* options,
                                graphir_module* result,
                                graphir_report* report) try {
  const auto model = Find(module);
  NotNull(result, "result");
  const graphir_optimize_options given = ReadStruct(options, "options");
  const PipelineOptions settings{
      .target = ReadTarget(given, model->format),
      .check = ReadCheck(given.check),
      .require_checked = !given.allow_unchecked,
      .model_inputs = ReadTrials(given.inputs, given.num_inputs),
      .explain = given.explain,
      .verify_each = given.num_own_passes > 0,
      .seed = given.seed,
      .disabled_rules = ReadTexts(given.disabled_rules,
                                  given.num_disabled_rules, "disabled_rules"),
      .draw = given.draw};
  const std::vector<Pass> passes = ReadPasses(given, settings.target);
  if (given.num_inputs > 0 && !driver::ReadsModelInputs(settings.check, passes))
    FailInvalid("`inputs` are for the whole model: set GRAPHIR_CHECK_MODEL");

  Module copy = Clone(model->module);
  Unwrap(ApplyEdits(
      copy,
      {.input_shapes = ReadShapes(given.input_shapes, given.num_input_shapes)},
      {.require_checked = settings.require_checked}));
  Report done = Unwrap(
      driver::PipelineFor(copy, settings, passes, given.partition).Run(copy));
  if (done.passes.empty()) InferTypes(copy);

  std::string format = driver::FormatOfOptimized(copy, settings.target);
  const graphir_module optimized =
      NewModule(std::move(copy), std::move(format));
  absl::Cleanup undo = [&] { Withdraw(optimized.id); };
  if (report) *report = NewReport(std::move(done));
  std::move(undo).Cancel();
  *result = optimized;
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_verify(graphir_module first, graphir_module second,
                              const graphir_verify_options* options,
                              bool* equal, graphir_buffer* text) try {
  const auto a = Find(first);
  const auto b = Find(second);
  NotNull(equal, "equal");
  const graphir_verify_options given = ReadStruct(options, "options");
  const Comparison comparison = Unwrap(
      Compare(a->module, b->module, ReadTrials(given.inputs, given.num_inputs),
              {.shapes = ReadShapes(given.input_shapes, given.num_input_shapes),
               .seed = given.seed,
               .budget = {.min_cosine = BoundUnlessZero(given.min_cosine),
                          .tolerance = BoundUnlessZero(given.tolerance)}}));
  if (text) *text = NewBuffer(comparison.ToText());
  *equal = comparison.equal();
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace graphir::c
