// An elementwise operator broadcasts by itself, so an Expand before it is
// needless, or can wait until there is less to compute.

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ops/axes.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/builtins.h"
#include "passes/common/values.h"

namespace graphir::simplify {
namespace {

const Op kBroadcastTo = builtins::Named("BROADCAST_TO");
const Op kMod("Mod");

// An Expand of `source`, or a ConstantOfShape of `fill`.
struct Expansion {
  const Node* node;
  Value* shape;
  Value* source;
  std::optional<Tensor> fill;

  std::span<const Dim> source_dims() const {
    return source ? source->type().dims() : std::span<const Dim>();
  }
};

std::optional<Expansion> ExpansionOf(const Value* value, const Graph& graph) {
  const Node* node = value ? ProducerIn(graph, *value) : nullptr;
  if (!node || !node->input(0)) return std::nullopt;
  const bool expands =
      Applies(*node, ops::kExpand) ||
      (node->op() == kBroadcastTo && builtins::IsAllPlain(*node));
  if (expands && node->input(1) && node->input(0)->type().rank())
    return Expansion{node, node->input(1), node->input(0), std::nullopt};
  const std::optional<Tensor> fill =
      Applies(*node, ops::kConstantOfShape) ? ViewFill(*value) : std::nullopt;
  if (!fill) return std::nullopt;
  return Expansion{node, node->input(0), nullptr, fill};
}

// Whether the result has its shape without the expansion of input `index`.
bool KeepsShapeWithout(const Node& node, size_t index,
                       const Expansion& expansion) {
  const Type& result = node.output(0)->type();
  std::vector<Dim> dims;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (!node.input(i)) continue;
    if (!node.input(i)->type().rank()) return false;
    const std::span<const Dim> mine =
        i == index ? expansion.source_dims() : node.input(i)->type().dims();
    dims = BroadcastDims(dims, mine);
  }
  return HaveSameShape(Type::Tensor(result.element_type(), dims), result);
}

// Whether all runtimes have an Expand kernel for `type`.
bool HasExpandKernel(ElementType type) {
  using enum ElementType;
  return type == kF32 || type == kF16 || type == kF64 || type == kI32 ||
         type == kI64 || type == kBool;
}

// Whether computing first and expanding after is certain to be less work.
bool CanWait(const Node& node, size_t index, const Expansion& expansion) {
  const Value& result = *node.output(0);
  if (!node.input(index)->has_one_use() || result.elements() ||
      !HasExpandKernel(result.type().element_type()))
    return false;
  // An empty result may be all that keeps an integer from being divided by 0.
  if (index == 1 && (node.op() == ops::kDiv || node.op() == kMod) &&
      IsInteger(result.type().element_type()))
    return false;
  if (node.op() == ops::kAnd) {
    const auto data =
        expansion.source ? ViewConstant(*expansion.source) : expansion.fill;
    // What is left of the And is an identity.
    if (data && data->element_type() == ElementType::kBool &&
        data->num_elements() == 1 && data->IntAt(0) != 0)
      return true;
  }
  return std::ranges::all_of(node.inputs(), [&](const Value* input) {
    return !input || input == node.input(index) || IsSingleConstant(*input);
  });
}

// Others do not broadcast in every runtime, or only up to this rank.
bool IsBroadcastingBuiltin(const Node& node) {
  constexpr size_t kMostRank = 4;
  const std::optional<ArithmeticView> view = ViewArithmetic(node);
  return view && view->op != ops::kPow && node.inputs().size() == 2 &&
         node.output(0)->type().dims().size() <= kMostRank;
}

}  // namespace

bool BroadcastsSlowly(std::span<const Dim> operand,
                      std::span<const Dim> result) {
  constexpr int64_t kShortestRun = 16;
  Dim run = 1;
  bool run_repeats = false;
  for (size_t back = 1; back <= result.size(); ++back) {
    const Dim size = result[result.size() - back];
    if (size == 1) continue;
    const bool repeats =
        back > operand.size() || operand[operand.size() - back] == 1;
    if (run != 1 && repeats != run_repeats)
      return run.is_static() && run.size() < kShortestRun;
    run_repeats = repeats;
    run = run * size;
  }
  return false;
}

Pass::Result DelayExpand(Node& node, PassContext& context) {
  // A long Max or Min would be rewritten once for each input.
  constexpr size_t kMostInputs = 3;
  // PRelu's slope must not become the larger operand.
  if (!IsElementwise(node) || node.inputs().size() > kMostInputs ||
      node.op().name() == "PRelu")
    return false;
  const bool is_builtin = builtins::IsBuiltin(node);
  if (is_builtin && !IsBroadcastingBuiltin(node)) return false;
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const auto expansion = ExpansionOf(node.input(i), node.graph());
    if (!expansion) continue;
    const bool is_needless = KeepsShapeWithout(node, i, *expansion) &&
                             !BroadcastsSlowly(expansion->source_dims(),
                                               node.output(0)->type().dims());
    if (!is_needless && (is_builtin || !CanWait(node, i, *expansion))) continue;
    Rewrite rewrite(context, node, "expand");
    rewrite.Cover(*expansion->node);
    std::vector<Value*> inputs(node.inputs().begin(), node.inputs().end());
    inputs[i] = expansion->fill ? rewrite.Constant(*expansion->fill)
                                : expansion->source;
    Value* result = rewrite.Emit(StandardOp(node), std::move(inputs),
                                 StandardAttributes(node));
    if (!is_needless)
      result = rewrite.Emit(ops::kExpand, {result, expansion->shape});
    return rewrite.ReplaceSite(result);
  }
  return false;
}

}  // namespace graphir::simplify
