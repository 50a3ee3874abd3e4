#include <optional>
#include <utility>

#include "graphir/pass/rewrite.h"
#include "graphir/passes/fuse_activations.h"
#include "passes/common/builtins.h"

namespace graphir {
namespace {

Pass::Result FuseActivation(Node& node, PassContext& context) {
  if (!builtins::IsBuiltin(node) ||
      !builtins::IsFusedActivation(node.op().name()) || !IsElementwise(node) ||
      !builtins::IsAllPlain(node))
    return false;
  const std::optional<builtins::Layer> layer =
      builtins::LayerBefore(*node.input(0));
  if (!layer) return false;
  NodeSpec spec = SpecOf(*layer->node);
  spec.attributes.Set(builtins::kActivation, node.op().name());
  return Rewrite(context, node, "activation").ReplaceSite([&](Emitter& emit) {
    return layer->Emit(emit, std::move(spec));
  });
}

}  // namespace

Pass FuseActivations() {
  return Pass::OnEachNode("fuse-activations", FuseActivation).KeepingTypes();
}

}  // namespace graphir
