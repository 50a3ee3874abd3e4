#include "graphir/passes/fuse_rotary.h"

#include <optional>
#include <string>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pattern/rule.h"
#include "graphir/support/status.h"
#include "passes/cleanup/simplify/duplicates.h"
#include "passes/fuse/rotary/emitter.h"

namespace graphir {
namespace rotary {
namespace {

using namespace pattern;  // NOLINT(google-build-using-namespace)

// The node of `op` that computes `value`, but for a few reshapes and Casts.
const Node* FindProducer(const Value* value, Op op) {
  constexpr int kMostSteps = 4;
  for (int step = 0; value && value->producer() && step < kMostSteps; ++step) {
    const Node& node = *value->producer();
    if (node.op() == op) return &node;
    value = IsReshape(node) || ViewCast(node) ? node.input(0) : nullptr;
  }
  return nullptr;
}

// A negation counts as a product with -1.
bool IsProduct(const Value* value) {
  return FindProducer(value, ops::kNeg) || FindProducer(value, ops::kMul);
}

bool IsCut(const Value* value) {
  return FindProducer(value, ops::kSlice) || FindProducer(value, ops::kSplit) ||
         FindProducer(value, ops::kGather);
}

bool IsSumOfProducts(const Value* value) {
  const Node* sum = FindProducer(value, ops::kSub);
  if (!sum) sum = FindProducer(value, ops::kAdd);
  return sum && IsProduct(sum->input(0)) && IsProduct(sum->input(1));
}

bool IsRotation(const Value* value) {
  const Node* concat = FindProducer(value, ops::kConcat);
  return IsSumOfProducts(concat ? concat->input(0) : value);
}

// Accepts a Concat whose input `index` satisfies `is_part`. Without this guard,
// every Concat and Reshape of a model would count as a near miss.
Guard Joins(size_t index, bool (*is_part)(const Value*)) {
  const auto accepts = [=](const Value& value) {
    const Node* concat = FindProducer(&value, ops::kConcat);
    return concat && is_part(concat->input(index));
  };
  return IsFloat() && Guard{"a Concat of a rotation's parts", accepts};
}

Pattern Concat(const std::vector<Pattern>& parts) {
  return Call(ops::kConcat, parts).WithAnyOtherAttributes();
}

// Interleaving gives each part a last axis of size 1, and merges that axis away
// after the Concat.
Pattern Regrouped(const Pattern& part, const std::string& name) {
  const Pattern operands = Variadic(name);
  return OneOf(
      {Call(ops::kUnsqueeze, {part, operands}).WithAnyOtherAttributes(),
       Optional(
           Call(ops::kReshape, {part, operands}).WithAnyOtherAttributes())});
}

Pattern Join(const Pattern& first, const Pattern& second) {
  const Pattern joined =
      Concat({Regrouped(first, "first axes"), Regrouped(second, "second axes"),
              Variadic("tail")});
  return Regrouped(joined.As("joined"), "shape");
}

// The rotated channels, with or without those that stay as they are.
Pattern InHead(const Pattern& rotated) {
  return OneOf({Concat({rotated, Input("rest")})
                    .Where(Joins(0, IsRotation) && Joins(1, IsCut)),
                rotated});
}

Rule RotaryRule(const std::string& name, const Pattern& formula,
                bool has_wide_tables, Tables& tables) {
  const auto read = [has_wide_tables](const MatchResult& match) {
    return ReadSite(match, has_wide_tables);
  };
  const auto fuse = [read, &tables](const MatchResult& match, Emitter& emit) {
    const std::optional<Site> site = read(match);
    if (!site) Refuse(kMalformed);
    return EmitSite(*site, ElementOf(match.value("cos")), tables, emit);
  };
  return Rule(name)
      .Match(InHead(formula))
      .Where("the halves, or the even and odd channels, of one tensor",
             [read](const MatchResult& m) { return read(m).has_value(); })
      .EmitWith(fuse)
      .ThroughCasts()
      .Subject("rotary");
}

std::vector<Rule> RotaryRules(Tables& tables) {
  const Pattern x = Input("x", IsFloat());
  const Pattern x1 = Input("x1", IsFloat());
  const Pattern x2 = Input("x2");
  const Pattern cos = Input("cos");
  const Pattern sin = Input("sin");
  const Pattern turned = Join(-x2, x1).Where(Joins(0, IsProduct)).As("turned");
  const Pattern paired = Join(x1 * cos - x2 * sin, x2 * cos + x1 * sin)
                             .Where(Joins(0, IsSumOfProducts));
  return {
      RotaryRule("rotary.turned", (x * cos + turned * sin).Where(IsFloat()),
                 /*has_wide_tables=*/true, tables),
      RotaryRule("rotary.paired", paired, /*has_wide_tables=*/false, tables)};
}

// Each site has prepared the tables for itself, with nodes from `first_new` on.
absl::Status ShareTables(uint32_t first_new, PassContext& context) {
  std::vector<std::vector<uint32_t>> graphs;
  ForEachGraph(context.module(), [&](const Graph& graph) {
    std::vector<uint32_t>& ids = graphs.emplace_back();
    for (const Node& node : graph.nodes()) {
      if (node.id() >= first_new) ids.push_back(node.id());
    }
  });
  for (const std::vector<uint32_t>& ids : graphs) {
    simplify::Duplicates duplicates(context);
    for (const uint32_t id : ids) {
      Node* node = context.module().FindNode(id);
      if (node && !duplicates.MergeNode(*node))
        GRAPHIR_RETURN_IF_ERROR(duplicates.ReuseShape(*node).status());
    }
  }
  return absl::OkStatus();
}

Pass::Result FuseAll(PassContext& context) {
  const uint32_t first_new = context.module().node_id_limit();
  Tables tables;
  GRAPHIR_ASSIGN_OR_RETURN(const bool changed,
                           ApplyRules(RotaryRules(tables)).Run(context));
  if (!changed) return false;
  // Sizes that only share a symbol stay apart, for the kernel to compare.
  InferTypes(context.module(), {.trust_symbols = false});
  GRAPHIR_RETURN_IF_ERROR(ShareTables(first_new, context));
  InferTypes(context.module());
  return true;
}

}  // namespace
}  // namespace rotary

Pass FuseRotary() {
  return Pass("fuse-rotary", rotary::FuseAll).KeepingTypes();
}

}  // namespace graphir
