#include "graphir/pattern/self_test.h"

#include <algorithm>
#include <optional>
#include <random>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/pass/pipeline.h"
#include "graphir/support/status.h"
#include "graphir/text/printer.h"
#include "lib/pattern/fitting.h"
#include "lib/pattern/instance.h"
#include "lib/pattern/sample.h"
#include "lib/support/errors.h"

namespace graphir {
namespace pattern::internal {
namespace {

using Problem = SelfTestProblem;

constexpr size_t kMostCombinations = 1024;
constexpr int64_t kOldestOpset = 7;  // That the evaluator runs.
constexpr int64_t kLastOpsetOfAxesAttributes = 12;

// Extends `choices` in each way that the patterns in `pending` allow. It stops
// once there are too many.
void ListCombinations(std::vector<const Expr*> pending, Choices choices,
                      std::vector<Choices>& all) {
  while (!pending.empty() && all.size() <= kMostCombinations) {
    const Expr& expr = *pending.back();
    pending.pop_back();
    if (!expr.is_choice()) {
      for (const Tree& operand : expr.operands)
        pending.push_back(&operand.expr());
      const size_t count = choices.contains(&expr) ? 0 : SamplesOf(expr).size();
      for (size_t i = 0; i < count; ++i) {
        choices[&expr] = i;
        ListCombinations(pending, choices, all);
      }
      if (count > 0) return;
    } else if (!choices.contains(&expr)) {
      pending.emplace_back();
      for (size_t i = 0; i < expr.operands.size(); ++i) {
        choices[&expr] = i;
        pending.back() = &expr.operands[i].expr();
        ListCombinations(pending, choices, all);
      }
      return;
    }
  }
  all.push_back(std::move(choices));
}

absl::Status CheckOptions(const RuleDefinition& rule,
                          const SelfTestOptions& options) {
  std::vector<std::string> given;
  for (const auto& [name, sample] : options.inputs) given.push_back(name);
  for (const NamedAttribute& each : options.attributes)
    given.push_back(each.name);
  for (const std::string& name : given) {
    if (std::ranges::count(rule.names, name) == 0)
      return UnknownName("name", name, rule.names);
  }
  for (const ElementType element : options.element_types) {
    if (!graphir::IsFloat(element) && !IsInteger(element))
      return Invalid("the element type ", ToString(element),
                     " is not a number");
  }
  if (options.element_types.empty() || options.spellings < 1)
    return Invalid("it needs an element type and a spelling");
  if (options.opset < kOldestOpset || options.opset > kNewestOpset) {
    return Invalid("its opset must be from ", kOldestOpset, " to ",
                   kNewestOpset);
  }
  return absl::OkStatus();
}

class Tester {
 public:
  Tester(const Rule& rule, const SelfTestOptions& options)
      : rule_(rule),
        definition_(RuleDefinition::Of(rule)),
        given_(options),
        options_(options),
        fitter_(rule, options),
        random_(options.seed),
        report_{rule.name()} {}

  SelfTestReport Run(const std::vector<Choices>& combinations) && {
    for (const Choices& choices : combinations) {
      const bool fits = Fit(choices);
      bool built = false;
      for (const ElementType element : options_.element_types)
        built |= TestSpellings({choices, element, options_.opset}, fits);
      if (built) continue;
      const Instance first =
          Build({choices, FirstTypeThatPassesGuards(choices), options_.opset});
      // Such as the short form of an Optional that is the whole pattern.
      if (first.roots.size() < definition_.patterns.size()) continue;
      report_.problems.push_back({Problem::Kind::kNotBuilt,
                                  std::string(first.status.message()),
                                  ToText(first.module)});
    }
    return std::move(report_);
  }

 private:
  Instance Build(const InstanceSpec& spec) const {
    return BuildInstance(definition_, spec, options_);
  }

  // Sets `options_`, to the given ones if no others fit.
  bool Fit(const Choices& choices) {
    options_ = given_;
    // A guard may ask for another type than the first, and an attribute for an
    // older opset. Each search that fails uses up much of the fitter's
    // budget, so what is valid as it stands goes first.
    std::vector<InstanceSpec> specs;
    for (const ElementType element : given_.element_types) {
      if (const auto valid = AtValidOpset({choices, element, given_.opset}))
        specs.push_back(*valid);
    }
    for (const int64_t opset :
         {given_.opset, std::min(given_.opset, kLastOpsetOfAxesAttributes)})
      specs.push_back({choices, FirstTypeThatPassesGuards(choices), opset});
    for (const InstanceSpec& spec : specs) {
      if (std::optional<SelfTestOptions> fitting = fitter_.Fit(spec)) {
        options_ = *std::move(fitting);
        return true;
      }
    }
    return false;
  }

  ElementType FirstTypeThatPassesGuards(const Choices& choices) const {
    for (const ElementType element : given_.element_types) {
      if (!absl::IsNotFound(Build({choices, element, given_.opset}).status))
        return element;
    }
    return given_.element_types.front();
  }

  std::optional<InstanceSpec> AtValidOpset(InstanceSpec spec) const {
    while (!Build(spec).status.ok()) {
      if (--spec.opset < kOldestOpset) return std::nullopt;
    }
    return spec;
  }

  void TestVariations(const InstanceSpec& spec) {
    for (int i = 0; i < given_.variations; ++i) {
      const std::optional<SelfTestOptions> varied =
          fitter_.Vary(spec, options_);
      if (!varied) continue;
      Instance instance = BuildInstance(definition_, spec, *varied);
      TestIfNew(instance, spec.element, /*only_failures=*/true);
    }
  }

  // Returns whether there is a valid instance.
  bool TestSpellings(const InstanceSpec& newest, bool with_variations) {
    const std::optional<InstanceSpec> valid = AtValidOpset(newest);
    if (!valid) return false;
    InstanceSpec spec = *valid;
    for (int i = 0; i < options_.spellings; ++i, spec.seed = random_()) {
      Instance instance = Build(spec);
      // An operator of this spelling may lack the type at this opset.
      if (instance.status.ok())
        TestIfNew(instance, spec.element, /*only_failures=*/false);
    }
    if (with_variations) TestVariations(*valid);
    return true;
  }

  // Reports the outcome. With `only_failures`, lesser problems are left out.
  void TestIfNew(Instance& instance, ElementType element, bool only_failures) {
    const auto [text, is_new] = seen_.insert(ToText(instance.module));
    if (!is_new) return;
    std::optional<Problem> problem = Test(instance, element);
    if (!problem) {
      ++report_.passed;
    } else if (!only_failures || problem->kind == Problem::Kind::kFailed) {
      problem->instance = *text;
      report_.problems.push_back(*std::move(problem));
    }
  }

  std::optional<Problem> Test(Instance& instance, ElementType element) const {
    using enum Problem::Kind;
    bool is_imprecise = false;
    const auto note_kind = [&](const Counterexample& example) {
      is_imprecise = example.is_imprecise && BitWidth(element) == 16;
      return absl::OkStatus();
    };
    Pipeline pipeline({.target = options_.target,
                       .require_checked = false,
                       .backend = options_.backend,
                       .explain = true,
                       .seed = options_.seed,
                       .on_counterexample = note_kind});
    const absl::StatusOr<Report> run =
        pipeline.Add(ApplyRules({rule_})).Run(instance.module);
    if (!run.ok()) return Problem{kFailed, std::string(run.status().message())};
    const PassReport& pass = run->passes.back();
    if (!pass.refusals.empty()) {
      Problem problem{pass.checks.failed == 0 ? kRefused
                      : is_imprecise          ? kImprecise
                                              : kFailed};
      for (const Refusal& refusal : pass.refusals) {
        absl::StrAppend(&problem.reason, problem.reason.empty() ? "" : "; ",
                        refusal.ToString());
      }
      return problem;
    }
    const auto stays = [&](uint32_t root) {
      return instance.module.FindNode(root) != nullptr;
    };
    // What a rule wraps stays.
    if (definition_.once ? !pass.changed
                         : std::ranges::any_of(instance.roots, stays)) {
      return Problem{kNotMatched, pass.changed ? "only a part was replaced"
                                  : pass.near_misses.empty()
                                      ? "nothing came near"
                                      : pass.near_misses.front().ToString()};
    }
    if (!pass.checks.unchecked.empty())
      return Problem{kUnchecked, pass.checks.unchecked.begin()->first};
    return std::nullopt;
  }

  const Rule& rule_;
  const RuleDefinition& definition_;
  const SelfTestOptions& given_;
  SelfTestOptions options_;  // Fitted to the alternative in hand.
  Fitter fitter_;
  std::mt19937_64 random_;
  std::set<std::string> seen_;
  SelfTestReport report_;
};

std::string_view Label(Problem::Kind kind) {
  constexpr std::string_view kLabels[] = {"failed",    "not matched",
                                          "refused",   "unchecked",
                                          "not built", "imprecise"};
  return kLabels[static_cast<size_t>(kind)];
}

}  // namespace
}  // namespace pattern::internal

bool SelfTestReport::ok() const {
  return passed > 0 &&
         std::ranges::count(problems, SelfTestProblem::Kind::kImprecise,
                            &SelfTestProblem::kind) == std::ssize(problems);
}

bool SelfTestReport::is_never_wrong() const {
  return std::ranges::count(problems, SelfTestProblem::Kind::kFailed,
                            &SelfTestProblem::kind) == 0;
}

SelfTestOptions ThoroughOptionsFor(const Rule& rule) {
  SelfTestOptions options{.spellings = 4, .variations = 8};
  options.element_types.push_back(ElementType::kI32);
  for (const auto& replacement :
       pattern::internal::RuleDefinition::Of(rule).replacements) {
    ForEachExpr(replacement.expr(), [&](const pattern::internal::Expr& expr) {
      if (expr.op && !expr.op->domain().empty() && !expr.definition)
        options.target.domains.Set(expr.op->domain(), 1);
    });
  }
  return options;
}

std::string SelfTestReport::ToText(bool brief) const {
  std::string text =
      absl::StrCat("rule ", rule, ": ", passed, " of ",
                   passed + std::ssize(problems), " instances passed\n");
  // Other instances with one kind of problem mostly say the same again.
  std::set<SelfTestProblem::Kind> shown;
  for (const SelfTestProblem& problem : problems) {
    if (brief && !shown.insert(problem.kind).second) continue;
    absl::StrAppend(&text, "\n", pattern::internal::Label(problem.kind), ": ",
                    problem.reason, "\n", problem.instance);
  }
  return text;
}

absl::StatusOr<SelfTestReport> SelfTest(const Rule& rule,
                                        const SelfTestOptions& options) try {
  using namespace pattern::internal;  // NOLINT(google-build-using-namespace)
  GRAPHIR_RETURN_IF_ERROR(rule.Validate());
  const RuleDefinition& definition = RuleDefinition::Of(rule);
  GRAPHIR_RETURN_IF_ERROR(Within(CheckOptions(definition, options),
                                 "self-test of rule ", rule.name()));
  std::vector<const Expr*> patterns;
  patterns.reserve(definition.patterns.size());
  for (const Tree& pattern : definition.patterns)
    patterns.push_back(&pattern.expr());
  std::vector<Choices> combinations;
  ListCombinations(std::move(patterns), {}, combinations);
  if (combinations.size() > kMostCombinations) {
    return Invalid("the alternatives of rule ", rule.name(), " have over ",
                   kMostCombinations, " combinations");
  }
  SelfTestOptions with_examples = options;
  with_examples.inputs.insert(definition.example_inputs.begin(),
                              definition.example_inputs.end());
  for (const NamedAttribute& example : definition.example_attributes) {
    if (!options.attributes.Find(example.name))
      with_examples.attributes.Set(example.name, example.value);
  }
  return Tester(rule, with_examples).Run(combinations);
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
