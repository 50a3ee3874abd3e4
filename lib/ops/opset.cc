#include "graphir/ops/opset.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "graphir/ir/inlining.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "lib/ops/declared_types.h"
#include "lib/ops/ir_version.h"
#include "lib/ops/upgrades.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

// Earlier opsets broadcast differently, and ONNX Runtime does not run them.
constexpr int64_t kOldestOpset = 7;

class OpsetRaiser {
 public:
  OpsetRaiser(Module& module, int64_t opset) : module_(module), opset_(opset) {
    for (const Upgrade& upgrade : Upgrades()) {
      for (const std::string_view name : absl::StrSplit(upgrade.ops, ' ')) {
        upgrades_[Op(name)].push_back(&upgrade);
      }
    }
    ForEachNode(module, [&](const Node& node) {
      if (module.FindFunction(node.op())) calls_[node.op()].push_back(&node);
    });
  }

  absl::Status Run() {
    ForEachNode(module_, [&](Node& node) { RaiseNode(node); });
    GRAPHIR_RETURN_IF_ERROR(obstacle_);
    for (const auto& function : module_.functions()) {
      if (function->opsets().Find("").value_or(opset_) < opset_) {
        function->opsets().Set("", opset_);
      }
    }
    return absl::OkStatus();
  }

 private:
  void RaiseNode(Node& node) {
    if (!node.op().domain().empty()) return;
    const int64_t from = node.graph().opset().value_or(opset_);
    if (from < std::min(kOldestOpset, opset_)) {
      return NoteObstacle(
          from, Invalid("opset ", from, " is too old; the oldest that can be ",
                        "raised is ", kOldestOpset));
    }
    const auto it = upgrades_.find(node.op());
    if (it == upgrades_.end() || module_.FindFunction(node.op())) return;
    const UpgradeContext context{node, opset_, [&](std::string_view name) {
                                   return IsAlwaysGiven(node, name);
                                 }};
    for (const Upgrade* upgrade : it->second) {
      if (upgrade->opset <= from || upgrade->opset > opset_) continue;
      const absl::Status status = node.input(0) || node.op() == ops::kScan
                                      ? upgrade->apply(context)
                                      : Invalid("it has no input");
      if (status.ok()) continue;
      return NoteObstacle(
          upgrade->opset,
          Invalid(Describe(node), " cannot pass opset ", upgrade->opset, ": ",
                  status.message(), HighestOpsetAdvice(upgrade->opset - 1)));
    }
  }

  // Keeps the obstacle at the lowest opset: the model can go only that far.
  void NoteObstacle(int64_t opset, absl::Status status) {
    if (!obstacle_.ok() && obstacle_opset_ <= opset) return;
    obstacle_ = std::move(status);
    obstacle_opset_ = opset;
  }

  bool IsAlwaysGiven(const Node& node, std::string_view parameter) {
    const Function* function = node.graph().function();
    if (!function) return false;
    const auto is_given = [&](const Node* call) {
      const Attribute* given = call->attributes().Find(parameter);
      return given && given->kind() != AttributeKind::kParameter;
    };
    const auto [it, added] =
        always_given_.try_emplace({function, std::string(parameter)});
    if (added) {
      it->second = function->defaults().Find(parameter) ||
                   std::ranges::all_of(calls_[function->op()], is_given);
    }
    return it->second;
  }

  Module& module_;
  const int64_t opset_;
  absl::Status obstacle_;
  int64_t obstacle_opset_ = 0;
  HashMap<Op, std::vector<const Upgrade*>> upgrades_;
  HashMap<Op, std::vector<const Node*>> calls_;
  HashMap<std::pair<const Function*, std::string>, bool> always_given_;
};

}  // namespace

std::string HighestOpsetAdvice(int64_t opset) {
  return absl::StrCat("; the highest opset that works is ", opset);
}

absl::Status RaiseTypedModule(Module& module, int64_t opset) {
  const auto lags = [&](const auto& function) {
    return function->opsets().Find("").value_or(opset) < opset;
  };
  const int64_t current = module.opsets().Find("").value_or(0);
  if (current >= opset && std::ranges::none_of(module.functions(), lags)) {
    return absl::OkStatus();
  }
  // ONNX wants functions to agree with their model.
  opset = std::max(opset, current);
  absl::Status status;
  if (opset > kNewestOpset) {
    status = Invalid("the newest that graphir knows is ", kNewestOpset);
  } else if (module.notes().FindFormatField("onnx.training_info")) {
    status = Invalid("the model's training graphs would be left behind");
  } else {
    status = OpsetRaiser(module, opset).Run();
  }
  GRAPHIR_RETURN_IF_ERROR(Within(status, "cannot raise the opset to ", opset));
  module.opsets().Set("", opset);
  const auto* version = module.attributes().Get<int64_t>("ir_version");
  if (version && *version < IrVersionFor(opset)) {
    module.attributes().Set("ir_version", IrVersionFor(opset));
  }
  InferTypes(module);
  // The file may hold sizes that an older opset's inference got wrong.
  CorrectDeclaredTypes(module);
  for (GraphOutput& output : module.main().outputs())
    CorrectDeclaredType(output);
  return absl::OkStatus();
}

absl::Status RaiseOpset(Module& module, int64_t opset) try {
  InferTypes(module);
  return RaiseTypedModule(module, opset);
} catch (...) {
  return CaughtException();
}

bool InlineDefinition(Node& node) {
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  std::optional<Module> module = schemas ? schemas->Define(node) : std::nullopt;
  if (!module) return false;
  const Function& definition = *module->functions().front();
  if (!CanInline(node, definition) ||
      !RaiseOpset(*module, node.graph().opset().value_or(0)).ok())
    return false;
  Inline(node, definition);
  return true;
}

}  // namespace graphir
