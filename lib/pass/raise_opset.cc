#include "lib/pass/raise_opset.h"

#include <optional>

#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/ops/upgrades.h"
#include "lib/pass/onnx_runtimes.h"
#include "lib/pass/runtime_limits.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

// Returns whether there are any.
bool NoteLostKernels(PassContext& context) {
  bool found = false;
  ForEachNode(context.module(), [&](const Node& node) {
    const std::optional<int64_t> last = LastOpsetInRuntime(node.op());
    if (!last || node.graph().opset() > *last ||
        context.target().opset <= *last || !Applies(node, node.op()))
      return;
    context.NoteRefusal(node.op().name(),
                        absl::StrCat("needs opset ", *last,
                                     " at most to load in ONNX Runtime: pass "
                                     "--opset ",
                                     *last),
                        node);
    found = true;
  });
  return found;
}

Pass::Result Raise(PassContext& context) {
  Module& module = context.module();
  const Target& target = context.target();
  if (circle::IsCircle(module))
    return Invalid("--opset is for ONNX; Circle and TFLite models have none");
  if (NoteLostKernels(context) && target.domains.Find(kRuntimeDomain)) {
    return Invalid("target ", target.name, " cannot run the model at opset ",
                   target.opset);
  }
  const std::optional<int64_t> before = module.opsets().Find("");
  GRAPHIR_RETURN_IF_ERROR(RaiseTypedModule(module, target.opset));
  return module.opsets().Find("") != before;
}

}  // namespace

Pass RaiseToTarget() { return Pass("raise-opset", Raise).KeepingTypes(); }

}  // namespace graphir
