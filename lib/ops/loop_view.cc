#include "graphir/ops/loop_view.h"

#include <algorithm>
#include <cstddef>
#include <string>

#include "graphir/ir/module.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/dialect.h"
#include "lib/ops/trip_count.h"

namespace graphir::experimental {
namespace {

using Carried = LoopView::Carried;

const Op kConcatFromSequence("ConcatFromSequence");
const Op kScatterNd("ScatterND");
const Op kSequenceEmpty("SequenceEmpty");
const Op kSequenceInsert("SequenceInsert");

bool IsResultOf(const Value& value, Op op) {
  return value.producer() && Applies(*value.producer(), op);
}

// The carried values start at these inputs of the node and of its body, and at
// this output of the body.
bool AddCarried(LoopView& loop, const Node& node, size_t count,
                size_t first_input, size_t first_output) {
  const Graph& body = *loop.body;
  if (body.inputs().size() != std::max(node.inputs().size(), first_input) ||
      body.outputs().size() < first_output + count ||
      body.outputs().size() < first_output + node.outputs().size()) {
    return false;
  }
  for (size_t i = 0; i < count; ++i) {
    if (!node.input(first_input + i)) return false;
    loop.carried.push_back(
        {node.input(first_input + i), body.inputs()[first_input + i],
         &body.outputs()[first_output + i].value(), node.output(i)});
  }
  return true;
}

// Finds the arguments that stay as they are, and those that count.
void BindArguments(LoopView& loop) {
  IndexScope& scope = loop.scope;
  std::vector<const Carried*> changing;
  for (const Carried& carried : loop.carried) {
    if (scope.Origin(carried.next) == carried.argument) {
      scope.BindInvariant(*carried.argument, *carried.initial);
    } else {
      changing.push_back(&carried);
    }
  }
  for (const Carried* carried : changing) {
    const Dim first = scope.Index(carried->initial);
    if (!first.is_known()) continue;
    const Dim any = internal::AnonymousDim(carried->argument->id(), 0);
    scope.BindCounter(*carried->argument, any);
    const Dim step = scope.Index(carried->next) - any;
    const bool counts = step.has_size() && first.size() < kIndexLimit;
    scope.BindCounter(*carried->argument,
                      counts ? first + step * Trip() : Dim());
  }
}

// An empty sequence that gets an item in each trip, and is only concatenated.
std::vector<LoopView::Joined> AsAppended(const LoopView& loop,
                                         const Carried& carried) {
  const Value& next = *loop.scope.Origin(carried.next);
  if (!IsResultOf(next, kSequenceInsert) ||
      !IsResultOf(*loop.scope.Origin(carried.initial), kSequenceEmpty)) {
    return {};
  }
  const Node& insert = *next.producer();
  if (!insert.input(0) || !insert.input(1) || insert.input(2) ||
      loop.scope.Origin(insert.input(0)) != carried.argument) {
    return {};
  }
  std::vector<LoopView::Joined> joined;
  for (const Use& use : carried.result->uses()) {
    const Node* user = use.user();
    if (!user || !Applies(*user, kConcatFromSequence) || !user->output(0) ||
        &user->graph() != &carried.result->graph()) {
      return {};
    }
    const auto* axis = user->attributes().Get<int64_t>("axis");
    const auto is_new = user->attributes().GetOr<int64_t>("new_axis", 0);
    if (!axis || !is_new) return {};
    joined.push_back({insert.input(1), user->output(0), *axis, *is_new != 0});
  }
  return joined;
}

struct Write {
  Value* item;
  size_t axis;
};

// Concat(buffer[:trip], item, buffer[trip + 1:]).
std::optional<Write> AsSplice(const LoopView& loop, const Node& node,
                              const Value& buffer) {
  const std::optional<ConcatView> concat = ViewConcat(node);
  if (!concat || concat->inputs.size() != 3) return std::nullopt;
  const std::optional<size_t> axis = NormalizeAxis(concat->axis, buffer.type());
  const auto keeps = [&](Value* part, Dim begin, Dim end) {
    const auto window = loop.scope.Window(*loop.scope.Origin(part));
    return window && loop.scope.Origin(window->input) == &buffer &&
           window->axis == axis && window->begin == begin && window->end == end;
  };
  if (!axis || !keeps(concat->inputs[0], 0, Trip()) ||
      !keeps(concat->inputs[2], Trip() + 1, loop.trips)) {
    return std::nullopt;
  }
  return Write{concat->inputs[1], *axis};
}

std::optional<Write> AsUpdate(const LoopView& loop, const Node& node,
                              const Value& buffer) {
  if (!node.input(0) || !node.input(1) || !node.input(2) ||
      loop.scope.Origin(node.input(0)) != &buffer) {
    return std::nullopt;
  }
  if (Applies(node, kScatterNd) &&
      node.attributes().GetOr<std::string>("reduction", "none") == "none" &&
      node.input(1)->type().rank() == 2 &&
      loop.scope.Index(node.input(1)) == Trip()) {
    return Write{node.input(2), 0};
  }
  if (!HasForm(node, Dialect::Form::kUpdateSlice)) return std::nullopt;
  const auto starts = loop.scope.Indices(node.input(2));
  if (!starts || starts->size() != buffer.type().rank() ||
      std::ranges::count(*starts, Dim(0)) + 1 != std::ssize(*starts)) {
    return std::nullopt;
  }
  const size_t axis = std::ranges::find(*starts, Trip()) - starts->begin();
  if (axis == starts->size()) return std::nullopt;
  return Write{node.input(1), axis};
}

// Whether `item` is `whole` with just one slot along `axis`.
bool IsSlotOf(const Value& item, std::span<const Dim> whole, size_t axis) {
  std::vector<Dim> slot(whole.begin(), whole.end());
  slot[axis] = 1;
  return std::ranges::all_of(slot, &Dim::is_known) &&
         std::ranges::equal(slot, item.type().dims());
}

// A tensor that starts empty, and to which each trip concatenates a slot.
std::vector<LoopView::Joined> AsGrown(const LoopView& loop,
                                      const Carried& carried) {
  const Node* node = loop.scope.Origin(carried.next)->producer();
  const auto concat = node ? ViewConcat(*node) : std::nullopt;
  if (!concat || concat->inputs.size() != 2) return {};
  const bool prepends =
      loop.scope.Origin(concat->inputs[1]) == carried.argument;
  if (!prepends && loop.scope.Origin(concat->inputs[0]) != carried.argument)
    return {};
  Value* item = concat->inputs[prepends ? 0 : 1];
  const Type& empty = carried.initial->type();
  const std::optional<size_t> axis = NormalizeAxis(concat->axis, empty);
  if (!axis || empty.dims()[*axis] != 0 ||
      !IsSlotOf(*item, empty.dims(), *axis))
    return {};
  return {{item, carried.result, concat->axis, false, prepends}};
}

// A buffer with a slot for each trip, which that trip writes.
std::vector<LoopView::Joined> AsFilled(const LoopView& loop,
                                       const Carried& carried) {
  const Node* node = loop.scope.Origin(carried.next)->producer();
  if (!node) return {};
  std::optional<Write> write = AsSplice(loop, *node, *carried.argument);
  if (!write) write = AsUpdate(loop, *node, *carried.argument);
  const std::span<const Dim> whole = carried.initial->type().dims();
  if (!write || write->axis >= whole.size() || !loop.trips.is_known() ||
      whole[write->axis] != loop.trips ||
      !IsSlotOf(*write->item, whole, write->axis)) {
    return {};
  }
  return {
      {write->item, carried.result, static_cast<int64_t>(write->axis), false}};
}

void FindJoined(LoopView& loop) {
  for (Carried& carried : loop.carried) {
    if (!carried.result) continue;
    std::vector<LoopView::Joined> joined = AsAppended(loop, carried);
    if (joined.empty()) joined = AsGrown(loop, carried);
    if (joined.empty()) joined = AsFilled(loop, carried);
    if (!joined.empty()) carried.result = nullptr;
    loop.joined.insert(loop.joined.end(), joined.begin(), joined.end());
  }
}

std::optional<LoopView> ViewOnnxLoop(const Node& node) {
  LoopView loop{node.region("body")};
  const size_t count = std::max<size_t>(node.inputs().size(), 2) - 2;
  if (!loop.body || !AddCarried(loop, node, count, 2, 1)) return std::nullopt;
  for (size_t i = count; i < node.outputs().size(); ++i) {
    if (Value* result = node.output(i))
      loop.joined.push_back({&loop.body->outputs()[i + 1].value(), result});
  }
  loop.scope.BindCounter(*loop.body->inputs()[0], Trip());
  BindArguments(loop);

  TripCount trips;
  const Dim limit = node.input(0) ? loop.scope.Index(node.input(0)) : Dim();
  if (node.input(0)) trips.AddLimit(limit);
  if (node.input(1)) trips.AddEntryTest(node.input(1), loop.scope);
  trips.AddTestAfter(&loop.body->outputs()[0].value(), loop.scope,
                     loop.body->inputs()[1]);
  loop.trips = trips.Get();
  // Without a condition going in, the specification ignores the one that comes
  // out and ONNX Runtime does not.
  if (!node.input(1) && loop.trips != limit) loop.trips = {};
  return loop;
}

std::optional<LoopView> ViewScan(const Node& node) {
  LoopView loop{node.region("body")};
  const Attributes& attributes = node.attributes();
  const int64_t scanned =
      attributes.GetOr<int64_t>("num_scan_inputs", 0).value_or(0);
  // Opset 8's Scan has a batch axis as well.
  if (!loop.body || node.graph().opset() < 9 || scanned < 1 ||
      scanned > std::ssize(node.inputs())) {
    return std::nullopt;
  }
  const size_t count = node.inputs().size() - scanned;
  if (!AddCarried(loop, node, count, 0, 0)) return std::nullopt;
  bool is_readable = true;
  const auto entry = [&](std::string_view name, size_t i) -> int64_t {
    if (!attributes.Find(name)) return 0;
    const Ints* list = attributes.Get<Ints>(name);
    is_readable = is_readable && list && i - count < list->size();
    return is_readable ? (*list)[i - count] : 0;
  };
  for (size_t i = count; i < node.inputs().size(); ++i) {
    if (!node.input(i)) return std::nullopt;
    loop.scanned.push_back({node.input(i), loop.body->inputs()[i],
                            entry("scan_input_axes", i),
                            entry("scan_input_directions", i) != 0});
  }
  for (size_t i = count; i < node.outputs().size(); ++i) {
    if (!node.output(i)) continue;
    loop.joined.push_back({&loop.body->outputs()[i].value(), node.output(i),
                           entry("scan_output_axes", i), true,
                           entry("scan_output_directions", i) != 0});
  }
  if (!is_readable) return std::nullopt;
  BindArguments(loop);
  const Type& first = loop.scanned.front().sequence->type();
  if (const auto axis = NormalizeAxis(loop.scanned.front().axis, first)) {
    const Dim length = first.dims()[*axis];
    if (length.is_symbolic() || length.size() > 0) loop.trips = length;
  }
  return loop;
}

std::optional<LoopView> ViewWhile(const Node& node, const Dialect& dialect) {
  const auto [test, body] = dialect.AsWhile(node);
  LoopView loop{body};
  const size_t count = node.inputs().size();
  if (!loop.body || !test || test->inputs().size() != count ||
      test->outputs().size() != 1 || node.outputs().size() > count ||
      !AddCarried(loop, node, count, 0, 0)) {
    return std::nullopt;
  }
  BindArguments(loop);
  IndexScope scope;
  for (size_t i = 0; i < count; ++i) {
    Value* argument = loop.carried[i].argument;
    if (Value* origin = loop.scope.Origin(argument); origin != argument) {
      scope.BindInvariant(*test->inputs()[i], *origin);
    } else {
      scope.BindCounter(*test->inputs()[i], loop.scope.Index(argument));
    }
  }
  TripCount trips;
  trips.AddTestBefore(&test->outputs()[0].value(), scope);
  loop.trips = trips.Get();
  return loop;
}

}  // namespace

std::optional<LoopView> ViewLoop(const Node& node) {
  std::optional<LoopView> loop;
  if (Applies(node, ops::kLoop)) loop = ViewOnnxLoop(node);
  if (Applies(node, ops::kScan)) loop = ViewScan(node);
  if (const Dialect* dialect = Dialect::Of(node))
    loop = ViewWhile(node, *dialect);
  if (loop) FindJoined(*loop);
  return loop;
}

}  // namespace graphir::experimental
