// Matches one rule at one node, by backtracking.
//
// Every Match function takes a continuation, `next`, that matches all the rest.
// It returns true once the whole rule has matched, and leaves its bindings in
// place; otherwise it undoes them. matcher.cc runs the search and keeps the
// closest miss.

#ifndef GRAPHIR_LIB_PATTERN_MATCHER_H_
#define GRAPHIR_LIB_PATTERN_MATCHER_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "boost/container/static_vector.hpp"
#include "graphir/ops/views.h"
#include "graphir/pass/report.h"
#include "graphir/pattern/match.h"
#include "lib/pattern/expr.h"
#include "lib/pattern/rule_definition.h"
#include "lib/pattern/spelling.h"

namespace graphir::pattern::internal {

// An operand of the graph's outermost sum or product that the pattern did not
// need, and the operator that puts it back.
struct Leftover {
  Op op;
  Value* value;
};

struct RankedMiss {
  // Greater is closer.
  std::tuple<bool, int, int, int, size_t> closeness;
  NearMiss miss;
};

class Matcher {
 public:
  explicit Matcher(const RuleDefinition& rule);

  // After a success, result() and leftovers() hold until the next call.
  bool MatchAt(Node& root);
  const MatchResult& result() const { return result_; }
  std::span<const Leftover> leftovers() const { return leftovers_; }
  std::span<const Node* const> casts() const { return casts_; }
  // The nodes whose operands or attributes only mean what the pattern's do.
  std::span<const Node* const> respelt() const { return respelt_; }
  // The node that a Call matched, or null; the operand that a choice took.
  Node* NodeOf(const Expr& call) const;
  std::optional<size_t> ChoiceAt(const Expr& among) const;
  // An error once a condition has asked for a name that the rule lacks.
  const absl::Status& misuse() const { return result_.misuse_; }

  // Why the rule does not match at `root`, if it comes close. This searches on
  // past a wrong constant, guard or attribute: if all else then fits, that one
  // fault is the explanation.
  std::optional<RankedMiss> ExplainAt(Node& root);

 private:
  // A number made of the graph's constants.
  struct Scale {
    double value = 1;
    double relative_error = 0;

    Scale Times(const Scale& other, bool divide = false) const {
      return {divide ? value / other.value : value * other.value,
              relative_error + other.relative_error};
    }
    bool Equals(double expected) const {
      return IsNearly(value, expected, relative_error);
    }
  };

  // One operand of a flattened sum or product.
  struct Leaf {
    Value* value;
    bool inverse = false;  // In a product.
    Scale weight = {};     // In a product, only a sign.
    std::optional<ScalarView> scalar = {};
    bool is_radicand = false;  // The operand is the square root of `value`.
  };

  // One way to flatten a value into a sum or a product. To open a leaf is to
  // replace it by its operands: `(a * b) * c` has the cuts {a * b, c} and
  // {a, b, c}.
  struct Cut {
    // The cut that has `value` as its only leaf.
    Cut(Value& value, bool is_sum)
        : whole(&value),
          is_sum(is_sum),
          leaves{{.value = &value, .scalar = ViewScalar(value)}} {}

    Value* whole;
    bool is_sum;
    bool allows_leftovers = false;
    bool opens_first = false;  // So that a Scalar takes all that it can.
    // Unlike Abseil's, this vector copies only the leaves that it has.
    boost::container::static_vector<Leaf, kMaxOperands> leaves;
    size_t num_opened = 0;
    size_t spare_terms = 0;    // The room that is there only for leftovers.
    size_t constant_rank = 0;  // Of exponents and weights, which are no leaves.
  };

  // What opening a node needs. One search opens a node for many cuts.
  struct Arithmetic {
    const Node* node;
    std::optional<ArithmeticView> view;
    std::optional<ScalarView> lhs = {}, rhs = {};  // If they are numbers.
  };

  // A node, in the spelling that a Call is compared with.
  struct Spelt {
    Node& node;
    const Value& at;
    std::optional<StandardCall> standard;  // Unless it is the node's own.

    Op op() const { return standard ? standard->op : node.op(); }
    const Attributes& attributes() const {
      return standard ? standard->attributes : node.attributes();
    }
    std::optional<Attribute> DefaultOf(std::string_view name) const;
  };

  // The lengths of the trails.
  struct Mark {
    size_t nodes, bindings, calls, choices, casts;
  };

  using Next = absl::FunctionRef<bool()>;
  using NextScaled = absl::FunctionRef<bool(Scale)>;
  using LeafSet = uint32_t;
  struct Fault {
    std::string expected, found;
    // Whether it is at another kind of operand than the pattern is about.
    bool is_structural = false;
  };
  using Wording = absl::FunctionRef<Fault()>;

  bool Search(Node& root);
  bool Covers(const Value& root) const;
  bool MatchOtherRoots(size_t index);
  std::vector<Node*> NodesAbove() const;
  bool Finish(size_t condition);
  bool CheckCastsKeepPrecision(Next next);

  // matcher_structure.cc. `at` is the value that a fault is reported at.
  bool Match(const Expr& expr, Value* value, const Value& at, Next next,
             bool is_root = false);
  bool MatchConstant(const Expr& expr, Value& value, const Value& at,
                     Next next);
  bool MatchValue(const Expr& expr, Value& value, const Value& at, Next next);
  bool MatchCall(const Expr& call, size_t output, Value& value, Next next);
  bool MatchOperands(const Expr& call, const Spelt& spelt, Next next);
  bool MatchBound(const Expr& expr, const float* bound, const Value& at,
                  Next next);
  bool MatchReduction(const Expr& call, Value& value, Next next);
  bool MatchAllResults(const Expr& expr, Value& value, Next next);
  bool CoverNodes(std::span<Node* const> nodes, Next next);
  bool MatchInputs(const Expr& call, std::span<Value* const> inputs,
                   const Value& at, size_t index, Next next);
  bool MatchVariadic(const Expr& expr, std::span<Value* const> values,
                     const Value& at, Next next);
  bool BindScalar(const Expr& expr, Scale found, const Value& at, Next next);
  bool Choose(std::span<const Choice> choices, Next next);
  bool Bind(std::string_view name, MatchResult::Bound bound, Next next);
  bool PeelCast(Node& node, absl::FunctionRef<bool(Value&)> next, int depth);

  // matcher_attributes.cc.
  bool MatchAttributes(const Expr& call, const Spelt& spelt, size_t index,
                       Next next);
  bool MatchOtherAttributes(const Expr& call, const Spelt& spelt, Next next);

  // matcher_repetition.cc.
  bool MatchThrough(const Expr& expr, Value& value, const Value& at, Next next,
                    bool is_root);
  bool MatchUsers(const Expr& expr, Value& value, Next next);
  Mark Here() const;
  bool CloseStep(const Mark& start, Value& root, size_t position, Next next);

  // matcher_algebra.cc. `next` gets the ratio of the graph's value to the
  // pattern's, without the pattern's coefficient and Scalar: 3 where the
  // graph's `3 * x * y` meets the pattern `2 * x * y`.
  bool MatchForm(const Product& form, Value& value, bool is_root, Next next);
  bool MatchProduct(const Product& product, Value& value, bool is_root,
                    NextScaled next);
  bool MatchFactors(const Product& product, const Cut& cut, size_t index,
                    LeafSet unused, Scale scale, NextScaled next);
  bool MatchFactor(const Factor& factor, const Leaf& leaf, const Value& at,
                   NextScaled next);
  bool FoldConstants(const Cut& cut, LeafSet unused, Scale scale,
                     NextScaled next);
  bool MatchSum(const Sum& sum, Value& value, bool is_root, NextScaled next);
  bool MatchTerms(const Sum& sum, const Cut& cut, size_t index, LeafSet unused,
                  LeafSet folded, Scale unit, NextScaled next);
  bool MatchCoefficient(const Product& product, Scale found, const Value& at,
                        Next next);
  bool CloseCut(const Cut& cut, LeafSet folded, LeafSet left_over, Next next);
  bool ForEachCut(const Cut& cut, size_t index, size_t room,
                  absl::FunctionRef<bool(const Cut&)> next);
  bool Open(Cut& cut, size_t index, const Node& node);
  const Arithmetic& ArithmeticOf(const Node& node);

  void NoteFailure(const Value& at, Wording wording);
  void Record(bool complete, const Value& at, Wording wording);

  // Every step goes through several of what follows. As templates they add no
  // frame and no indirect call to a search that is hundreds of calls deep.

  // Fail ends this branch of the search. So does Expect unless `holds`, but an
  // explanation notes that fault and searches on.
  bool Fail(const Value& at, const auto& wording) {
    if (explaining_) NoteFailure(at, wording);
    return false;
  }
  bool Expect(bool holds, const Value& at, const auto& wording,
              const auto& next) {
    return holds ? next()
                 : explaining_ && faults_.size() < kMaxFaults &&
                       With(faults_, {&at, wording}, next);
  }

  // Counts one more piece of the pattern as found.
  bool Advance(const auto& next) {
    ++progress_;
    if (next()) return true;
    --progress_;
    return false;
  }

  // Holds `item` on `trail` while the rest is matched.
  template <typename Trail>
  static bool With(Trail& trail, Trail::value_type item, const auto& next) {
    trail.push_back(std::move(item));
    if (next()) return true;
    trail.pop_back();
    return false;
  }

  // Tries the value itself, then what it was cast from.
  bool PeelCasts(Value& value, const auto& next, int depth = 0) {
    if (next(value)) return true;
    Node* node = rule_.through_casts ? LocalProducer(value) : nullptr;
    return node && PeelCast(*node, next, depth);
  }

  // A match stays in one graph: reaching out of a loop would move work into it.
  Node* LocalProducer(const Value& value) const {
    Node* node = value.producer();
    return node && &node->graph() == &root_->graph() ? node : nullptr;
  }

  // How many faults an explanation searches past.
  static constexpr size_t kMaxFaults = 2;

  const RuleDefinition& rule_;
  int size_ = 0;  // In the pieces that Advance counts.
  size_t num_root_outputs_ = 1;
  Node* root_ = nullptr;
  int64_t steps_left_ = 0;

  MatchResult result_;
  std::vector<Leftover> leftovers_;
  std::vector<std::pair<const Expr*, Node*>> calls_;
  std::vector<Choice> choices_;
  std::vector<const Node*> casts_;
  std::vector<const Node*> respelt_;
  std::vector<Arithmetic> arithmetic_;  // Of the nodes that it read last.

  bool explaining_ = false;
  // A chain may end anywhere, so that is no miss.
  bool is_trying_step_ = false;
  int progress_ = 0;
  std::vector<std::pair<const Value*, Wording>> faults_;
  std::optional<RankedMiss> closest_;
};

// The operators that `among` stands for in `module`; none for any.
std::vector<Op> OperatorsIn(const Operators& among, const Module& module);

// For explanations: the operator that computes `value`, or what else it is.
std::string DescribeSource(const Value& value);

}  // namespace graphir::pattern::internal

#endif  // GRAPHIR_LIB_PATTERN_MATCHER_H_
