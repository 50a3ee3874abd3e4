#include "graphir/passes/split_concat.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ops/circle.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/pass/rewrite.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "passes/legalize/split_concat/narrow_tree.h"

namespace graphir {
namespace {

// Sizes along the axis. One that is unknown counts as the mean of the others.
std::vector<double> WeightsOf(const ConcatView& concat) {
  std::vector<double> weights;
  double total = 0;
  double known = 0;
  for (const Value* input : concat.inputs) {
    const std::optional<size_t> axis =
        NormalizeAxis(concat.axis, input->type());
    const Dim dim = axis ? input->type().dims()[*axis] : Dim();
    weights.push_back(dim.is_static() ? static_cast<double>(dim.size()) : -1);
    total += dim.is_static() ? weights.back() : 0;
    known += dim.is_static() ? 1 : 0;
  }
  for (double& weight : weights) {
    if (weight < 0) weight = total > 0 ? total / known : 1;
  }
  return weights;
}

// In a Q/DQ group, each node of the tree needs a group of its own. Quantising
// the values between them as the whole is quantised changes no number.
//
// Returns `node` if it is a Q or DQ of such a group, with one scale for all.
const Node* AsQuantization(const Node* node, const Node& wide) {
  const auto is_single = [](const Value* value) {
    return value && value->type().rank() &&
           std::ranges::all_of(value->type().dims(),
                               [](Dim size) { return size == 1; });
  };
  return node && (IsQuantize(*node) || IsDequantize(*node)) &&
                 &node->graph() == &wide.graph() && node->output(0) &&
                 is_single(node->input(1)) && is_single(node->input(2)) &&
                 IsInQdqGroup(wide)
             ? node
             : nullptr;
}

Value* Requantized(Value* value, const Node* like, Rewrite& rewrite) {
  if (!like) return value;
  for (const char* name : {"QuantizeLinear", "DequantizeLinear"}) {
    value = rewrite.Emit(Op(like->op().domain(), name),
                         {value, like->input(1), like->input(2)});
  }
  return value;
}

void NarrowConcat(Rewrite& rewrite, const ConcatView& concat, size_t limit) {
  Value* whole = rewrite.site().output(0);
  const Node* quantize = AsQuantization(
      whole && whole->has_one_use() ? whole->uses().begin()->user() : nullptr,
      rewrite.site());
  std::vector<Value*> items(concat.inputs.begin(), concat.inputs.end());
  for (const std::vector<size_t>& group :
       PlanNarrowTree(WeightsOf(concat), limit)) {
    std::vector<Value*> inputs;
    inputs.reserve(group.size());
    for (const size_t item : group) {
      const bool is_part = item < concat.inputs.size();
      inputs.push_back(is_part ? items[item]
                               : Requantized(items[item], quantize, rewrite));
    }
    items.push_back(
        rewrite.Emit(ops::kConcat, std::move(inputs), {{"axis", concat.axis}}));
  }
  if (!quantize) return rewrite.Replace(whole, items.back());
  rewrite.Cover(rewrite.site());
  rewrite.Replace(
      quantize->output(0),
      rewrite.Emit(quantize->op(),
                   {items.back(), quantize->input(1), quantize->input(2)},
                   quantize->attributes()));
}

// The sizes of runs of a Split's parts: constants if the parts' sizes are
// known, otherwise computed when the model runs.
class RunSizes {
 public:
  RunSizes(Rewrite& rewrite, const SplitView& split, int64_t count)
      : rewrite_(rewrite) {
    if (split.sizes) {
      known_ends_.resize(count + 1);
      std::partial_sum(split.sizes->begin(), split.sizes->end(),
                       known_ends_.begin() + 1);
      return;
    }
    if (circle::IsCircle(rewrite.site().graph().module()))
      rewrite.Refuse("needs parts of known sizes");
    if (rewrite.site().graph().opset() < 13)
      rewrite.Refuse(advice::NeedsOpset(13));
    Value* sizes =
        split.sizes_input ? split.sizes_input : EqualSizes(split, count);
    Value* axis = rewrite.Constant(Tensor::Scalar(ElementType::kI64, 0));
    ends_ = rewrite.Emit(ops::kCumSum, {sizes, axis});
    starts_ = rewrite.Emit(ops::kSub, {ends_, sizes});
  }

  // Run i is the parts from firsts[i] to lasts[i], both included.
  Value* Of(const Ints& firsts, const Ints& lasts) {
    if (ends_) {
      Value* ends = rewrite_.Emit(ops::kGather, {ends_, Constant(lasts)});
      Value* starts = rewrite_.Emit(ops::kGather, {starts_, Constant(firsts)});
      return rewrite_.Emit(ops::kSub, {ends, starts});
    }
    Ints sizes;
    for (size_t i = 0; i < firsts.size(); ++i) {
      sizes.push_back(known_ends_[lasts[i] + 1] - known_ends_[firsts[i]]);
    }
    return Constant(sizes);
  }

 private:
  Value* Constant(const Ints& ints) {
    return rewrite_.Constant(Tensor::Int64s(ints));
  }

  // part * [1, ..., 1, 1 - count] + whole * [0, ..., 0, 1], with part rounded
  // up.
  Value* EqualSizes(const SplitView& split, int64_t count) {
    Value* shape = rewrite_.Emit(ops::kShape, {split.input});
    Value* whole = rewrite_.Emit(ops::kGather, {shape, Constant({split.axis})});
    Value* padded = rewrite_.Emit(ops::kAdd, {whole, Constant({count - 1})});
    Value* part = rewrite_.Emit(ops::kDiv, {padded, Constant({count})});
    Ints of_part(count, 1);
    Ints of_whole(count, 0);
    of_part.back() = 1 - count;
    of_whole.back() = 1;
    Value* parts = rewrite_.Emit(ops::kMul, {part, Constant(of_part)});
    Value* rest = rewrite_.Emit(ops::kMul, {whole, Constant(of_whole)});
    return rewrite_.Emit(ops::kAdd, {parts, rest});
  }

  Rewrite& rewrite_;
  Ints known_ends_;
  Value* starts_ = nullptr;
  Value* ends_ = nullptr;
};

void NarrowSplit(Rewrite& rewrite, const SplitView& split, size_t limit) {
  const Node& node = rewrite.site();
  const size_t count = node.outputs().size();
  std::vector<double> weights(count, 1);
  if (split.sizes) std::ranges::copy(*split.sizes, weights.begin());
  const NarrowTree tree = PlanNarrowTree(weights, limit);
  // The first and the last part within each item.
  Ints firsts(count);
  std::iota(firsts.begin(), firsts.end(), 0);
  Ints lasts = firsts;
  for (const std::vector<size_t>& group : tree) {
    firsts.push_back(firsts[group.front()]);
    lasts.push_back(lasts[group.back()]);
  }

  RunSizes sizes(rewrite, split, static_cast<int64_t>(count));
  std::vector<Value*> items(count + tree.size());
  items.back() = split.input;
  const Node* dequantize = AsQuantization(split.input->producer(), node);
  if (dequantize) rewrite.Cover(*dequantize);
  for (size_t index = tree.size(); index-- > 0;) {
    const std::vector<size_t>& group = tree[index];
    Ints group_firsts;
    Ints group_lasts;
    for (const size_t item : group) {
      group_firsts.push_back(firsts[item]);
      group_lasts.push_back(lasts[item]);
    }
    const std::vector<Value*> parts = rewrite.Emit(
        {.op = ops::kSplit,
         .inputs = {items[count + index], sizes.Of(group_firsts, group_lasts)},
         .attributes = {{"axis", split.axis}},
         .num_outputs = group.size()});
    for (size_t i = 0; i < group.size(); ++i) {
      items[group[i]] = group[i] < count
                            ? parts[i]
                            : Requantized(parts[i], dequantize, rewrite);
    }
  }
  for (size_t i = 0; i < count; ++i) rewrite.Replace(node.output(i), items[i]);
}

Pass::Result Narrow(Node& node, PassContext& context, size_t limit) {
  const bool is_concat =
      node.inputs().size() > limit &&
      (Applies(node, ops::kConcat) || Applies(node, circle::kConcatenation));
  const bool is_split =
      node.outputs().size() > limit &&
      (Applies(node, ops::kSplit) || Applies(node, circle::kSplit) ||
       Applies(node, circle::kSplitV));
  if (!is_concat && !is_split) return false;
  Rewrite rewrite(context, node, is_concat ? "concat" : "split",
                  "wide " + node.op().name());
  if (const std::optional<ConcatView> concat = ViewConcat(node)) {
    NarrowConcat(rewrite, *concat, limit);
  } else if (const std::optional<SplitView> split = ViewSplit(node)) {
    NarrowSplit(rewrite, *split, limit);
  } else if (circle::IsCircle(context.module())) {
    rewrite.Refuse(
        "needs a fixed axis, no fused activation, and parts that are quantised "
        "as the whole is");
  } else {
    rewrite.Refuse("needs a fixed axis, and parts that fit the operator");
  }
  return rewrite.Commit();
}

}  // namespace

absl::Status SplitConcatOptions::Validate() const {
  if (limit >= 2) return absl::OkStatus();
  return absl::InvalidArgumentError("limit must be at least 2, not " +
                                    std::to_string(limit));
}

Pass SplitConcat(const SplitConcatOptions& options) {
  const auto run = [options](Node& node, PassContext& context) -> Pass::Result {
    GRAPHIR_RETURN_IF_ERROR(options.Validate());
    return Narrow(node, context, options.limit);
  };
  return Pass::OnEachNode("split-concat", run).KeepingTypes();
}

}  // namespace graphir
