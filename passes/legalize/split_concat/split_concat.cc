#include "graphir/passes/split_concat.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "graphir/ops/circle.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/pattern/rule.h"
#include "graphir/targets/onnxruntime.h"
#include "passes/legalize/split_concat/narrow_tree.h"

namespace graphir {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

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

Guard IsSingle() {
  return {"one number for the whole tensor", [](const Value& value) {
            return value.type().rank() &&
                   std::ranges::count(value.type().dims(), 1) ==
                       std::ssize(value.type().dims());
          }};
}

// `x` itself, or a Q or DQ of it with one scale.
Pattern MaybeQdq(const char* name, const Pattern& x) {
  return Optional(
      Call(Operators{"qdq", {Op(name), Op(ort::kDomain, name)}},
           {x, Input("scale", IsSingle()), Input("zero", IsSingle())}));
}

bool IsWholeGroup(const MatchResult& match) {
  return !match.Has("qdq") || IsInQdqGroup(*match.node("wide"));
}

// In a Q/DQ group, each node of the tree needs a group of its own. So a value
// between two of them goes through a Q/DQ pair with the scale of `like`, which
// changes no number. `like` is null outside such a group.
Value* Requantized(Emitter& emit, Value* value, const Node* like) {
  if (!like) return value;
  for (const char* name : {"QuantizeLinear", "DequantizeLinear"}) {
    value = emit.Call(Op(like->op().domain(), name),
                      {value, like->input(1), like->input(2)});
  }
  return value;
}

[[noreturn]] void RefuseUnviewed(const Node& wide) {
  Refuse(circle::IsCircle(wide.graph().module())
             ? "needs a fixed axis, no fused activation, and parts that are "
               "quantised as the whole is"
             : "needs a fixed axis, and parts that fit the operator");
}

Value* NarrowConcat(size_t limit, const MatchResult& match, Emitter& emit) {
  const std::optional<ConcatView> view = ViewConcat(*match.node("wide"));
  if (!view) RefuseUnviewed(*match.node("wide"));
  const ConcatView& concat = *view;
  const Node* quantize = match.node("qdq");
  Values items(concat.inputs.begin(), concat.inputs.end());
  for (const std::vector<size_t>& group :
       PlanNarrowTree(WeightsOf(concat), limit)) {
    Values inputs;
    for (const size_t item : group) {
      const bool is_part = item < concat.inputs.size();
      inputs.push_back(is_part ? items[item]
                               : Requantized(emit, items[item], quantize));
    }
    items.push_back(emit.Concat(inputs, concat.axis));
  }
  if (!quantize) return items.back();
  return emit.Call(quantize->op(),
                   {items.back(), quantize->input(1), quantize->input(2)},
                   quantize->attributes());
}

// The sizes of runs of a Split's parts: constants if the parts' sizes are
// known, otherwise computed when the model runs.
class RunSizes {
 public:
  RunSizes(Emitter& emit, const SplitView& split, int64_t count) : emit_(emit) {
    if (split.sizes) {
      known_ends_.resize(count + 1);
      std::partial_sum(split.sizes->begin(), split.sizes->end(),
                       known_ends_.begin() + 1);
      return;
    }
    Require(!circle::IsCircle(split.input->graph().module()),
            "needs parts of known sizes");
    emit.RequireOpset(13);
    Value* sizes =
        split.sizes_input ? split.sizes_input : EqualSizes(split, count);
    ends_ = emit.Call(ops::kCumSum, {sizes, emit.Scalar(0)});
    starts_ = emit.Call(ops::kSub, {ends_, sizes});
  }

  // Run i is the parts from firsts[i] to lasts[i], both included.
  Value* Of(const Ints& firsts, const Ints& lasts) {
    if (ends_) {
      Value* ends = emit_.Call(ops::kGather, {ends_, emit_.List(lasts)});
      Value* starts = emit_.Call(ops::kGather, {starts_, emit_.List(firsts)});
      return emit_.Call(ops::kSub, {ends, starts});
    }
    Ints sizes;
    for (size_t i = 0; i < firsts.size(); ++i) {
      sizes.push_back(known_ends_[lasts[i] + 1] - known_ends_[firsts[i]]);
    }
    return emit_.List(sizes);
  }

 private:
  // Each part has the axis' size over `count`, rounded up, and the last has
  // what is left: part * [1, ..., 1, 1 - count] + whole * [0, ..., 0, 1].
  Value* EqualSizes(const SplitView& split, int64_t count) {
    Value* shape = emit_.Call(ops::kShape, {split.input});
    Value* whole = emit_.Call(ops::kGather, {shape, emit_.List({split.axis})});
    Value* padded = emit_.Call(ops::kAdd, {whole, emit_.List({count - 1})});
    Value* part = emit_.Call(ops::kDiv, {padded, emit_.List({count})});
    Ints of_part(count, 1);
    Ints of_whole(count, 0);
    of_part.back() = 1 - count;
    of_whole.back() = 1;
    Value* parts = emit_.Call(ops::kMul, {part, emit_.List(of_part)});
    Value* rest = emit_.Call(ops::kMul, {whole, emit_.List(of_whole)});
    return emit_.Call(ops::kAdd, {parts, rest});
  }

  Emitter& emit_;
  Ints known_ends_;
  Value* starts_ = nullptr;
  Value* ends_ = nullptr;
};

Values NarrowSplit(size_t limit, const MatchResult& match, Emitter& emit) {
  const Node& node = *match.node("wide");
  const std::optional<SplitView> view = ViewSplit(node);
  if (!view) RefuseUnviewed(node);
  const SplitView& split = *view;
  const int64_t count = std::ssize(node.outputs());
  std::vector<double> weights(count, 1);
  if (split.sizes) std::ranges::copy(*split.sizes, weights.begin());
  const NarrowTree tree = PlanNarrowTree(weights, limit);
  // The first and the last part within each item.
  Ints firsts = Iota(count);
  Ints lasts = firsts;
  for (const std::vector<size_t>& group : tree) {
    firsts.push_back(firsts[group.front()]);
    lasts.push_back(lasts[group.back()]);
  }

  RunSizes sizes(emit, split, count);
  Values items(count + tree.size());
  items.back() = split.input;
  const Node* dequantize = match.node("qdq");
  for (size_t index = tree.size(); index-- > 0;) {
    const Ints group(tree[index].begin(), tree[index].end());
    Value* lengths = sizes.Of(Permuted(firsts, group), Permuted(lasts, group));
    const Values parts = emit.Emit({.op = ops::kSplit,
                                    .inputs = {items[count + index], lengths},
                                    .attributes = {{"axis", split.axis}},
                                    .num_outputs = group.size()});
    for (size_t i = 0; i < group.size(); ++i) {
      items[group[i]] =
          group[i] < count ? parts[i] : Requantized(emit, parts[i], dequantize);
    }
  }
  items.resize(count);
  return items;
}

Rule WideConcat(int64_t limit) {
  const Pattern parts = Variadic("parts");
  const Pattern whole =
      Call(Operators{"wide", {ops::kConcat, circle::kConcatenation}}, {parts});
  return Rule("concat")
      .Match(MaybeQdq("QuantizeLinear", whole))
      .Where(fn::count(parts) > limit)
      .Where("a Concat in a Q/DQ group", IsWholeGroup)
      .EmitWith(std::bind_front(NarrowConcat, limit))
      .Subject("wide Concat");
}

Rule WideSplit(int64_t limit) {
  const Operators split = {"wide",
                           {ops::kSplit, circle::kSplit, circle::kSplitV}};
  const Pattern parts =
      Call(split, {MaybeQdq("DequantizeLinear", Input("x")), Variadic("sizes")})
          .AllResults("parts");
  return Rule("split")
      .Match(parts)
      .Where(fn::count(parts) > limit)
      .Where("a Split in a Q/DQ group", IsWholeGroup)
      .EmitAllWith(std::bind_front(NarrowSplit, limit))
      .Subject("wide Split");
}

}  // namespace

absl::Status SplitConcatOptions::Validate() const {
  if (limit >= 2) return absl::OkStatus();
  return absl::InvalidArgumentError("limit must be at least 2, not " +
                                    std::to_string(limit));
}

Pass SplitConcat(const SplitConcatOptions& options) {
  if (const absl::Status status = options.Validate(); !status.ok())
    return Pass("split-concat", [status](PassContext&) -> Pass::Result {
      return absl::Status(status);
    });
  return ApplyRules({WideConcat(options.limit), WideSplit(options.limit)},
                    "split-concat");
}

}  // namespace graphir
