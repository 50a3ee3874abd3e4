#include "graphir/ir/outlining.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "graphir/ir/clone.h"
#include "graphir/ir/walk.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

// Shapes, axes and scalars, which a backend must see ahead of a run.
constexpr int64_t kMostCopiedElements = 64;
constexpr int64_t kFirstIrWithFunctions = 8;

class Outliner {
 public:
  explicit Outliner(std::span<Node* const> nodes)
      : is_member_(nodes.begin(), nodes.end()),
        members_(is_member_.begin(), is_member_.end()) {
    std::ranges::sort(members_,
                      [](Node* a, Node* b) { return a->IsBefore(*b); });
    for (const Node* node : members_) {
      ForEachOperand(*node, [&](Value& value) {
        if (inner_uses_[&value]++ == 0 &&
            !is_member_.contains(value.producer()))
          operands_.push_back(&value);
      });
    }
  }

  // The other nodes, between the first member and the last, that need a member.
  absl::StatusOr<std::vector<Node*>> Followers() const {
    std::vector<Node*> followers;
    HashSet<const Node*> follows;
    for (Node* node = members_.front(); node != members_.back()->next();
         node = node->next()) {
      bool needs_member = false;
      const Node* follower = nullptr;
      ForEachOperand(*node, [&](const Value& value) {
        needs_member |= is_member_.contains(value.producer());
        if (follows.contains(value.producer())) follower = value.producer();
      });
      if (is_member_.contains(node)) {
        if (!follower) continue;
        return Invalid(Describe(*follower),
                       " would both need the call and be needed by it");
      }
      if (!needs_member && !follower) continue;
      follows.insert(node);
      followers.push_back(node);
    }
    return followers;
  }

  Node& MoveInto(Function& function, const std::vector<Node*>& followers) {
    Graph& body = function.body();
    Cloner cloner;
    NodeSpec spec{function.op()};
    std::vector<Value*> moved;
    for (Value* operand : operands_) {
      if (BelongsInside(*operand)) {
        cloner.Map(*operand,
                   body.AddConstant(*operand->initializer(), operand->name()));
        moved.push_back(operand);
      } else {
        cloner.Map(*operand, body.AddInput(operand->name(), operand->type()));
        spec.inputs.push_back(operand);
      }
    }
    for (const Node* node : members_) cloner.Clone(*node, Builder(body));
    const std::vector<Value*> results = Results();
    spec.num_outputs = results.size();
    Node& call = Builder::After(*members_.back()).Create(std::move(spec));
    for (size_t i = 0; i < results.size(); ++i) {
      body.AddOutput(*cloner.CopyOf(results[i]))
          .set_declared_type(results[i]->type());
      HandOver(*results[i], *call.output(i));
    }
    Node* const next = call.next();
    for (Node* follower : followers)
      next ? follower->MoveBefore(*next) : follower->MoveToEnd(call.graph());
    for (Node* node : std::views::reverse(members_)) node->Erase();
    for (Value* constant : moved) {
      if (constant->is_dead()) constant->graph().EraseConstant(*constant);
    }
    return call;
  }

 private:
  // It looks at no more uses than the members have.
  bool IsUsedOutside(const Value& value) const {
    const auto found = inner_uses_.find(&value);
    const ptrdiff_t inner = found == inner_uses_.end() ? 0 : found->second;
    const auto uses = value.uses();
    return std::ranges::next(uses.begin(), inner) != uses.end();
  }

  bool BelongsInside(const Value& operand) const {
    return operand.kind() == Value::Kind::kConstant && operand.initializer() &&
           !operand.is_pinned() &&
           (operand.initializer()->num_elements() <= kMostCopiedElements ||
            !IsUsedOutside(operand));
  }

  // A function needs one, even if none is used.
  std::vector<Value*> Results() const {
    std::vector<Value*> results;
    Value* last = nullptr;
    for (const Node* node : members_) {
      for (Value* output : node->outputs()) {
        if (output) last = output;
        if (output && IsUsedOutside(*output)) results.push_back(output);
      }
    }
    if (results.empty() && last) results.push_back(last);
    return results;
  }

  static void HandOver(Value& old, Value& fresh) {
    fresh.set_name(old.name());
    fresh.set_notes(old.notes());
    fresh.set_type(old.type());
    fresh.set_declared_type(old.declared_type());
    old.ReplaceAllUsesWith(fresh);
  }

  const HashSet<Node*> is_member_;
  std::vector<Node*> members_;  // In their order.
  HashMap<const Value*, ptrdiff_t> inner_uses_;
  std::vector<Value*> operands_;  // From outside, each once.
};

absl::Status CheckMembers(std::span<Node* const> nodes) {
  if (nodes.empty()) return Invalid("there are no nodes");
  const Graph& graph = nodes.front()->graph();
  if (graph.function()) return Invalid("they are in a function already");
  for (const Node* node : nodes) {
    if (&node->graph() != &graph) return Invalid("they are of two graphs");
    for (const Value* output : node->outputs()) {
      if (output && output->is_pinned())
        return Invalid("the model's annotations name ", Describe(*output));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Node*> Outline(std::span<Node* const> nodes, Op op) try {
  const auto within = [&](const absl::Status& status) {
    return Within(status, "cannot outline nodes as ", op.ToString());
  };
  GRAPHIR_RETURN_IF_ERROR(within(CheckMembers(nodes)));
  Module& module = nodes.front()->graph().module();
  if (op.domain().empty() || module.FindFunction(op))
    return within(Invalid("it needs a new name, in a domain of its own"));
  Outliner outliner(nodes);
  const absl::StatusOr<std::vector<Node*>> followers = outliner.Followers();
  GRAPHIR_RETURN_IF_ERROR(within(followers.status()));
  if (!module.opsets().Find(op.domain())) module.opsets().Set(op.domain(), 1);
  const auto* version = module.attributes().Get<int64_t>("ir_version");
  if (version && *version < kFirstIrWithFunctions)
    module.attributes().Set("ir_version", kFirstIrWithFunctions);
  Function& function = module.AddFunction(op);
  function.opsets() = module.opsets();
  return &outliner.MoveInto(function, *followers);
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
