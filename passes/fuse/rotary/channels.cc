#include "passes/fuse/rotary/channels.h"

#include <algorithm>
#include <utility>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"

namespace graphir::rotary {
namespace {

// These keep the work at one site constant.
constexpr int64_t kWidestRow = int64_t{1} << 16;
constexpr size_t kLongestTrace = 10;
constexpr size_t kWidestSplit = 1024;

// The places on one axis of its input that a node's output has.
struct Pick {
  size_t axis;
  Ints places;
};

std::optional<Pick> PickOfGather(const Node& gather) {
  const Type& whole = gather.input(0)->type();
  const auto given = gather.attributes().GetOr<int64_t>("axis", 0);
  if (!given) return std::nullopt;
  const std::optional<size_t> axis = NormalizeAxis(*given, whole);
  const std::optional<Tensor> indices = ViewKnown(*gather.input(1));
  if (!axis || !indices || !IsInteger(indices->element_type()) ||
      !RowWidth(indices->type().dims()) || !whole.dims()[*axis].is_static())
    return std::nullopt;
  Pick pick{*axis, indices->ToInts()};
  for (int64_t& place : pick.places)
    place += place < 0 ? whole.dims()[*axis].size() : 0;
  return pick;
}

std::optional<Pick> PickOf(const Value& part) {
  const Node& node = *part.producer();
  if (!node.op().domain().empty() || node.outputs().size() > kWidestSplit)
    return std::nullopt;
  if (Applies(node, ops::kGather) && node.input(0) && node.input(1))
    return PickOfGather(node);
  const std::optional<PartView> view = ViewPart(part);
  if (!view || view->size > kWidestRow) return std::nullopt;
  Pick pick{view->axis, Iota(view->size)};
  for (int64_t& place : pick.places) place = view->start + place * view->step;
  return pick;
}

bool KeepsElements(const Node& node) {
  const std::optional<CastView> cast = ViewCast(node);
  if (!cast) return IsReshape(node);
  const ElementType from = cast->input->type().element_type();
  return IsFloat(from) && IsFloat(cast->to) && HoldsEvery(cast->to, from);
}

struct Step {
  Rows rows;
  Ints channels;
};

// The same channels, in the input of the node that computes them.
std::optional<Step> Before(Step step) {
  const Node& node = *step.rows.value->producer();
  if (KeepsElements(node))
    return Step{{node.input(0), step.rows.width}, std::move(step.channels)};
  const std::optional<Pick> pick = PickOf(*step.rows.value);
  if (!pick) return std::nullopt;
  const auto dims = node.input(0)->type().dims().subspan(pick->axis);
  const std::optional<int64_t> block = RowWidth(dims);
  if (!block) return std::nullopt;
  const int64_t inner = *block / dims[0].size();
  const int64_t picked = std::ssize(pick->places) * inner;
  const int64_t width = step.rows.width / picked * *block;
  const auto is_within = [&](int64_t place) {
    return place >= 0 && place < dims[0].size();
  };
  // Otherwise the node picks among rows, and not within each.
  if (step.rows.width % picked != 0 || width > kWidestRow ||
      !std::ranges::all_of(pick->places, is_within))
    return std::nullopt;
  for (int64_t& channel : step.channels) {
    channel = channel / picked * *block +
              pick->places[channel % picked / inner] * inner + channel % inner;
  }
  return Step{{node.input(0), width}, std::move(step.channels)};
}

// The tensors that `part` is cut from, nearest first, starting with itself.
std::vector<Step> Trace(const Rows& part, const Graph& graph) {
  std::vector<Step> steps = {{part, Iota(part.width)}};
  while (steps.size() < kLongestTrace) {
    const Value& value = *steps.back().rows.value;
    if (!value.producer() || &value.graph() != &graph) break;
    std::optional<Step> before = Before(steps.back());
    if (!before) break;
    steps.push_back(*std::move(before));
  }
  return steps;
}

}  // namespace

std::optional<int64_t> RowWidth(std::span<const Dim> dims) {
  int64_t width = 1;
  for (const Dim dim : dims) {
    if (dim.size() <= 0 || dim.size() > kWidestRow / width) return std::nullopt;
    width *= dim.size();
  }
  return width;
}

std::optional<Origin> FindOrigin(std::span<const Rows> parts,
                                 const Graph& graph) {
  std::vector<std::vector<Step>> traces;
  for (const Rows& part : parts) traces.push_back(Trace(part, graph));
  for (const Step& candidate : traces.front()) {
    Origin origin{candidate.rows, {}, {}};
    for (const std::vector<Step>& trace : traces) {
      const auto meeting = std::ranges::find(trace, origin.whole, &Step::rows);
      if (meeting == trace.end()) break;
      origin.channels.push_back(meeting->channels);
      for (const Step& step : std::span(trace.begin(), meeting))
        origin.nodes.push_back(step.rows.value->producer());
    }
    if (origin.channels.size() == parts.size()) return origin;
  }
  return std::nullopt;
}

}  // namespace graphir::rotary
