#include "passes/cleanup/simplify/fold_budget.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"

namespace graphir::simplify {
namespace {

// The most users of a weight that is cut up, as packed query, key and value
// weights are.
constexpr size_t kMostSharers = 16;
// The most inputs and outputs of such a user. It keeps the work from being
// quadratic.
constexpr size_t kWidestSharer = 64;

// A sweep may grow the model by kSpareBytes + kLargestFolds * max_growth. It
// may compute that much, plus kPassesOverWeights times the size of the weights.
constexpr double kSpareBytes = 64 << 20;
constexpr double kPassesOverWeights = 16;
constexpr double kLargestFolds = 64;

double OutputBytes(const Node& node) {
  // Each element gives at most one index for each axis.
  if (node.op().name() == "NonZero" && node.input(0)) {
    const Type& type = node.input(0)->type();
    return BytesOf(type.WithElementType(ElementType::kI64)) *
           static_cast<double>(type.dims().size());
  }
  double bytes = 0;
  for (const Value* output : node.outputs()) {
    if (output) bytes += BytesOf(output->type());
  }
  return bytes;
}

bool HasConstantInputs(const Node& node) {
  return !node.inputs().empty() && node.regions().empty() &&
         std::ranges::all_of(node.inputs(), [](const Value* input) {
           return !input || ViewConstant(*input);
         });
}

// The bytes that `input` frees once all its users are folded, less the results
// of its users other than `node`.
double BytesFreed(const Value& input, const Node& node) {
  double bytes = BytesOf(input.type());
  size_t count = 0;
  for (const Use& use : input.uses()) {
    const Node* user = use.user();
    if (!user || ++count > kMostSharers) return 0;
    if (user == &node) continue;
    if (user->inputs().size() + user->outputs().size() > kWidestSharer ||
        !HasConstantInputs(*user))
      return 0;
    bytes -= OutputBytes(*user);
  }
  return std::isfinite(bytes) ? std::max(bytes, 0.0) : 0;
}

double WeightBytes(const Module& module) {
  double bytes = 0;
  ForEachGraph(module, [&](const Graph& graph) {
    for (const Value* value : ValuesOf(graph)) {
      const Node* node = value->producer();
      if (node && node->op() != ops::kConstant) continue;
      if (const std::optional<Tensor> data = ViewConstant(*value))
        bytes += static_cast<double>(data->bytes().size());
    }
  });
  return bytes;
}

}  // namespace

double BytesOf(const Type& type) {
  const int bits = BitWidth(type.element_type());
  if (!type.rank() || bits == 0 ||
      !std::ranges::all_of(type.dims(), &Dim::is_static))
    return HUGE_VAL;
  double bytes = bits / 8.0;
  for (const Dim dim : type.dims()) bytes *= static_cast<double>(dim.size());
  return bytes;
}

bool FoldBudget::Spend(const Node& node) {
  const double computed = OutputBytes(node);
  if (!std::isfinite(computed) || WouldBloat(node)) return false;
  double grown = computed;
  for (const Value* input : node.inputs()) {
    if (input && input->has_one_use()) grown -= BytesOf(input->type());
  }
  grown = std::max(std::min(grown, max_growth_), 0.0);
  if (!CanAfford(computed_ + computed, grown_ + grown)) {
    context_.NoteRefusal("constant",
                         "is not folded, as folding has already computed far "
                         "more than the model holds",
                         node);
    return false;
  }
  computed_ += computed;
  grown_ += grown;
  return true;
}

bool FoldBudget::WouldBloat(const Node& node) const {
  double growth = OutputBytes(node) - max_growth_;
  if (growth <= 0) return false;
  std::vector<const Value*> inputs(node.inputs().begin(), node.inputs().end());
  std::ranges::sort(inputs, {}, [](const Value* v) { return v ? v->id() : 0; });
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  for (const Value* input : inputs) {
    if (input) growth -= BytesFreed(*input, node);
  }
  return growth > 0;
}

bool FoldBudget::CanAfford(double computed, double grown) {
  const double spare = kSpareBytes + kLargestFolds * std::max(max_growth_, 0.0);
  if (grown > spare) return false;
  if (computed <= spare) return true;
  if (!weight_bytes_) weight_bytes_ = WeightBytes(context_.module());
  return computed <= spare + kPassesOverWeights * *weight_bytes_;
}

}  // namespace graphir::simplify
