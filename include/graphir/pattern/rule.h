// A pattern to find, and what to put in its place.
//
//   Rule GeluErf() {
//     using namespace graphir::pattern;
//     const Pattern x = Input("x", IsFloat());
//     return Rule("gelu.erf")
//         .Match(0.5 * x * (1 + Erf(x / std::numbers::sqrt2)))
//         .Replace(Gelu(x));
//   }
//   pipeline.Add(ApplyRules({GeluErf()}));

#ifndef GRAPHIR_PATTERN_RULE_H_
#define GRAPHIR_PATTERN_RULE_H_

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "graphir/pass/pass.h"
#include "graphir/pass/rewrite.h"
#include "graphir/pattern/match.h"
#include "graphir/pattern/pattern.h"

#pragma GCC visibility push(default)
namespace graphir {

namespace pattern::internal {
struct RuleDefinition;
class Driver;
}  // namespace pattern::internal

// An immutable, shared value: each method returns a new rule. It owns copies of
// its callbacks, which several threads may call at once.
class [[nodiscard]] Rule {
 public:
  // It only reads, and may be asked about one site many times.
  using Predicate = std::function<bool(const MatchResult&)>;
  // Returns one value for each pattern, or calls Refuse. The driver does the
  // replacing and the commit, after which the Rewrite is gone.
  using Replacement =
      std::function<std::vector<Value*>(const MatchResult&, Rewrite&)>;

  explicit Rule(std::string name);

  // If the pattern is a sum or a product, the graph's may have further
  // operands, as in `gelu(x) * gate`. They are applied to the replacement.
  // A sum takes none if the match looks inside a partial sum that other nodes
  // use.
  Rule Match(const pattern::Pattern& pattern) const;
  // Finds several values at once. Each pattern must share a name or a node with
  // one before it, and lie among its 512 nearest uses.
  Rule MatchAll(const std::vector<pattern::Pattern>& patterns) const;

  // A condition on the whole match. `description` follows "expected".
  Rule Where(std::string description, Predicate predicate) const;
  Rule Where(const pattern::Computed& condition) const;

  // Lets Casts among f16, bf16 and f32 stand anywhere within the match, unless
  // one is narrower than all of its inputs and its result. The replacement
  // computes in the widest type of the match, and is cast to the result's. One
  // fused operator, which has an inner precision of its own, takes the widest
  // of the inputs and the result. If that result has 16 bits, f64 counts as
  // f32.
  Rule ThroughCasts() const;

  Rule Replace(const pattern::Pattern& replacement) const;
  Rule ReplaceAll(const std::vector<pattern::Pattern>& replacements) const;
  Rule ReplaceWith(Replacement replacement) const;
  // The same with an Emitter, for one root or for any number. `write` may call
  // Refuse.
  Rule EmitWith(
      std::function<Value*(const MatchResult&, Emitter&)> write) const;
  Rule EmitAllWith(
      std::function<std::vector<Value*>(const MatchResult&, Emitter&)> write)
      const;

  // Applies the rule even where it cannot be checked, as when an operator has
  // no kernel. A site that fails its check still stays.
  Rule AllowUnchecked() const;

  // Applies the rule only at nodes that were there when the pass began, and
  // once at each. So its replacement may match again, and may use the value
  // that it replaces, as a Q/DQ pair does.
  Rule Once() const;

  // Lets the replacement be off by a relative L2 error of `max_error`; see
  // Rewrite::Approximate.
  Rule Approximate(double max_error) const;

  // What SelfTest takes a name to stand for, where its search finds nothing: a
  // graph input of this type, this constant, or this attribute.
  Rule Example(std::string name, std::variant<Type, Tensor> sample) const;
  Rule Example(const pattern::Captured& name, Attribute sample) const;

  // What a report calls the rule's sites, as in "36 GELU sites need opset 20".
  // It defaults to the name.
  Rule Subject(std::string subject) const;

  const std::string& name() const;
  // Why the rule cannot be applied, such as a replacement that uses a name
  // which the pattern does not bind.
  absl::Status Validate() const;

 private:
  friend struct pattern::internal::RuleDefinition;
  template <typename Edit>
  Rule Edited(Edit edit) const;

  std::shared_ptr<const pattern::internal::RuleDefinition> definition_;
};

// A pass that applies the rules in every graph until none matches. Where
// several match at one node, the earliest in the list wins. It fails if a rule
// is invalid, or if the rules never come to rest. Linear in the module.
//
// A rule may turn one spelling into another. It does not take a node that it
// wrote itself for an equal spelling, and a replacement that is what it
// replaces counts as no rewrite.
Pass ApplyRules(std::vector<Rule> rules, std::string name = "apply-rules");

// Applies rules one node at a time, for a pass that walks the module itself.
// Show it the nodes in the order they run, new ones too. It borrows the rules,
// which must be valid, and the context.
class RuleApplier {
 public:
  // Linear in the module.
  RuleApplier(std::span<const Rule> rules, PassContext& context);
  ~RuleApplier();

  // Returns whether a rule has rewritten a match that ends at `node`.
  Pass::Result Visit(Node& node);
  // Notes those that have all of a pattern's structure. Call it once, after the
  // last visit.
  void NoteNearMisses();

 private:
  std::unique_ptr<pattern::internal::Driver> driver_;
};

// For Target::decompositions: applies `rule` only where the last node of its
// pattern is illegal, and only if what it writes can be made legal.
Decomposition AsDecomposition(Rule rule);

struct Explanation {
  // An error if the rule is at fault.
  absl::Status status;
  // The nodes where the rule matches, as Describe gives them.
  std::vector<std::string> matches;
  // The closest first.
  std::vector<NearMiss> near_misses;

  // Empty if there is none.
  std::string closest_miss() const {
    return near_misses.empty() ? "" : near_misses.front().ToString();
  }
};

// Tries a rule without changing anything. Types must have been inferred.
// A pattern that runs into an input of the graph is no near miss, nor is a lone
// node that only fails a condition.
Explanation Explain(const Rule& rule, const Module& module);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PATTERN_RULE_H_
