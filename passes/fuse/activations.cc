#include <optional>
#include <string>
#include <utility>

#include "graphir/pass/rewrite.h"
#include "graphir/passes/fuse_activations.h"
#include "passes/common/builtins.h"

namespace graphir {
namespace {

// Whether `earlier` has applied an activation that leaves `name` nothing to do.
bool HasDone(const Node& earlier, const std::string& name) {
  const auto* done =
      earlier.attributes().Get<std::string>(builtins::kActivation);
  return done && builtins::CanActivate(earlier) &&
         (*done == name || (*done == "RELU6" && name == "RELU"));
}

Pass::Result FuseActivation(Node& node, PassContext& context) {
  if (!builtins::IsBuiltin(node) ||
      !builtins::IsFusedActivation(node.op().name()) || !IsElementwise(node) ||
      !builtins::IsAllPlain(node))
    return false;
  if (const Node* earlier = node.input(0)->producer();
      earlier && HasDone(*earlier, node.op().name())) {
    Rewrite rewrite(context, node, "activation");
    rewrite.Cover(*earlier);
    return rewrite.ReplaceSite(node.input(0));
  }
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
