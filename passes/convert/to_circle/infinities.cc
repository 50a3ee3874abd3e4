// Keeps infinities on their way to an operator that tests for them.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/decomposer.h"
#include "lib/support/hash_tables.h"
#include "passes/convert/to_circle/convertible.h"
#include "passes/convert/to_circle/steps.h"

namespace graphir::to_circle {
namespace {

constexpr double kLargestFloat = std::numeric_limits<float>::max();

// The search back from a test stops at a layer with weights, and at a function
// that gives the same for infinity as for the largest float.
bool EndsSearch(const Node& node) {
  return HasTrait(node, Trait::kAppliesWeights) || node.op() == ops::kSigmoid ||
         node.op() == ops::kTanh || node.op().name() == "Atan";
}

bool HoldsExtreme(const Value* value) {
  const std::optional<Tensor> data =
      IsF32(value) ? ViewConstant(*value) : std::nullopt;
  for (int64_t i = 0; data && i < data->num_elements(); ++i) {
    if (std::abs(data->DoubleAt(i)) >= kLargestFloat) return true;
  }
  return false;
}

bool NoticesInfinity(const Node& node) {
  const std::string& name = node.op().name();
  return name == "IsInf" || name == "IsNaN" ||
         (HasTrait(node, Trait::kCompares) &&
          std::ranges::any_of(node.inputs(), HoldsExtreme));
}

Value* AsLargeAsResult(Decomposer& s, Value* x) {
  const Value* result = s.node().output(0);
  if (HaveSameShape(x->type(), result->type())) return x;
  if (result->type().is_static())
    return s.Call("Expand", {x, s.List(SizesOf(result))});
  for (Value* other : s.inputs())
    x = s.Call("Expand", {x, s.List(s.ShapeOf(other))});
  return x;
}

// Stacks the operands as the rows of a matrix, and reduces its columns.
Value* ReduceOperands(Decomposer& s, std::string_view reduction,
                      Values operands) {
  for (Value*& x : operands) x = s.Reshape(AsLargeAsResult(s, x), {1, -1});
  return s.Reshape(s.Reduce(reduction, s.Concat(operands, 0), {0}),
                   OpenSizesOf(s.node().output(0)));
}

// onert clamps a POW that broadcasts.
Value* UnboundedPower(Decomposer& s, Value* base, Value* exponent) {
  return s.Call("Pow",
                {AsLargeAsResult(s, base), AsLargeAsResult(s, exponent)});
}

// A product with the reciprocal rounds twice, so it is used only where DIV has
// clamped the quotient.
Value* UnboundedQuotient(Decomposer& s, Value* a, Value* b) {
  Value* plain = s.Call("Div", {a, b});
  Value* is_within = s.Call("Less", {s.Call("Abs", {plain}), kLargestFloat});
  Value* product =
      ReduceOperands(s, "ReduceProd", {a, UnboundedPower(s, b, s.Like(b, -1))});
  return s.Call("Where", {is_within, plain, product});
}

// Null for an operator that keeps infinities as it is.
Value* Unbounded(Decomposer& s) {
  const std::string& name = s.node().op().name();
  if (name == "Add" || name == "Sum")
    return ReduceOperands(s, "ReduceSum", s.inputs());
  if (name == "Mean") return ReduceOperands(s, "ReduceMean", s.inputs());
  if (name == "Mul") return ReduceOperands(s, "ReduceProd", s.inputs());
  if (name == "Div") return UnboundedQuotient(s, s.input(0), s.input(1));
  if (name == "Reciprocal") return UnboundedPower(s, s[0], s.Like(s[0], -1));
  if (name == "Sub") {
    return ReduceOperands(s, "ReduceSum",
                          {s.input(0), s.Call("Neg", {s.input(1)})});
  }
  if (name != "Pow") return nullptr;
  // A square would become a MUL.
  const std::optional<ScalarView> exponent = ViewScalar(*s[1]);
  if (!exponent || exponent->number != 2) return UnboundedPower(s, s[0], s[1]);
  return ReduceOperands(s, "ReduceProd", {s.input(0), s.input(0)});
}

Pass::Result KeepInfinitiesOf(Node& node, PassContext& context) {
  if (!IsF32(node.output(0)) || !node.regions().empty() || !IsReady(node))
    return false;
  return Respell(node, context, [](Decomposer& s) {
    Value* result = Unbounded(s);
    return result ? Values{result} : Values();
  });
}

}  // namespace

HashSet<uint32_t> NodesBeforeTests(const Module& module) {
  std::vector<const Node*> pending;
  ForEachNode(module, [&](const Node& node) {
    if (NoticesInfinity(node)) pending.push_back(&node);
  });
  HashSet<uint32_t> found;
  const auto follow = [&](const Value* value) {
    if (!IsF32(value) || value->kind() == Value::Kind::kConstant) return;
    const Node* source =
        value->producer() ? value->producer() : value->graph().parent();
    if (source && !EndsSearch(*source) && found.insert(source->id()).second)
      pending.push_back(source);
  };
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    std::ranges::for_each(node.inputs(), follow);
    for (const auto& region : node.regions()) {
      for (const GraphOutput& output : region->outputs())
        follow(&output.value());
    }
  }
  return found;
}

Pass KeepInfinities() {
  const auto run = [](PassContext& context) -> Pass::Result {
    const HashSet<uint32_t> chosen = NodesBeforeTests(context.module());
    const auto visit = [&](Node& node, PassContext&) -> Pass::Result {
      return chosen.contains(node.id()) ? KeepInfinitiesOf(node, context)
                                        : false;
    };
    return Pass::OnEachNode("", visit).Run(context);
  };
  return Pass("keep-infinities", run).KeepingTypes();
}

}  // namespace graphir::to_circle
