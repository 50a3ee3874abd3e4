// One change to a graph: built aside, then made whole or not at all.
//
//   Rewrite rewrite(context, node, "sub-to-add");
//   Value* negated = rewrite.Emit(ops::kNeg, {node.input(1)});
//   Value* sum = rewrite.Emit(ops::kAdd, {node.input(0), negated});
//   rewrite.Replace(node.output(0), sum);
//   return rewrite.Commit();
//
// After a refusal, Emit gives placeholders without a type. Code that reads the
// types of what it emits is simpler with an Emitter: see Write.

#ifndef GRAPHIR_PASS_REWRITE_H_
#define GRAPHIR_PASS_REWRITE_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ir/graph.h"
#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

class Emitter;

// Nothing else may change the module while one is open. Destroying it without a
// commit drops what was emitted.
//
// It borrows the context and the site, and owns what it emits until the commit.
// New nodes show in their inputs' use lists at once, though not in the graph.
class Rewrite {
 public:
  // `site` is the node that the report names, and its graph is the one that
  // changes. Commits are counted under `rule`. Refusals are reported as
  // "<n> <subject> sites", where the subject defaults to the rule.
  Rewrite(PassContext& context, Node& site, std::string rule,
          std::string subject = "");

  // Valid until Commit.
  Node& site() const { return site_; }

  // What these return has an inferred type. After a refusal it is a
  // placeholder. It is null only where a Lowering may return that. The pointer
  // may dangle after Commit, as what is refused or unused is destroyed.
  Value* Constant(Tensor data);
  // Asks the target for an operation. Inputs may be new values, or any value of
  // the site's graph or in reach of it.
  Value* Emit(Op op, std::vector<Value*> inputs, Attributes attributes = {});
  std::vector<Value*> Emit(NodeSpec spec);

  // Runs `write`, unless the site is refused already. If it refuses, the reason
  // is kept for Commit.
  void Write(const std::function<void(Emitter&)>& write);
  // Both replace the site's first output, and commit.
  absl::StatusOr<bool> ReplaceSite(Value* with);
  absl::StatusOr<bool> ReplaceSite(
      const std::function<Value*(Emitter&)>& write);

  // At the commit, `with` takes over all uses of `old`, which must belong to
  // the site's graph. If `with` is new it takes the name and notes too. The
  // node that computed `old` is covered.
  void Replace(Value* old, Value* with);
  // The same for a `with` that is computed from `value`, such as a Q/DQ pair
  // after it. `value` stays, for the new nodes alone. It must be of the site's
  // graph, and not pinned. Values that depend on each other need a rewrite
  // each.
  void InsertAfter(Value* value, Value* with);
  // Says that the replacement does all that `node` did. The numeric check runs
  // the covered nodes, so cover each that the rewrite relies on. If left dead
  // it is erased, even if its operator is unknown or random.
  void Cover(const Node& node);

  // Leaves the site as it is. `reason` follows "1 <subject> site". The first
  // reason stands.
  void Refuse(std::string reason);
  const std::optional<std::string>& refusal() const { return refusal_; }

  // Lets the change be made even if it cannot be checked, as when an operator
  // has no kernel. One that fails its check is still refused.
  void AllowUnchecked() { allow_unchecked_ = true; }

  // Declares that the change trades accuracy for something else. The check then
  // measures the relative L2 error on ordinary inputs, reports it, and refuses
  // more than `max_error`. With Check::kOff nothing is measured. Within
  // Pass::Repeat it fails the run, as its errors would add up.
  void Approximate(double max_error) { max_error_ = max_error; }

  // Returns whether the change was made; if not, the reason is reported. It is
  // refused if a replacement has another type than what it replaces, depends on
  // that, fails the numeric check or cannot be checked. Call it once, and no
  // other method afterwards.
  //
  // It is also refused if the target, the opset or a schema does not allow a
  // new node, if the replaced value is pinned, or if a node with side effects
  // would have to move. New nodes record those that they replace; see
  // OriginsOf.
  //
  // What is left dead is erased, usually with the site; values that are still
  // used survive. Later nodes that the replacement needs move up. So do not
  // commit within a loop over Graph::nodes: use Pass::OnEachNode, or keep ids.
  absl::StatusOr<bool> Commit();

 private:
  friend class Emitter;
  void RequireAcceptable(const Node& node) const;
  std::vector<Node*> CopyInsertionPoints();
  void CheckReplacements();
  void CheckNumerically();
  Node* FindPosition();
  void Apply(Node& position);

  PassContext& context_;
  Node& site_;
  std::string rule_;
  std::string subject_;
  std::unique_ptr<Graph> scratch_;
  std::vector<std::pair<Value*, Value*>> replacements_;
  std::vector<std::pair<Value*, Value*>> insertions_;
  std::vector<uint32_t> covered_;
  std::vector<Node*> late_;
  std::optional<std::string> refusal_;
  bool allow_unchecked_ = false;
  std::optional<double> max_error_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_REWRITE_H_
