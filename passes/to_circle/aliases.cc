#include "passes/to_circle/aliases.h"

#include <algorithm>
#include <string_view>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/rewrite.h"
#include "passes/to_circle/site.h"

namespace graphir::to_circle {
namespace {

constexpr std::string_view kInPlace[] = {"ADD", "DIV", "MUL", "SOFTMAX", "SUB"};

bool WorksInPlace(const Node* node) {
  return node && std::ranges::count(kInPlace, node->op().name()) > 0;
}

// Whether `value` has other readers, and may lie in an earlier one's memory.
bool IsSharedAlias(const Value& value) {
  const Node* source = value.producer();
  return !value.has_one_use() && source &&
         (WorksInPlace(source) || IsReshape(*source));
}

// No RESHAPE follows another, as they have been merged.
Pass::Result CopyIfOverwritten(Node& node, PassContext& context) {
  if (!IsReshape(node) || !IsSharedAlias(*node.input(0))) return false;
  Value* alias = node.output(0);
  if (!alias->has_one_use() || !WorksInPlace((*alias->uses().begin()).user()))
    return false;
  Rewrite rewrite(context, node, "copy");
  Value* copy = rewrite.Emit(Op("Max"), {node.input(0), node.input(0)});
  Value* sizes = rewrite.Constant(Tensor::Int64s(SizesOf(alias)));
  rewrite.Replace(alias, rewrite.Emit(ops::kReshape, {copy, sizes}));
  return rewrite.Commit();
}

}  // namespace

Pass CopySharedAliases() {
  return Pass::OnEachNode("copy-aliases", CopyIfOverwritten).KeepingTypes();
}

}  // namespace graphir::to_circle
