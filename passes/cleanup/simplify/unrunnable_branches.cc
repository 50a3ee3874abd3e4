// A branch that fails for the model's shapes is harmless while it is not taken.
// But runtimes infer shapes when they load a model, and refuse it if folding
// has made that failure plain to see.

#include <algorithm>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/registry.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/simplify/hazards.h"

namespace graphir::simplify {
namespace {

// With less than that, schemas also refuse nodes that are valid.
bool HasRankedInputs(const Node& node) {
  return std::ranges::all_of(node.inputs(), [](const Value* input) {
    return !input || (input->type().rank() &&
                      input->type().element_type() != ElementType::kUnknown);
  });
}

}  // namespace

HashSet<uint32_t> NodesToSpare(PassContext& context) {
  const OpSchemas* schemas = OpRegistry::Of(context.module()).schemas();
  std::vector<const Node*> pending;
  ForEachGraph(context.module(), [&](const Graph& graph) {
    if (!schemas || !graph.parent()) return;
    for (const Node& node : graph.nodes()) {
      if (!FindOpInfo(node) || !HasRankedInputs(node) ||
          schemas->Validate(node).ok())
        continue;
      context.NoteRefusal("simplify",
                          "cannot run on the model's shapes, so what leads to "
                          "it stays; a runtime may refuse the model",
                          node);
      pending.push_back(&node);
    }
  });
  HashSet<uint32_t> spared;
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (!spared.insert(node.id()).second) continue;
    ForEachOperand(node, [&](const Value& operand) {
      if (operand.producer()) pending.push_back(operand.producer());
    });
  }
  return spared;
}

}  // namespace graphir::simplify
