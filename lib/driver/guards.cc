#include "lib/driver/guards.h"

#include "lib/support/errors.h"

namespace graphir::driver {
namespace {

constexpr size_t kMostOperands = 1 << 16;

absl::Status NotBeside(std::string_view what) {
  return Invalid(what, " is not computed in the graph that is being rewritten");
}

}  // namespace

absl::Status CheckOperandCount(size_t count, std::string_view what) {
  if (count <= kMostOperands) return absl::OkStatus();
  return Invalid("a new node can have at most ", kMostOperands, " ", what);
}

absl::Status CheckInReach(const Value& value, const Graph& graph,
                          const Node* before) {
  const Graph* scope = &graph;
  while (scope != &value.graph() && scope->parent()) {
    before = scope->parent();
    scope = &before->graph();
  }
  const Node* producer = value.producer();
  if (scope == &value.graph() &&
      (!producer || !before || producer->IsBefore(*before))) {
    return absl::OkStatus();
  }
  return Invalid(Describe(value),
                 " is not defined before this use, in this graph or one that "
                 "encloses it");
}

absl::Status CheckBeside(const Node& node, const Node& site) {
  if (&node.graph() == &site.graph()) return absl::OkStatus();
  return NotBeside(Describe(node));
}

absl::Status CheckBeside(const Value& value, const Node& site) {
  if (value.producer() && &value.graph() == &site.graph())
    return absl::OkStatus();
  return NotBeside(Describe(value));
}

}  // namespace graphir::driver
