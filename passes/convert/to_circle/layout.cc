// Brings convolutional networks to Circle's layout, with the channels last.

#include <algorithm>
#include <optional>
#include <utility>

#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "passes/convert/to_circle/convertible.h"
#include "passes/convert/to_circle/steps.h"

namespace graphir::to_circle {
namespace {

constexpr std::string_view kOnImages[] = {
    "AveragePool", "Conv",    "ConvTranspose", "DepthToSpace",
    "LRN",         "MaxPool", "Resize",        "SpaceToDepth"};

Pass::Result LowerIfOnImage(Node& node, PassContext& context,
                            int64_t& added_bytes) {
  if (!node.op().domain().empty() ||
      std::ranges::count(kOnImages, node.op().name()) == 0 || !IsReady(node))
    return false;
  return Lower(node, context, added_bytes);
}

void MakeTransposeStandard(Node& node) {
  if (node.op().domain() != circle::kDomain) return;
  const std::optional<TransposeView> view = ViewTranspose(node);
  if (!view) return;
  node.set_op(ops::kTranspose);
  node.SetInputs({view->input});
  node.attributes() = {{"perm", view->permutation}};
  node.set_notes({});
}

}  // namespace

Pass LowerToChannelsLast() {
  return {"channels-last", [](PassContext& context) -> Pass::Result {
            context.module().opsets().Set(circle::kDomain, 1);
            int64_t added_bytes = 0;
            const auto lower = [&](Node& node, PassContext&) {
              return LowerIfOnImage(node, context, added_bytes);
            };
            GRAPHIR_RETURN_IF_ERROR(
                Pass::OnEachNode("", lower).Run(context).status());
            ForEachNode(context.module(), MakeTransposeStandard);
            return true;
          }};
}

// A Rewrite adds no standard operator to a module that imports Circle's domain,
// so that import is hidden while the pass runs.
Pass InStandardOperators(const Pass& pass) {
  return {pass.name(),
          [inner = pass.ForTarget(OnnxTarget())](PassContext& context) {
            Opsets& opsets = context.module().opsets();
            const Opsets both = std::exchange(opsets, {});
            for (const auto& [domain, version] : both) {
              if (domain != circle::kDomain) opsets.Set(domain, version);
            }
            Pass::Result changed = inner.Run(context);
            opsets = both;
            return changed;
          }};
}

}  // namespace graphir::to_circle
