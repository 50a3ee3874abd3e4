// How many wrong replacements does the check stop? This runs the built-in
// passes and conversions on the given models, plants one slip at a time in the
// replacements that they propose, and asks the check about each.
//
// A mutant that passes is then run beside the true replacement on hundreds of
// other inputs. If none tells them apart, it counts as equivalent.

#include <algorithm>
#include <iostream>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/mutants/mutations.h"
#include "graphir/io/model_file.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/pass/pipeline.h"
#include "graphir/passes/builtin.h"
#include "graphir/passes/convert.h"
#include "graphir/support/status.h"
#include "lib/check/rewrite_checker.h"
#include "lib/check/size_fitting.h"
#include "lib/check/sizes.h"
#include "lib/eval/difference.h"

namespace graphir::mutants {
namespace {

using check::PendingRewrite;
using check::RewriteChecker;
using check::Sides;

constexpr int kSitesOfOneForm = 2;
constexpr int kSitesOfOneRule = 40;
constexpr size_t kMutantsOfOneSite = 12;
constexpr double kOracleWork = 1 << 27;
constexpr int kOracleSeeds = 8;
constexpr double kOracleEpsilons = 16;

struct Tally {
  int64_t refuted = 0;     // By a counterexample.
  int64_t unrunnable = 0;  // It gives an error, or cannot be checked.
  int64_t equivalent = 0;
  int64_t survived = 0;
};

absl::StatusOr<Sides> ExactSides(const PendingRewrite& rewrite) {
  return check::Excerpt(rewrite,
                        {.keeps_weights = true, .keeps_connections = true})
      .Build();
}

std::string DifferenceOf(const NamedData& right, const NamedData& mutant) {
  for (const auto& [name, datum] : right) {
    const ElementType element =
        datum.tensor() ? datum.tensor()->element_type() : ElementType::kF32;
    const double epsilon = IsFloat(element) ? Epsilon(element) : 0;
    std::string mismatch =
        Differ(datum, mutant.at(name), kOracleEpsilons * epsilon).mismatch;
    if (!mismatch.empty()) return mismatch;
  }
  return "";
}

// Empty if the two replacements agree to their last digits wherever the old
// nodes run. It shares the check's kinds of inputs, but not its judgement or
// its seeds.
std::string TellApart(const Sides& right, const Sides& mutant) {
  check::Runner old(right.before, {.use_check_limits = true});
  check::Runner first(right.after, {.use_check_limits = true});
  check::Runner second(mutant.after, {.use_check_limits = true});
  std::vector<check::Trial> trials;
  for (int seed = 1; seed <= kOracleSeeds; ++seed) {
    const auto sizes = check::FitSizes(right.space, old, 1 + seed, kOracleWork);
    if (!sizes.ok()) continue;
    for (const check::Recipe& recipe :
         RecipesFor(right.space, *sizes, uint64_t{1000} * seed))
      trials.push_back({*sizes, recipe});
    for (const check::Sizes& edge : EdgeSizes(right.space, *sizes))
      trials.push_back({edge, {.seed = static_cast<uint64_t>(seed)}});
  }
  if (trials.empty()) return "no inputs fit";
  for (const check::Trial& trial : trials) {
    if (first.work() > kOracleWork) break;
    const auto inputs = old.MakeInputs(right.space, trial);
    if (!inputs.ok() || !old.Run(*inputs, kOracleWork).ok()) continue;
    const auto expected = first.Run(*inputs);
    if (!expected.ok()) continue;
    NamedData own;
    for (const Value* input : mutant.after.main().inputs()) {
      if (inputs->contains(input->name()))
        own[input->name()] = inputs->at(input->name());
    }
    const auto found = second.Run(own);
    std::string difference = found.ok() ? DifferenceOf(*expected, *found)
                                        : std::string(found.status().message());
    if (!difference.empty()) return difference;
  }
  return "";
}

class Benchmark {
 public:
  void RunOn(const std::string& path) {
    model_ = path.substr(path.rfind('/') + 1);
    const std::pair<Target, const char*> jobs[] = {
        {OnnxTarget({.opset = 24}), "default,fuse-silu,split-concat{limit=2}"},
        {OnnxRuntimeTarget(), "default,fuse-runtime{residual-norm=true}"},
        {CircleTarget(), "default"}};
    for (const auto& [target, passes] : jobs) {
      // Not every model converts, but the steps until then still count.
      Optimise(path, target, passes).IgnoreError();
    }
  }

  void Visit(const PendingRewrite& rewrite) {
    std::string form(rewrite.rule);
    for (const Node& node : rewrite.replacement.nodes()) {
      absl::StrAppend(&form, " ", node.op().name(), node.inputs().size());
      if (node.output(0))
        form += ToString(node.output(0)->type().element_type());
    }
    if (is_visiting_ || ++sites_[form] > kSitesOfOneForm ||
        ++sites_[std::string(rewrite.rule)] > kSitesOfOneRule)
      return;
    is_visiting_ = true;
    if (const absl::StatusOr<Sides> right = ExactSides(rewrite); right.ok())
      Mutate(rewrite, *right);
    is_visiting_ = false;
  }

  void Print() const {
    const auto print = [](const std::string& name, const Tally& tally) {
      std::cout << absl::StrFormat("%-32s %8d %10d %10d %8d\n", name,
                                   tally.refuted, tally.unrunnable,
                                   tally.equivalent, tally.survived);
    };
    std::cout << absl::StrFormat("\n%-32s %8s %10s %10s %8s\n", "", "refuted",
                                 "unrunnable", "equivalent", "survived");
    for (const auto& [name, tally] : by_rule_) print(name, tally);
    std::cout << "\n";
    for (const auto& [name, tally] : by_kind_) print(name, tally);
    print(absl::StrCat("all, of ", by_rule_.size(), " rules"), total_);
  }

 private:
  static absl::Status Optimise(const std::string& path, const Target& target,
                               const char* list) {
    GRAPHIR_ASSIGN_OR_RETURN(Module module, LoadModel(path));
    GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Pass> passes,
                             BuiltinPasses().Parse(list, target));
    return Pipeline({.target = target})
        .Add(ConversionFor(module, target))
        .Add(passes)
        .Run(module)
        .status();
  }

  void Mutate(const PendingRewrite& rewrite, const Sides& right) {
    std::vector<Value*> in_reach;
    const auto reach = [&](Value& value) {
      const Node* producer = value.producer();
      const bool is_old =
          producer && std::ranges::count(rewrite.covered, producer->id()) > 0;
      if (!is_old && std::ranges::count(in_reach, &value) == 0)
        in_reach.push_back(&value);
    };
    for (const uint32_t id : rewrite.covered) {
      if (const Node* node = rewrite.graph.module().FindNode(id))
        ForEachOperand(*node, reach);
    }
    // A replacement without nodes can only pick the wrong value.
    for (Value* other : in_reach) {
      if (!rewrite.replacement.nodes().empty() || rewrite.values.size() != 1 ||
          other == rewrite.values[0].second)
        continue;
      const std::pair<Value*, Value*> values(rewrite.values[0].first, other);
      PendingRewrite mutant = rewrite;
      mutant.values = {&values, 1};
      Judge(mutant, right,
            {"operand", "the result becomes " + Describe(*other)});
    }

    std::vector<std::pair<Node*, Mutation>> mutations;
    for (Node& node : rewrite.replacement.nodes()) {
      ForEachOperand(node, reach);
      for (Mutation& mutation : MutationsOf(node, in_reach, random_))
        mutations.emplace_back(&node, std::move(mutation));
      if (node.output(0)) reach(*node.output(0));
    }
    for (size_t i = 0; i < std::min(mutations.size(), kMutantsOfOneSite); ++i) {
      std::swap(mutations[i],
                mutations[i + random_.Below(mutations.size() - i)]);
      auto& [node, mutation] = mutations[i];
      const NodeSpec was{node->op(),
                         {node->inputs().begin(), node->inputs().end()},
                         node->attributes()};
      const uint32_t first_new = rewrite.graph.module().value_id_limit();
      mutation.apply();
      for (Node& each : rewrite.replacement.nodes()) InferTypes(each);
      Judge(rewrite, right, mutation);
      node->set_op(was.op);
      node->SetInputs(was.inputs);
      node->attributes() = was.attributes;
      for (Value& constant : rewrite.replacement.constants()) {
        if (constant.id() >= first_new) node->graph().EraseConstant(constant);
      }
      for (Node& each : rewrite.replacement.nodes()) InferTypes(each);
    }
  }

  void Judge(const PendingRewrite& mutant, const Sides& right,
             const Mutation& mutation) {
    using enum check::Verdict::Outcome;
    const check::Verdict verdict = RewriteChecker({}).Check(mutant);
    int64_t Tally::* outcome = &Tally::refuted;
    if (verdict.outcome == kPassed) {
      const absl::StatusOr<Sides> sides = ExactSides(mutant);
      const std::string difference =
          sides.ok() ? TellApart(right, *sides) : "not built";
      outcome = difference.empty() ? &Tally::equivalent : &Tally::survived;
      std::cout << (difference.empty() ? "equivalent: " : "SURVIVED: ")
                << mutant.rule << " in " << model_ << ": "
                << mutation.description << (difference.empty() ? "" : "; ")
                << difference << "\n"
                << std::flush;
    } else if (!verdict.evidence ||
               verdict.evidence->failure.judgement.mismatch()->kind ==
                   check::Mismatch::Kind::kError) {
      outcome = &Tally::unrunnable;
    }
    for (Tally* tally : {&by_rule_[std::string(mutant.rule)],
                         &by_kind_[mutation.kind], &total_})
      ++(tally->*outcome);
  }

  check::Random random_{0};
  std::string model_;
  bool is_visiting_ = false;
  std::map<std::string, int> sites_;  // By rule, and by form.
  std::map<std::string, Tally> by_rule_;
  std::map<std::string, Tally> by_kind_;
  Tally total_;
};

}  // namespace
}  // namespace graphir::mutants

int main(int argc, char** argv) {
  graphir::mutants::Benchmark benchmark;
  graphir::check::RewriteChecker::Observe(
      [&](const graphir::check::PendingRewrite& rewrite) {
        benchmark.Visit(rewrite);
      });
  for (int i = 1; i < argc; ++i) benchmark.RunOn(argv[i]);
  benchmark.Print();
}
