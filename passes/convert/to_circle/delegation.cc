// Spells operators in the forms that XNNPACK, LiteRT's default delegate, runs.
// Any other builtin cuts its graph in two. It lacks SPLIT_V, GATHER and
// BROADCAST_TO, and wide SPLITs and CONCATENATIONs.
//
// So a Split into unequal parts or over 4, and a Gather of one constant index,
// become slices. A Concat of over 5 parts becomes several. An Expand goes where
// its user broadcasts, and another of floats, up to 4,096 times, becomes a
// product with ones.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "passes/common/builtins.h"
#include "passes/common/values.h"
#include "passes/convert/to_circle/convertible.h"
#include "passes/convert/to_circle/steps.h"

namespace graphir::to_circle {
namespace {

constexpr size_t kMostJoinedParts = 5;

Values SplitBySlices(Decomposer& s) {
  const std::optional<SplitView> split = ViewSplit(s.node());
  if (!split || !split->sizes || !DimOf(split->input, split->axis).is_static())
    return {};
  const Ints& sizes = *split->sizes;
  if (builtins::IsBetterAsSplit(sizes)) return {};
  Values parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.push_back(s.Slice(split->input, split->axis, start, start + size));
    start += size;
  }
  return parts;
}

Values JoinInGroups(Decomposer& s) {
  Values parts = s.inputs();
  if (parts.size() <= kMostJoinedParts) return {};
  while (parts.size() > 1) {
    Values joined;
    for (size_t i = 0; i < parts.size(); i += kMostJoinedParts) {
      const auto group = std::span(parts).subspan(
          i, std::min(kMostJoinedParts, parts.size() - i));
      joined.push_back(s.Concat({group.begin(), group.end()}, s.Int("axis")));
    }
    parts = std::move(joined);
  }
  return parts;
}

Values GatherBySlice(Decomposer& s) {
  const std::optional<PartView> part = ViewPart(*s.node().output(0));
  if (!part || !part->drops_axis) return {};
  const auto axis = static_cast<int64_t>(part->axis);
  return {s.Squeeze(s.Slice(part->input, axis, part->start, part->start + 1),
                    {axis})};
}

Values ExpandByProduct(Decomposer& s) {
  constexpr int64_t kMostOnes = 4096;
  constexpr size_t kMostAxes = 5;
  Value* x = s.input(0);
  const Ints sizes = OpenSizesOf(x);
  Ints repeats = OpenSizesOf(s.node().output(0));
  if (ViewConstant(*x) || repeats.size() > kMostAxes ||
      sizes.size() > repeats.size())
    return {};
  for (int64_t axis = -RankOf(x); axis < 0; ++axis) {
    if (DimOf(x, axis) == DimOf(s.node().output(0), axis))
      repeats.end()[axis] = 1;
  }
  int64_t count = 1;
  for (const int64_t repeat : repeats) count *= repeat;
  if (count <= 1 || count > kMostOnes) return {};
  const std::vector<double> ones(count, 1);
  return {s.Call("Mul", {x, s.Constant(Tensor::FromDoubles(ElementOf(x),
                                                           repeats, ones))})};
}

const Node* ExpandBehind(const Value* value) {
  const Node* node = value ? value->producer() : nullptr;
  return node && node->op() == ops::kExpand && IsReady(*node) ? node : nullptr;
}

// For an elementwise operator, and for the leading axes of a MatMul.
Values WithoutExpands(Decomposer& s) {
  const Node& node = s.node();
  const size_t fixed = node.op() == ops::kMatMul ? 2 : 0;
  const auto keeps_shape = [&](const Values& inputs) {
    std::vector<Dim> dims;
    for (const Value* input : inputs) {
      if (DimsOf(input).size() < fixed) return false;
      dims = BroadcastDims(dims,
                           DimsOf(input).first(DimsOf(input).size() - fixed));
    }
    const std::span<const Dim> result = DimsOf(node.output(0));
    return std::ranges::equal(dims, result.first(result.size() - fixed));
  };
  Values inputs = s.inputs();
  for (Value*& input : inputs) {
    const Node* expand = ExpandBehind(input);
    if (!expand) continue;
    Value* whole = std::exchange(input, expand->input(0));
    if (keeps_shape(inputs) && std::ranges::equal(DimsOf(input).last(fixed),
                                                  DimsOf(whole).last(fixed))) {
      s.rewrite().Cover(*expand);
    } else {
      input = whole;
    }
  }
  if (inputs == s.inputs()) return {};
  return s.Emit({node.op(), std::move(inputs), node.attributes()});
}

// Whether it does the same to each matrix of its first operand.
bool TreatsMatricesAlike(const Node& node) {
  if (node.op() == ops::kMul || node.op() == ops::kDiv)
    return node.input(1) && ViewScalar(*node.input(1)) &&
           HaveSameShape(node.input(0)->type(), node.output(0)->type());
  const std::optional<TransposeView> view = ViewTranspose(node);
  return node.op() == ops::kTranspose && view &&
         view->permutation == Ints{0, 1, 3, 2};
}

// Grouped attention repeats each head of the keys for several heads of queries,
// by Reshape(Expand(k)). Those can count as one head with more queries instead.
Values WithoutRepeatedHeads(Decomposer& s) {
  constexpr size_t kMostSteps = 2;
  std::vector<const Node*> steps;
  const Node* reshape = s.input(1)->producer();
  while (reshape && steps.size() < kMostSteps && IsReady(*reshape) &&
         TreatsMatricesAlike(*reshape)) {
    steps.insert(steps.begin(), reshape);
    reshape = reshape->input(0)->producer();
  }
  const Node* expand = reshape && reshape->op() == ops::kReshape
                           ? ExpandBehind(reshape->input(0))
                           : nullptr;
  if (!expand || !IsReady(*reshape)) return {};
  const Ints few = OpenSizesOf(expand->input(0));
  const Ints many = OpenSizesOf(expand->output(0));
  const Ints rows = OpenSizesOf(s.input(0));
  if (few.size() != 5 || many.size() != 5 || rows.size() != 4) return {};
  const int64_t repeats = many[2];
  const int64_t heads = few[1] * repeats;
  if (many != Ints{few[0], few[1], repeats, few[3], few[4]} || few[2] != 1 ||
      std::min({few[1], repeats, few[3], few[4], rows[2], rows[3]}) <= 0 ||
      rows[1] != heads ||
      OpenSizesOf(reshape->output(0)) != Ints{few[0], heads, few[3], few[4]})
    return {};

  s.rewrite().Cover(*expand);
  s.rewrite().Cover(*reshape);
  Value* keys = s.Squeeze(expand->input(0), {2});
  for (const Node* step : steps) {
    s.rewrite().Cover(*step);
    NodeSpec spec = SpecOf(*step);
    spec.inputs.front() = keys;
    keys = s.Emit(std::move(spec)).front();
  }
  Value* queries =
      s.Reshape(s.input(0), Ints{rows[0], few[1], repeats * rows[2], rows[3]});
  return {s.Reshape(s.Call("MatMul", {queries, keys}),
                    OpenSizesOf(s.node().output(0)))};
}

Pass::Result ReadInPlace(Node& node, PassContext& context) {
  const bool multiplies = node.op() == ops::kMatMul;
  // The first three take a smaller operand only on one side, or as a scalar.
  // KeepInfinities expands the operands of Pow on purpose.
  const Op op = node.op();
  const bool broadcasts = op.domain().empty() && IsElementwise(node) &&
                          op != ops::kClip && op != ops::kCastLike &&
                          op.name() != "PRelu" && op != ops::kPow;
  if (!(multiplies || broadcasts) || !IsReady(node)) return false;
  if (multiplies && (RankOf(node.input(0)) < 2 || RankOf(node.input(1)) < 2))
    return false;
  return Respell(node, context, [&](Decomposer& s) {
    const Values results = WithoutExpands(s);
    return results.empty() && multiplies ? WithoutRepeatedHeads(s) : results;
  });
}

Pass::Result Delegate(PassContext& context) {
  GRAPHIR_ASSIGN_OR_RETURN(const bool dropped,
                           Pass::OnEachNode("", ReadInPlace).Run(context));
  // Without XNNPACK, a product would lose an infinity.
  const HashSet<uint32_t> before_tests = NodesBeforeTests(context.module());
  const auto visit = [&](Node& node, PassContext&) -> Pass::Result {
    const Op op = node.op();
    const auto write = op == ops::kSplit    ? SplitBySlices
                       : op == ops::kConcat ? JoinInGroups
                       : op == ops::kGather ? GatherBySlice
                       : op == ops::kExpand && !before_tests.contains(node.id())
                           ? ExpandByProduct
                           : nullptr;
    if (!write || !IsF32(node.input(0)) || !IsReady(node)) return false;
    return Respell(node, context, write);
  };
  GRAPHIR_ASSIGN_OR_RETURN(const bool respelt,
                           Pass::OnEachNode("", visit).Run(context));
  return dropped || respelt;
}

}  // namespace

Pass PreferDelegatedForms() { return {"prefer-delegated", Delegate}; }

}  // namespace graphir::to_circle
