#include "lib/driver/steps.h"

#include <algorithm>
#include <set>
#include <utility>

#include "graphir/io/npz.h"
#include "graphir/passes/builtin.h"
#include "graphir/passes/convert.h"
#include "graphir/passes/legalize.h"
#include "graphir/pattern/rule_file.h"
#include "graphir/support/status.h"

namespace graphir::driver {

PassRegistry UsersPasses() {
  return BuiltinPasses(
      {.load_arrays = [](const std::string& path) { return LoadNpz(path); }});
}

absl::StatusOr<std::vector<Rule>> LoadRuleFiles(
    const std::vector<std::string>& paths) {
  std::vector<Rule> rules;
  for (const std::string& path : paths) {
    GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Rule> more, LoadRules(path));
    rules.insert(rules.end(), more.begin(), more.end());
  }
  return rules;
}

absl::StatusOr<std::vector<Pass>> ParsePassList(std::string_view list,
                                                const Target& target,
                                                PassRegistry registry,
                                                const std::vector<Pass>& own) {
  std::set<const Pass*> named;
  for (const Pass& pass : own) {
    const auto create = [&](const PassOptions&) {
      named.insert(&pass);
      return pass;
    };
    GRAPHIR_RETURN_IF_ERROR(
        registry.Register({.name = pass.name(), .create = create}));
  }
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Pass> listed,
                           registry.Parse(list, target));
  std::vector<Pass> passes;
  for (const Pass& pass : own) {
    if (!named.contains(&pass)) passes.push_back(pass);
  }
  passes.insert(passes.end(), listed.begin(), listed.end());
  return passes;
}

bool ReadsModelInputs(Check check, const std::vector<Pass>& passes) {
  return check == Check::kModel ||
         std::ranges::any_of(passes, &Pass::approximates);
}

Pipeline PipelineFor(const Module& module, PipelineOptions options,
                     const std::vector<Pass>& passes, bool partition) {
  // What stays outside the parts runs elsewhere, so it need not be legal.
  options.target.has_fallback |= partition;
  Pipeline pipeline(std::move(options));
  pipeline.Add(ConversionFor(module, pipeline.options().target)).Add(passes);
  if (partition) pipeline.Add(Partition());
  return pipeline;
}

std::string TakePage(Report& report, bool explain) {
  std::string page = report.ToHtml();
  if (!explain) {
    for (PassReport& pass : report.passes) pass.near_misses.clear();
  }
  return page;
}

}  // namespace graphir::driver
