// Applies a rule at one node, for `legalize`.

#include <utility>
#include <vector>

#include "graphir/pass/decomposer.h"
#include "graphir/pattern/rule.h"
#include "lib/pattern/definitions.h"
#include "lib/pattern/replacer.h"

namespace graphir {
namespace {

void RequireOk(const absl::Status& status) {
  Require(status.ok(), "has a faulty rule: ", status.message());
}

Values ApplyAtSite(const Rule& rule, Decomposer& s) {
  using namespace pattern::internal;  // NOLINT(google-build-using-namespace)
  const RuleDefinition& definition = RuleDefinition::Of(rule);
  Rewrite& rewrite = s.rewrite();
  Matcher matcher(definition);
  const bool matches = matcher.MatchAt(rewrite.site());
  RequireOk(matcher.misuse());
  if (!matches) return {};
  Module& module = rewrite.site().graph().module();
  const std::vector<Op> added = AddDefinitions(definition, module);
  const uint32_t first_new = module.node_id_limit();
  const absl::StatusOr<Values> written =
      Replacer(definition, matcher, rewrite).Write();
  if (!added.empty()) EraseUnwrittenDefinitions(added, first_new, module);
  RequireOk(written.status());
  Values results(s.node().outputs().size());
  for (size_t i = 0; i < written->size(); ++i) {
    Value* root = matcher.result().roots()[i];
    if (root->producer() == &s.node()) {
      results[root->index()] = (*written)[i];
    } else {
      rewrite.Replace(root, (*written)[i]);
    }
  }
  return results;
}

}  // namespace

Decomposition AsDecomposition(Rule rule) {
  std::string name = rule.name();
  absl::Status validity = rule.Validate();
  return {
      std::nullopt,
      [rule = std::move(rule), validity = std::move(validity)](Decomposer& s) {
        RequireOk(validity);
        return ApplyAtSite(rule, s);
      },
      std::move(name)};
}

}  // namespace graphir
