// Operators that only move elements, where fewer of them will do.

#include <algorithm>
#include <optional>
#include <string>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "passes/cleanup/simplify/rules.h"
#include "passes/common/sequences.h"

namespace graphir::simplify {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

Pattern Reshaped(const Pattern& x, const std::string& name) {
  return Call(Operators{.traits = {Trait::kReshapes}},
              {x, Variadic(name + "'s sizes")})
      .As(name);
}

bool PutsAxesBack(const MatchResult& match) {
  const Type& type = match.value("x")->type();
  if (!type.rank()) return false;
  std::vector<Dim> dims(type.dims().begin(), type.dims().end());
  for (const int64_t axis : *match.attribute("axes")->get_if<Ints>())
    dims.end()[axis] = 1;
  return HaveSameShape(match.value("y")->type(),
                       Type::Tensor(type.element_type(), std::move(dims)));
}

Rule KeepReducedAxes() {
  const Pattern x = Input("x");
  const Captured axes = {"axes"};
  const Operators reduction = {"reduction"};
  return Rule("chain.reduce")
      .Match(Reshaped(
          Reduce(reduction, x, axes).With("keepdims", 0).Where(HasOneUse()),
          "y"))
      .Where("a reshape that puts the reduced axes back", PutsAxesBack)
      .Replace(Reduce(reduction, x, axes).With("axes", fn::axis(axes, x)))
      .Subject("reduction");
}

// ONNX defines its operators for blocks by these three steps.
Rule Blocks(const char* name, const Ints& order, const Pattern& replacement) {
  const Pattern x =
      Input("x", IsOneOf({ElementType::kF32, ElementType::kF16}) && HasRank(4));
  const Pattern parts = Reshaped(x, "parts").Where(HasOneUse());
  return Rule(name)
      .Match(Reshaped(
          Call(ops::kTranspose, {parts}).With("perm", order).Where(HasOneUse()),
          "y"))
      .Replace(replacement);
}

std::vector<Rule> BlockRules() {
  const Pattern x = Input("x");
  const Computed n = fn::dim(x, 0), c = fn::dim(x, 1), h = fn::dim(x, 2),
                 w = fn::dim(x, 3);
  const Computed parts = fn::shape(Input("parts"));
  const Computed result = fn::shape(Input("y"));
  const Computed block = fn::gather(parts, 3);
  const Computed rows = fn::gather(parts, 2);
  const Computed columns = fn::gather(parts, 4);
  const Pattern spread = Call(Op("DepthToSpace"), {x}).With("blocksize", rows);
  const Computed depth = c / (rows * rows);
  const Computed is_spread = result == fn::list(n, depth, h * rows, w * rows);
  return {
      Blocks("space-to-depth", {0, 3, 5, 1, 2, 4},
             Call(Op("SpaceToDepth"), {x}).With("blocksize", block))
          .Where(parts == fn::list(n, c, rows, block, columns, block) &&
                 rows * block == h)
          .Where(result == fn::list(n, c * block * block, rows, columns)),
      Blocks("depth-to-space", {0, 3, 4, 1, 5, 2}, spread)
          .Where(parts == fn::list(n, rows, rows, depth, h, w))
          .Where(is_spread),
      Blocks("depth-to-space", {0, 1, 4, 2, 5, 3}, spread.With("mode", "CRD"))
          .Where(parts == fn::list(n, depth, rows, rows, h, w))
          .Where(is_spread)};
}

// Whether the indices name each place on the first axes of "x", in order.
bool CoversAll(const MatchResult& match) {
  const std::span<const Dim> whole = match.value("x")->type().dims();
  const Value& indices = *match.value("indices");
  const std::span<const Dim> grid = indices.type().dims();
  const size_t depth = grid.size() - 1;
  if (grid.size() < 2 || depth > whole.size() ||
      grid.back() != std::ssize(grid) - 1 ||
      !std::ranges::all_of(grid, &Dim::is_known) ||
      !std::ranges::equal(grid.first(depth), whole.first(depth)))
    return false;
  const std::optional<Tensor> data = ViewConstant(indices);
  if (!data) return depth == 1;
  for (int64_t i = 0; i < data->num_elements(); ++i) {
    int64_t place = i / grid.back().size();
    const size_t axis = i % depth;
    for (size_t inner = depth - 1; inner > axis; --inner)
      place /= grid[inner].size();
    if (data->IntAt(i) != place % grid[axis].size()) return false;
  }
  return true;
}

// As `x[:] = y` is exported.
Rule ScatterEverywhere() {
  const Pattern rows =
      Reshaped(Call(ops::kRange, {0, Input("count"), 1}), "rows");
  const Pattern indices =
      OneOf({Input("grid", IsConstant() && IsOneOf({ElementType::kI64})), rows})
          .As("indices");
  const Pattern updates = Input("updates");
  return Rule("scatter")
      .Match(Call(Op("ScatterND"), {Input("x"), indices, updates}))
      .Where("indices of every place, in order", CoversAll)
      .Replace(updates)
      .Subject("ScatterND");
}

Rule ReadKnownSequence() {
  const Pattern sequence =
      Input("sequence", {"a sequence whose items are known", HasFewKnownItems});
  return Rule("sequence")
      .Match(
          OneOf({Call(Operators{.ops = {kConcatFromSequence, kSequenceLength}},
                      {sequence}),
                 Call(kSequenceAt, {sequence, Scalar("position")})}))
      .Where("a sequence of the same graph",
             [](const MatchResult& match) {
               return &match.value("sequence")->graph() ==
                      &match.roots()[0]->graph();
             })
      .EmitWith([](const MatchResult&, Emitter& emit) {
        return WriteSequenceReader(emit.rewrite().site(), emit);
      });
}

}  // namespace

std::vector<Rule> LayoutRules(RuleSet set) {
  if (set != RuleSet::kStandard) return {KeepReducedAxes()};
  std::vector<Rule> rules = BlockRules();
  rules.insert(rules.end(),
               {KeepReducedAxes(), ScatterEverywhere(), ReadKnownSequence()});
  return rules;
}

}  // namespace graphir::simplify
