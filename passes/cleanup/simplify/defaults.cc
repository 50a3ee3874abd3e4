// Old exporters list each weight as an input with a default. A caller may
// override those, so nothing folds, and the user should learn why.

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "graphir/edit/edits.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/advice.h"
#include "passes/cleanup/simplify/steps.h"

namespace graphir::simplify {
namespace {

// Tells whether some operands would all be constant, but for defaults.
class Operands {
 public:
  void Add(std::span<Value* const> operands) {
    for (const Value* operand : operands) {
      if (!operand || has_variable_) continue;
      if (CanFreezeDefault(*operand)) {
        has_default_ = true;
      } else if (!ViewConstant(*operand)) {
        has_variable_ = true;
      }
    }
  }

  bool lack_only_freezing() const { return has_default_ && !has_variable_; }

 private:
  bool has_default_ = false;
  bool has_variable_ = false;
};

bool WouldFoldIfFrozen(const Node& node) {
  if (!FindOpInfo(node) || IsQuantize(node) || IsDequantize(node)) return false;
  Operands operands;
  operands.Add(node.inputs());
  return operands.lack_only_freezing();
}

bool WouldJoinLayerIfFrozen(const Node& node) {
  const Node* layer = Applies(node, ops::kBatchNormalization)
                          ? SoleProducer(node.input(0), node)
                          : nullptr;
  const auto applies = [&](Op op) { return Applies(*layer, op); };
  if (!layer || !layer->input(1) ||
      std::ranges::none_of(
          std::array{ops::kConv, ops::kConvTranspose, ops::kGemm}, applies))
    return false;
  Operands operands;
  operands.Add(node.inputs().subspan(1));
  operands.Add(layer->inputs().subspan(1));
  return operands.lack_only_freezing();
}

}  // namespace

void NoteBlockingDefaults(const Node& node, PassContext& context) {
  if (!WouldFoldIfFrozen(node) && !WouldJoinLayerIfFrozen(node)) return;
  context.NoteRefusal("fold",
                      "needs constant weights, which the model lists as "
                      "inputs: " +
                          std::string(advice::kFreezeDefaults),
                      node);
}

}  // namespace graphir::simplify
