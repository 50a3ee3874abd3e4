// Type rules for the operators that make, take apart and apply shapes. Those
// that select or compute the elements of a shape tensor give these too.

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/views.h"
#include "lib/ops/builtin_ops.h"
#include "lib/ops/dims.h"

namespace graphir {
namespace {

Dim Product(std::span<const Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
}

void SetDims(TypeContext& c, Dims dims) {
  c.set_result(0, Type::Tensor(c.input(0).element_type(), std::move(dims)));
}

void SetUnranked(TypeContext& c) {
  c.set_result(0, Type::UnrankedTensor(c.input(0).element_type()));
}

// The elements of an input that lists sizes.
std::optional<Dims> ListedSizes(const TypeContext& c, size_t index) {
  std::optional<Dims> sizes = c.elements(index);
  if (!sizes || c.input(index).rank() != 1) return std::nullopt;
  for (Dim& size : *sizes) {
    if (!size.is_never_negative()) size = Dim();
  }
  return sizes;
}

// For each of `rank` axes, whether `axes` names it. Nothing if one of those is
// out of range or repeats.
std::optional<std::vector<bool>> Marked(const Ints& axes, size_t rank) {
  std::vector<bool> marked(rank);
  const auto signed_rank = static_cast<int64_t>(rank);
  for (int64_t axis : axes) {
    if (axis < -signed_rank || axis >= signed_rank) return std::nullopt;
    if (axis < 0) axis += signed_rank;
    if (marked[axis]) return std::nullopt;
    marked[axis] = true;
  }
  return marked;
}

void InferShape(TypeContext& c) {
  const std::span<const Dim> dims = c.input(0).dims();
  const int64_t rank = std::ssize(dims);
  const auto start = c.node().attributes().GetOr<int64_t>("start", 0);
  const auto end = c.node().attributes().GetOr<int64_t>("end", rank);
  if (!c.input(0).rank() || !start || !end)
    return c.set_result(0, Type::Tensor(ElementType::kI64, {Dim()}));
  const auto place = [&](int64_t axis) {
    return dims.begin() +
           std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  Dims sizes(place(*start), std::max(place(*start), place(*end)));
  c.set_result(0, Type::Tensor(ElementType::kI64, {std::ssize(sizes)}));
  c.set_elements(std::move(sizes));
}

void InferSize(TypeContext& c) {
  c.set_result(0, Type::Tensor(ElementType::kI64, {}));
  if (c.input(0).rank()) c.set_elements({Product(c.input(0).dims())});
}

// A size that is computed in the run is taken to mean itself, although a 0
// there would copy the input's.
void InferReshape(TypeContext& c) {
  std::optional<Dims> dims = c.elements(1);
  const auto allow_zero = c.node().attributes().GetOr<int64_t>("allowzero", 0);
  if (dims && allow_zero) InferReshapeTo(c, *std::move(dims), *allow_zero != 0);
}

void InferFlatten(TypeContext& c) {
  const std::span<const Dim> dims = c.input(0).dims();
  const int64_t rank = std::ssize(dims);
  const auto axis = c.node().attributes().GetOr<int64_t>("axis", 1);
  if (!c.input(0).rank() || !axis || *axis < -rank || *axis > rank)
    return SetDims(c, Dims(2));
  const size_t split = *axis < 0 ? *axis + rank : *axis;
  SetDims(c, {Product(dims.first(split)), Product(dims.subspan(split))});
}

void InferSqueeze(TypeContext& c) {
  SetUnranked(c);
  const std::span<const Dim> dims = c.input(0).dims();
  const std::optional<Ints> axes = ViewAxes(c.node());
  if (!axes || !c.input(0).rank()) return;
  // Runtimes disagree on whether an empty list squeezes all or nothing.
  if (axes->empty() && (c.node().input(1) || !c.node().attributes().empty() ||
                        !std::ranges::all_of(dims, &Dim::is_static)))
    return;
  const auto marked = Marked(*axes, dims.size());
  if (!marked) return;
  Dims kept;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (axes->empty() ? dims[axis] != 1 : !(*marked)[axis])
      kept.push_back(dims[axis]);
  }
  SetDims(c, std::move(kept));
}

void InferUnsqueeze(TypeContext& c) {
  SetUnranked(c);
  const std::span<const Dim> dims = c.input(0).dims();
  const std::optional<Ints> axes = ViewAxes(c.node());
  if (!axes || !c.input(0).rank()) return;
  const auto marked = Marked(*axes, dims.size() + axes->size());
  if (!marked) return;
  Dims result;
  auto next = dims.begin();
  for (const bool is_new : *marked) result.push_back(is_new ? Dim(1) : *next++);
  SetDims(c, std::move(result));
}

void InferTranspose(TypeContext& c) {
  const std::optional<TransposeView> transpose = ViewTranspose(c.node());
  if (!transpose) return SetUnranked(c);
  Dims dims;
  for (const int64_t axis : transpose->permutation)
    dims.push_back(c.input(0).rank() ? c.input(0).dims()[axis] : Dim());
  SetDims(c, std::move(dims));
}

void InferSlice(TypeContext& c) {
  const Type& input = c.input(0);
  const std::optional<SliceView> slice = ViewSlice(c.node());
  if (!slice)
    return input.rank() ? SetDims(c, Dims(input.dims().size()))
                        : SetUnranked(c);
  Dims dims = DimsOf(input);
  for (const SliceView::Range& range : slice->ranges)
    dims[range.axis] = range.Length(dims[range.axis]);
  SetDims(c, std::move(dims));
  if (slice->ranges.size() == 1) SelectElements(c, slice->ranges[0]);
}

void InferGather(TypeContext& c) {
  const auto axis = c.node().attributes().GetOr<int64_t>("axis", 0);
  if (!axis) return SetUnranked(c);
  c.set_result(
      0, GatherType(c.input(0), c.input(1), *axis, c.input(0).element_type()));

  const std::optional<Dims> table = c.elements(0);
  std::optional<Dims> picked = table ? c.elements(1) : std::nullopt;
  if (!table || !picked) return;
  const int64_t length = std::ssize(*table);
  for (Dim& each : *picked) {
    const int64_t index = each.size();
    const bool within = index >= -length && index < length;
    each = within ? (*table)[index < 0 ? index + length : index] : Dim();
  }
  c.set_elements(*std::move(picked));
}

void InferExpand(TypeContext& c) {
  const std::optional<Dims> sizes = ListedSizes(c, 1);
  if (!sizes || !c.input(0).rank()) return SetUnranked(c);
  SetDims(c, BroadcastDims(c.input(0).dims(), *sizes));
}

void InferTile(TypeContext& c) {
  std::optional<Dims> dims = ListedSizes(c, 1);
  if (!dims || c.input(0).rank() != dims->size() || c.node().input(2)) return;
  std::ranges::transform(*dims, c.input(0).dims(), dims->begin(),
                         std::multiplies());
  SetDims(c, *std::move(dims));
}

void InferPad(TypeContext& c) {
  const std::optional<Dims> pads = c.elements(1);
  Dims dims = DimsOf(c.input(0));
  if (dims.empty() || !pads || pads->size() != 2 * dims.size() ||
      c.node().input(3))
    return;
  for (size_t axis = 0; axis < dims.size(); ++axis)
    dims[axis] = dims[axis] + (*pads)[axis] + (*pads)[dims.size() + axis];
  SetDims(c, std::move(dims));
}

void InferConstantOfShape(TypeContext& c) {
  const auto fill = c.node().attributes().GetOr(
      "value", Tensor::Scalar(ElementType::kF32, 0));
  std::optional<Dims> dims = ListedSizes(c, 0);
  if (!fill || !dims) return;
  c.set_result(0, Type::Tensor(fill->element_type(), *std::move(dims)));
  if (IsInteger(fill->element_type()) && fill->num_elements() == 1)
    c.set_elements({fill->IntAt(0)});
}

void InferRange(TypeContext& c) {
  Dim parts[3];
  for (size_t i = 0; i < 3; ++i) {
    const std::optional<Dims> elements = c.elements(i);
    if (!elements || elements->size() != 1) return;
    parts[i] = elements->front();
  }
  const auto [start, limit, delta] = parts;
  if (delta.size() > 0 && (limit - start).is_never_negative())
    SetDims(c, {FloorDiv(limit - start + delta - 1, delta)});
}

void InferReduction(TypeContext& c) {
  const Attributes& attributes = c.node().attributes();
  const std::span<const Dim> dims = c.input(0).dims();
  const std::optional<Ints> axes = ViewAxes(c.node());
  const auto keep = attributes.GetOr<int64_t>("keepdims", 1);
  const auto no_op = attributes.GetOr<int64_t>("noop_with_empty_axes", 0);
  const auto marked = axes ? Marked(*axes, dims.size()) : std::nullopt;
  if (!axes || !marked || !keep || !no_op || !c.input(0).rank()) return;
  Dims result;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const bool reduced = axes->empty() ? *no_op == 0 : (*marked)[axis];
    if (!reduced || *keep == 1) result.push_back(reduced ? Dim(1) : dims[axis]);
  }
  SetDims(c, std::move(result));
  const bool reduces = !axes->empty() || *no_op == 0;
  if (const std::optional<Dims> factors = c.elements(0);
      factors && reduces && c.node().op().name() == "ReduceProd")
    c.set_elements({Product(*factors)});
}

}  // namespace

Type GatherType(const Type& data, const Type& indices, int64_t axis,
                ElementType element) {
  const std::optional<size_t> along = NormalizeAxis(axis, data);
  if (!along || !indices.rank()) return Type::UnrankedTensor(element);
  Dims dims = DimsOf(data);
  const auto at = dims.erase(dims.begin() + static_cast<ptrdiff_t>(*along));
  dims.insert(at, indices.dims().begin(), indices.dims().end());
  return Type::Tensor(element, std::move(dims));
}

void InferReshapeTo(TypeContext& c, Dims sizes, bool allow_zero) {
  if (std::ranges::count(sizes, Dim(-1)) > 1) return;
  const Type& input = c.input(0);
  Dim* rest = nullptr;
  Dim others = 1;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    Dim& dim = sizes[axis];
    if (dim == -1) {
      rest = &dim;
      continue;
    }
    if (dim == 0 && !allow_zero)
      dim = axis < input.dims().size() ? input.dims()[axis] : Dim();
    if (!dim.is_never_negative()) dim = Dim();
    others = others * dim;
  }
  if (rest)
    *rest = input.rank() ? FloorDiv(Product(input.dims()), others) : Dim();
  SetDims(c, std::move(sizes));
}

void SelectElements(TypeContext& c, const SliceView::Range& range) {
  const std::optional<Dims> whole = c.elements(0);
  if (!whole || !range.start.has_size()) return;
  const int64_t length = std::ssize(*whole);
  const Dim count = range.Length(length);
  if (!count.is_static()) return;
  const int64_t start = range.start.size();
  const int64_t first = std::min(
      std::max<int64_t>(start < 0 ? start + length : start, 0), length - 1);
  Dims part;
  for (int64_t i = 0; i < count.size(); ++i)
    part.push_back((*whole)[first + i * range.step]);
  c.set_elements(std::move(part));
}

void AddLayoutTypeRules(OpTable& table) {
  table.SetTypeRule("ConstantOfShape", InferConstantOfShape);
  table.SetTypeRule("Expand", InferExpand);
  table.SetTypeRule("Flatten", InferFlatten);
  table.SetTypeRule("Gather", InferGather);
  table.SetTypeRule("Pad", InferPad);
  table.SetTypeRule("Range", InferRange);
  for (auto& [op, info] : table) {
    if (info.Has(Trait::kReduces)) info.infer_types = InferReduction;
  }
  table.SetTypeRule("Reshape", InferReshape);
  table.SetTypeRule("Shape", InferShape);
  table.SetTypeRule("Size", InferSize);
  table.SetTypeRule("Slice", InferSlice);
  table.SetTypeRule("Squeeze", InferSqueeze);
  table.SetTypeRule("Tile", InferTile);
  table.SetTypeRule("Transpose", InferTranspose);
  table.SetTypeRule("Unsqueeze", InferUnsqueeze);
}

}  // namespace graphir
