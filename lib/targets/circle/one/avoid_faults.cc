// Applies the mends of faults.cc to a whole model.

#include <algorithm>
#include <utility>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/pass/rewrite.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/targets/circle/one/faults.h"
#include "lib/targets/circle/one/one.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle {
namespace {

using lowering::Fault;

// A mend may write a node that needs another, but no chain is longer than this.
constexpr int kMostMendsInARow = 6;

// onert's faults come first, so a node that has none of those has no fault
// there.
const Fault* FaultIn(Runtimes runtimes, const Node& node) {
  const Fault* fault = lowering::FindFault(node);
  return fault && (fault->is_in_onert || runtimes != Runtimes::kOnert)
             ? fault
             : nullptr;
}

Pass::Result Mend(Node& node, const Fault& fault, PassContext& context) {
  Rewrite rewrite(context, node, node.op().name());
  // The evaluator has no quantised arithmetic.
  if (!std::ranges::all_of(node.inputs(), [](const Value* input) {
        return !input || IsPlain(*input);
      }))
    rewrite.AllowUnchecked();
  rewrite.Write([&](Emitter& emit) {
    lowering::Writer writer(emit.builder(), node);
    const Values results = fault.mend(writer);
    for (const Node& fresh : emit.builder().graph().nodes()) {
      // Another mend may yet make it legal.
      if (lowering::FindFault(fresh)) continue;
      const absl::Status status = CheckLegal(fresh, context.target());
      Require(status.ok(), status.message());
    }
    for (Value* output : node.outputs()) {
      if (output) rewrite.Replace(output, At(results, output->index()));
    }
  });
  return rewrite.Commit();
}

// onert-micro has no SQUEEZE, and refuses a model with one. So an operand of
// `node` gets an axis and loses it again, which costs onert two copies.
void ShutOutOnertMicro(Node& node) {
  const auto found = std::ranges::find_if(
      node.inputs(), [](const Value* input) { return input != nullptr; });
  if (found == node.inputs().end()) return;
  const auto index = static_cast<size_t>(found - node.inputs().begin());
  Value* operand = *found;
  const Builder builder(node);
  const lowering::Writer writer(builder, node);
  node.SetInput(index,
                writer.Call("SQUEEZE", {writer.Unsqueeze(operand, 0)},
                            operand->type(), {{"squeeze_dims", Ints{0}}}));
}

// For the faults that no rewrite has mended.
Pass::Result HandleRemaining(Runtimes runtimes, PassContext& context) {
  std::vector<std::pair<Node*, const Fault*>> remaining;
  bool is_shut_out = false;
  ForEachNode(context.module(), [&](Node& node) {
    is_shut_out |= node.op() == kSqueeze;
    if (const Fault* fault = FaultIn(runtimes, node))
      remaining.emplace_back(&node, fault);
  });
  bool changed = false;
  for (const auto& [node, fault] : remaining) {
    const auto failure = [&](std::string_view runtime) {
      return Invalid("cannot write Circle: ", runtime, " computes a ",
                     node->op().name(), " ", fault->form, " wrongly (at ",
                     Describe(*node), "); --passes none keeps it as it is");
    };
    if (fault->is_in_onert) return failure("onert");
    if (runtimes == Runtimes::kMicro) return failure("onert-micro");
    context.NoteRefusal(
        node->op().name(),
        absl::StrCat(fault->form,
                     " would be wrong in onert-micro, so a SQUEEZE keeps that "
                     "from loading the model"),
        *node);
    if (std::exchange(is_shut_out, true)) continue;
    if (!Attempt([&, at = node] { ShutOutOnertMicro(*at); }).ok())
      return failure("onert-micro");
    changed = true;
  }
  return changed;
}

}  // namespace

Pass::Result AvoidFaults(Runtimes runtimes, PassContext& context) {
  HashSet<uint32_t> tried;
  const Pass round =
      Pass::OnEachNode("", [&](Node& node, PassContext&) -> Pass::Result {
        const bool respelt = lowering::RespellAxes(node);
        const Fault* fault = FaultIn(runtimes, node);
        if (!fault || !fault->mend || !tried.insert(node.id()).second)
          return respelt;
        GRAPHIR_ASSIGN_OR_RETURN(const bool mended,
                                 Mend(node, *fault, context));
        return respelt || mended;
      });
  bool changed = false;
  for (int i = 0; i < kMostMendsInARow; ++i) {
    GRAPHIR_ASSIGN_OR_RETURN(const bool goes_on, round.Run(context));
    if (!goes_on) break;
    changed = true;
  }
  GRAPHIR_ASSIGN_OR_RETURN(const bool shut_out,
                           HandleRemaining(runtimes, context));
  return changed || shut_out;
}

}  // namespace graphir::circle
