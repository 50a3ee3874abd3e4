// Removes the grids of indices that exporters build for expressions such as
// `mask[batch_index, key_index]` and `query_index >= 0`.

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/pass/rewrite.h"
#include "passes/cleanup/simplify/ramps.h"
#include "passes/cleanup/simplify/steps.h"
#include "passes/common/values.h"

namespace graphir::simplify {
namespace {

const Op kGatherND("GatherND");
const Op kGreaterOrEqual("GreaterOrEqual");

// `source[:n0, :n1, ...]`: a leading part of each axis.
struct Corner {
  Value* source;
  std::vector<Ramp::Axis> axes = {};  // For each of its axes above size 1.
  std::vector<const Node*> nodes = {};
};

Ints NonUnitAxes(const Type& type) {
  Ints axes = Iota(std::ssize(type.dims()));
  std::erase_if(axes, [&](int64_t axis) { return type.dims()[axis] == 1; });
  return axes;
}

std::vector<Ramp::Axis> LongAxes(Ramp ramp) {
  std::erase_if(ramp.axes, [](const Ramp::Axis& a) { return a.size == 1; });
  return std::move(ramp.axes);
}

bool HasSize(const Ramp::Axis& axis) {
  return axis.size.is_static() || axis.limit;
}

// As a scalar. Requires HasSize.
Value* EmitSize(const Ramp::Axis& axis, Emitter& emit) {
  return axis.size.is_static() ? emit.Scalar(axis.size.size()) : axis.limit;
}

// Each coordinate must count along an axis of its own.
std::optional<Corner> CornerOfGatherND(const Node& node) {
  Corner corner{node.input(0)};
  const std::span<const Dim> dims = corner.source->type().dims();
  const auto ramps = ViewStackedRamps(*node.input(1), std::ssize(dims));
  if (!ramps || node.attributes().GetOr<int64_t>("batch_dims", 0) != 0)
    return std::nullopt;
  const size_t count = NonUnitAxes(corner.source->type()).size();
  for (size_t i = 0; i < dims.size(); ++i) {
    const std::vector<Ramp::Axis> axes = LongAxes((*ramps)[i]);
    if (axes.size() != count) return std::nullopt;
    const size_t own = dims[i] == 1 ? count : corner.axes.size();
    for (size_t axis = 0; axis < count; ++axis) {
      if (axes[axis].step != (axis == own ? 1 : 0)) return std::nullopt;
    }
    if (own < count) corner.axes.push_back(axes[own]);
    const std::vector<const Node*>& nodes = (*ramps)[i].nodes;
    corner.nodes.insert(corner.nodes.end(), nodes.begin(), nodes.end());
  }
  return corner;
}

// The indices must step through a flattened tensor by that tensor's strides.
std::optional<Corner> CornerOfGather(const Node& node) {
  const Node* flatten = ProducerIn(node.graph(), *node.input(0));
  if (!flatten || !IsReshape(*flatten) ||
      node.attributes().GetOr<int64_t>("axis", 0) != 0 ||
      NonUnitAxes(node.input(0)->type()) != Ints{0})
    return std::nullopt;
  const std::optional<Ramp> ramp = ViewRamp(*node.input(1));
  if (!ramp) return std::nullopt;
  Corner corner{flatten->input(0), LongAxes(*ramp), ramp->nodes};
  corner.nodes.push_back(flatten);
  const Type& type = corner.source->type();
  const Ints places = NonUnitAxes(type);
  if (places.empty() || places.size() != corner.axes.size())
    return std::nullopt;
  Dim stride = 1;
  for (size_t i = places.size(); i-- > 0;) {
    const Dim size = type.dims()[places[i]];
    // Past the end of an inner axis, an index would run on into the next row.
    if (!stride.is_known() || corner.axes[i].step != stride ||
        (i > 0 && corner.axes[i].size != size))
      return std::nullopt;
    stride = stride * size;
  }
  return corner;
}

// Whether the corner may reach past the end of one axis while it is empty on
// another. The grid then reads nothing, but a Gather along that axis fails.
bool MayOverhangWhileEmpty(const Corner& corner, const Ints& places) {
  const auto may_be_empty = [](const Ramp::Axis& axis) {
    return axis.size.size() <= 0;
  };
  const auto num_empty = std::ranges::count_if(corner.axes, may_be_empty);
  for (size_t i = 0; i < places.size(); ++i) {
    const Dim whole = corner.source->type().dims()[places[i]];
    if (!(whole - corner.axes[i].size).is_never_negative() &&
        num_empty > (may_be_empty(corner.axes[i]) ? 1 : 0))
      return true;
  }
  return false;
}

// A Slice clamps, so a Reshape restores the sizes. It needs no `allowzero`: a 0
// copies the size of an axis that was cut to 0.
Value* SliceCorner(const Corner& corner, const Ints& places, Emitter& emit) {
  Sizes sizes(Ints(RankOf(corner.source), 1));
  Value* result = corner.source;
  for (size_t i = 0; i < places.size(); ++i) {
    sizes[places[i]] = Size(emit, EmitSize(corner.axes[i], emit));
    if (corner.axes[i].size != DimOf(corner.source, places[i]))
      result = emit.Slice(result, places[i], 0, sizes[places[i]]);
  }
  return emit.Call(ops::kReshape, {result, emit.List(sizes)});
}

// Unlike after a Slice, inference knows the sizes.
Value* GatherCorner(const Corner& corner, const Ints& places, Emitter& emit) {
  Value* result = corner.source;
  for (size_t i = 0; i < places.size(); ++i) {
    if (corner.axes[i].size == DimOf(corner.source, places[i])) continue;
    Value* indices = emit.Call(
        ops::kRange,
        {emit.Scalar(0), EmitSize(corner.axes[i], emit), emit.Scalar(1)});
    result = emit.Call(ops::kGather, {result, indices}, {{"axis", places[i]}});
  }
  return result;
}

Pass::Result TakeCorner(const Corner& corner, Node& node,
                        PassContext& context) {
  const Type& from = corner.source->type();
  const Type& to = node.output(0)->type();
  const Ints places = NonUnitAxes(from);
  if (NonUnitAxes(to).size() != places.size() ||
      !std::ranges::all_of(corner.axes, HasSize))
    return false;
  Rewrite rewrite(context, node, "grid.gather");
  for (const Node* each : corner.nodes) rewrite.Cover(*each);
  return rewrite.ReplaceSite([&](Emitter& emit) {
    Value* result = MayOverhangWhileEmpty(corner, places)
                        ? SliceCorner(corner, places, emit)
                        : GatherCorner(corner, places, emit);
    return emit.Unsqueeze(emit.Squeeze(result, UnitAxes(from.dims())),
                          UnitAxes(to.dims()));
  });
}

Pass::Result DecideComparison(Node& node, PassContext& context) {
  const std::optional<ScalarView> bound = ViewScalar(*node.input(1));
  if (!bound || bound->number > 0) return false;
  const std::optional<Ramp> ramp = ViewRamp(*node.input(0));
  const auto rises = [](const Ramp::Axis& axis) {
    return axis.step.is_never_negative() && HasSize(axis);
  };
  if (!ramp || ramp->axes.empty() || bound->rank > ramp->axes.size() ||
      !std::ranges::all_of(ramp->axes, rises))
    return false;
  Rewrite rewrite(context, node, "grid.compare");
  for (const Node* each : ramp->nodes) rewrite.Cover(*each);
  return rewrite.ReplaceSite([&](Emitter& emit) {
    Values sizes;
    for (const Ramp::Axis& axis : ramp->axes)
      sizes.push_back(
          emit.Call(ops::kReshape, {EmitSize(axis, emit), emit.List({1})}));
    return emit.Call(ops::kExpand,
                     {emit.Constant(Tensor::Scalar(ElementType::kBool, 1)),
                      emit.Concat(std::move(sizes), 0)});
  });
}

}  // namespace

Pass::Result RemoveGrid(Node& node, PassContext& context) {
  if (!node.input(1) || !node.output(0)->type().rank()) return false;
  const Op op = node.op();
  if (op == kGreaterOrEqual) return DecideComparison(node, context);
  const std::optional<Corner> corner = op == kGatherND ? CornerOfGatherND(node)
                                       : op == ops::kGather
                                           ? CornerOfGather(node)
                                           : std::nullopt;
  return corner ? TakeCorner(*corner, node, context) : false;
}

}  // namespace graphir::simplify
