// Inlines local functions, and the definitions of standard operators.

#include "graphir/ir/inlining.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/opset.h"
#include "graphir/support/status.h"
#include "passes/convert/calls.h"
#include "passes/convert/to_circle/convertible.h"
#include "passes/convert/to_circle/steps.h"

namespace graphir::to_circle {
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

Pass::Result InlineAll(PassContext& context) {
  Module& module = context.module();
  if (module.functions().empty()) return false;
  GRAPHIR_RETURN_IF_ERROR(CheckRoomToInline(module));
  std::vector<Node*> pending;
  ForEachNode(module.main(), [&](Node& node) { pending.push_back(&node); });
  bool any_stays = false;
  while (!pending.empty()) {
    Node& node = *pending.back();
    pending.pop_back();
    const Function* callee = module.FindFunction(node.op());
    if (!callee) continue;
    if (!CanInline(node, *callee)) {
      any_stays = true;
      continue;
    }

    const std::vector<Node*> copies = Inline(node, *callee);
    pending.insert(pending.end(), copies.begin(), copies.end());
    context.Count("call");
  }
  if (!any_stays) module.EraseFunctionsIf([](const Function&) { return true; });
  return true;
}

}  // namespace

Pass InlineFunctions() { return {"inline-functions", InlineAll}; }

bool InlineDefinition(Node& node, PassContext& context) {
  const std::string name = node.op().name();
  if (!HasConvertibleOperands(node) || !Validate(node).ok() ||
      !InlineDefinition(node))
    return false;
  context.Count(name);
  return true;
}

}  // namespace graphir::to_circle
