// Inlines local functions.

#include "graphir/ir/inlining.h"

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/opset.h"
#include "graphir/passes/legalize.h"
#include "graphir/support/status.h"
#include "lib/support/hash_tables.h"
#include "passes/common/calls.h"
#include "passes/legalize/sweep.h"

namespace graphir::legalize {
namespace {

absl::Status CheckRoomToInline(const Module& module) {
  const std::optional<InlinedSize> inlined = SizeOnceInlined(module);
  if (!inlined) return absl::InvalidArgumentError("a function calls itself");
  std::string why = WhyNoRoomFor(inlined->copies, module);
  if (const int64_t limit = module.limits().nesting;
      inlined->region_depth > limit)
    why = absl::StrCat("nests regions too deep (limit nesting=", limit, ")");
  if (why.empty()) return absl::OkStatus();
  return absl::ResourceExhaustedError("inlining the functions " + why);
}

// A body means the same in its caller only if their opsets agree.
absl::Status AlignOpsets(Module& module) {
  int64_t opset = module.opsets().Find("").value_or(0);
  for (const auto& function : module.functions())
    opset = std::max(opset, function->opsets().Find("").value_or(0));
  return opset > 0 ? RaiseOpset(module, opset) : absl::OkStatus();
}

}  // namespace

Pass::Result InlineCalls(PassContext& context,
                         std::optional<std::string_view> kept) {
  Module& module = context.module();
  const auto stays = [&](Op op) {
    return (op.domain() == kept && op.name().starts_with(kPartPrefix)) ||
           !context.target().legal.FormsOf(op).empty();
  };
  // Circle's functions are the subgraphs of its control flow.
  if (circle::IsCircle(module) ||
      std::ranges::all_of(module.functions(), stays, &Function::op))
    return false;
  GRAPHIR_RETURN_IF_ERROR(CheckRoomToInline(module));
  GRAPHIR_RETURN_IF_ERROR(AlignOpsets(module));
  std::vector<Node*> pending;
  ForEachNode(module.main(), [&](Node& node) { pending.push_back(&node); });
  bool changed = false;
  while (!pending.empty()) {
    Node& node = *pending.back();
    pending.pop_back();
    const Function* callee = module.FindFunction(node.op());
    if (!callee || stays(node.op()) || !CanInline(node, *callee)) continue;
    const std::vector<Node*> copies = Inline(node, *callee);
    pending.insert(pending.end(), copies.begin(), copies.end());
    context.Count("call");
    changed = true;
  }
  const std::vector<const Function*> called = CalledFunctions(module);
  // Training graphs, which graphir only carries, may call any.
  if (called.size() == module.functions().size() ||
      module.notes().FindFormatField("onnx.training_info"))
    return changed;
  const HashSet<const Function*> is_called(called.begin(), called.end());
  module.EraseFunctionsIf(
      [&](const Function& function) { return !is_called.contains(&function); });
  return true;
}

}  // namespace graphir::legalize

graphir::Pass graphir::InlineFunctions() {
  return {"inline-functions",
          [](PassContext& context) { return legalize::InlineCalls(context); }};
}
