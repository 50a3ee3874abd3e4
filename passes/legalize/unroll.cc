// Unrolls Loop and Scan. As with inlining, the copies compute the same by
// construction, so they are written with a Builder and get no numeric check.

#include <algorithm>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "graphir/ir/inlining.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/loop_view.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "passes/legalize/sweep.h"

namespace graphir::legalize {
namespace {

// Of all trips together.
constexpr int64_t kMostUnrolledNodes = 1 << 18;
// A node counts once more for each so many operands and results.
constexpr int64_t kValuesPerNode = 16;

int64_t WeightOf(const Node& node) {
  return 1 + (std::ssize(node.inputs()) + std::ssize(node.outputs())) /
                 kValuesPerNode;
}

// The axis along which a Scan reads an input or stacks an output.
struct ScanAxis {
  int64_t axis;
  bool reversed;
};

ScanAxis ScanAxisOf(const Node& node, std::string_view side, size_t index) {
  const auto entry = [&](std::string_view what) {
    const auto* list =
        node.attributes().Get<Ints>(absl::StrCat("scan_", side, "_", what));
    return list && index < list->size() ? (*list)[index] : 0;
  };
  return {entry("axes"), entry("directions") != 0};
}

Value* Stack(const Builder& builder, Values items, ScanAxis scan) {
  Value* axes = builder.Constant(Tensor::Int64s({scan.axis}));
  if (scan.reversed) std::ranges::reverse(items);
  for (Value*& item : items) item = builder.Call(ops::kUnsqueeze, {item, axes});
  return builder.Call(ops::kConcat, std::move(items), {{"axis", scan.axis}});
}

Value* Number(const Builder& builder, int64_t number, Ints sizes = {}) {
  return builder.Constant(
      Tensor::FromInts(ElementType::kI64, std::move(sizes), {&number, 1}));
}

// A Loop's condition is carried like the values after it, but is no result.
void CopyTrips(Node& node, const Graph& body, int64_t trips,
               size_t num_carried) {
  const Builder builder(node);
  const bool is_loop = node.op() == ops::kLoop;
  const auto operands = node.inputs().subspan(is_loop ? 1 : 0);
  Values carried(operands.begin(), operands.end());
  carried.resize(num_carried);
  if (is_loop && !carried.front())
    carried.front() = builder.Constant(Tensor::Scalar(ElementType::kBool, 1));
  std::vector<Values> items(body.outputs().size() - num_carried);
  Cloner cloner;
  for (int64_t trip = 0; trip < trips; ++trip) {
    Values arguments = carried;
    if (is_loop) {
      const size_t rank = body.inputs()[0]->declared_type().rank() == 1 ? 1 : 0;
      arguments.insert(arguments.begin(), Number(builder, trip, Ints(rank, 1)));
    }
    for (size_t i = num_carried; i < operands.size(); ++i) {
      const ScanAxis scan = ScanAxisOf(node, "input", i - num_carried);
      Value* index = Number(builder, scan.reversed ? trips - 1 - trip : trip);
      arguments.push_back(builder.Call(ops::kGather, {operands[i], index},
                                       {{"axis", scan.axis}}));
    }
    carried = CopyBody(body, arguments, builder, cloner);
    for (size_t i = 0; i < items.size(); ++i)
      items[i].push_back(carried[num_carried + i]);
    carried.resize(num_carried);
  }
  Values results(carried.begin() + (is_loop ? 1 : 0), carried.end());
  for (size_t i = 0; i < items.size(); ++i)
    results.push_back(Stack(builder, items[i], ScanAxisOf(node, "output", i)));
  ReplaceNode(node, results);
}

}  // namespace

std::optional<double> NodesOnceUnrolled(const Node& node) {
  if (node.op() != ops::kLoop && node.op() != ops::kScan) return std::nullopt;
  const std::optional<experimental::LoopView> loop =
      experimental::ViewLoop(node);
  if (!loop || loop->trips.size() < 1) return std::nullopt;
  const Graph& body = *loop->body;
  const size_t num_conditions = node.op() == ops::kLoop ? 1 : 0;
  const size_t num_carried = loop->carried.size() + num_conditions;
  const auto given = node.inputs().subspan(2 * num_conditions);
  if (body.inputs().size() != node.inputs().size() ||
      body.outputs().size() <
          std::max(num_carried, node.outputs().size() + num_conditions) ||
      std::ranges::count(given, nullptr) > 0)
    return std::nullopt;

  int64_t num_nodes =
      WeightOf(node) + std::ssize(body.outputs()) / kValuesPerNode;
  ForEachNode(*loop->body,
              [&](const Node& inner) { num_nodes += WeightOf(inner); });
  return static_cast<double>(loop->trips.size()) * num_nodes;
}

Pass::Result Unroll(Node& node, PassContext& context) {
  const std::optional<double> num_nodes = NodesOnceUnrolled(node);
  const auto loop = experimental::ViewLoop(node);
  if (!loop || !num_nodes || *num_nodes > kMostUnrolledNodes) return false;
  // Each copy of a random operator would draw the same numbers from its seed.
  bool is_random = false;
  ForEachNode(*loop->body, [&](const Node& inner) {
    is_random |= context.effects().EffectOf(inner) == Effect::kRandom;
  });
  if (is_random) return false;
  const Graph& body = *loop->body;
  const int64_t trips = loop->trips.size();
  const double copies = *num_nodes + trips * (std::ssize(body.inputs()) +
                                              std::ssize(body.outputs()));
  if (const std::string why = WhyNoRoomFor(copies, context.module());
      !why.empty()) {
    return absl::ResourceExhaustedError(
        absl::StrCat("unrolling ", Describe(node), " ", why));
  }
  context.Count(node.op().name());
  CopyTrips(node, body, trips,
            loop->carried.size() + (node.op() == ops::kLoop ? 1 : 0));
  return true;
}

}  // namespace graphir::legalize
