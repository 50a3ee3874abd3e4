// One place where a rule's pattern was found.

#ifndef GRAPHIR_PATTERN_MATCH_H_
#define GRAPHIR_PATTERN_MATCH_H_

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "graphir/ir/node.h"

#pragma GCC visibility push(default)
namespace graphir {

namespace pattern::internal {
class Matcher;
class Replacer;
struct Term;
}  // namespace pattern::internal

// It is lent to a rule's callbacks, and lasts for that call, as do the spans
// and attributes that it gives. Under Rule::ThroughCasts, a value that a
// Replacement gets may be a new Cast, which the Rewrite owns. A name is unbound
// if it stands in an alternative or an Optional that was not taken. Asking for
// one that the rule does not have fails the pass.
class MatchResult {
 public:
  // The values that will be replaced, one for each pattern, or all that Users
  // or AllResults has found.
  std::span<Value* const> roots() const { return roots_; }
  // The nodes that the pattern covers; one may come more than once.
  std::span<Node* const> nodes() const { return nodes_; }

  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  // Of an Input or an As; null if unbound.
  Value* value(std::string_view name) const;
  // Of a Variadic; empty if unbound.
  std::span<Value* const> values(std::string_view name) const;
  // Of a Scalar.
  std::optional<double> scalar(std::string_view name) const;
  // Of a Captured; null if unbound, or if the node has no such attribute and
  // there is no default.
  const Attribute* attribute(std::string_view name) const;
  // Of Operators, or of WithOtherAttributes; null if unbound.
  Node* node(std::string_view name) const;
  const Attributes* other_attributes(std::string_view name) const;

  // One for each step of a Through, in the order they run, or for each root of
  // Users. It has that part's nodes, root and names.
  std::span<const MatchResult> steps() const { return steps_; }

 private:
  friend class pattern::internal::Matcher;
  friend class pattern::internal::Replacer;
  friend struct pattern::internal::Term;

  struct Rest {
    Node* node;
    Op op;
    Attributes attributes;
  };
  using Bound = std::variant<Value*, std::span<Value* const>, double,
                             std::optional<Attribute>, Rest>;
  struct Binding {
    std::string_view name;
    Bound bound;
    // The attribute that the node left out, if this is what that implies.
    std::string_view implied = {};
  };
  const Bound* Find(std::string_view name) const;

  std::vector<Value*> roots_;
  std::vector<Node*> nodes_;
  std::vector<Binding> bindings_;
  std::vector<MatchResult> steps_;
  std::span<const std::string> names_;  // All that the rule has.
  mutable absl::Status misuse_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PATTERN_MATCH_H_
