// Writer's operations on tensors of any rank. Where a kernel's limit is lower,
// they merge the axes that are treated alike.

#include <algorithm>
#include <optional>
#include <utility>

#include "graphir/ops/axes.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/views.h"
#include "lib/targets/circle/lowerings/builtins.h"
#include "lib/targets/circle/lowerings/writer.h"

namespace graphir::circle::lowering {
namespace {

Type BroadcastType(ElementType element, const Values& inputs) {
  std::vector<Dim> dims;
  for (const Value* input : inputs) {
    if (!input->type().rank()) return Type::UnrankedTensor(element);
    dims = BroadcastDims(dims, input->type().dims());
  }
  return Type::Tensor(element, std::move(dims));
}

int64_t StaticSize(const Value* x, size_t axis) {
  const Dim dim = At(DimsOf(x), axis);
  return dim.is_static() ? dim.size() : SizesOf(x)[axis];  // That refuses.
}

Attributes AxisOption(size_t axis) {
  return axis == 0 ? Attributes() : Attributes{{"axis", axis}};
}

}  // namespace

Value* Writer::WithinRank(
    size_t most_rank, Values inputs, const Type& result,
    const std::function<Value*(Values, const Type&)>& write) const {
  if (result.dims().size() <= most_rank || !result.is_static())
    return write(std::move(inputs), result);

  Ints sizes;
  for (const Dim dim : result.dims()) sizes.push_back(dim.size());
  std::vector<Ints> shapes = {sizes};
  for (const Value* input : inputs) {
    RequireWellFormed(input && RankOf(input) <= std::ssize(sizes));
    shapes.push_back(SizesOf(input));
  }
  const int64_t count = Product(sizes);
  shapes = MergedForBroadcast(std::move(shapes));
  const bool fits = shapes.front().size() <= most_rank;
  const Ints whole = fits ? shapes.front() : Ints{count};
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = fits ? Reshape(inputs[i], shapes[i + 1])
                     : Reshape(Broadcast(inputs[i], sizes), whole);
  }
  return Reshape(
      write(std::move(inputs), TensorType(result.element_type(), whole)),
      sizes);
}

Value* Writer::MapTo(ElementType element, std::string_view name, Values inputs,
                     Attributes options) const {
  const Type result = BroadcastType(element, inputs);
  return WithinRank(BuiltinNamed(name).most_rank, std::move(inputs), result,
                    [&](Values operands, const Type& type) {
                      return Call(name, std::move(operands), type,
                                  std::move(options));
                    });
}

Value* Writer::Map(std::string_view name, Values inputs,
                   Attributes options) const {
  const ElementType element = ElementOf(inputs.back());
  return MapTo(element, name, std::move(inputs), std::move(options));
}

Value* Writer::Compare(std::string_view name, Value* a, Value* b) const {
  return MapTo(ElementType::kBool, name, {a, b}, {});
}

// onert-micro cannot reshape a constant. After a conversion, constant folding
// removes such a RESHAPE, but no folding follows the mend of a builtin.
Value* Writer::ReshapedConstant(const Value* x, const Ints& sizes) const {
  const std::optional<Tensor> data =
      node().op().domain() == kDomain ? ViewConstant(*x) : std::nullopt;
  if (!data) return nullptr;
  absl::StatusOr<Tensor> reshaped =
      Tensor::FromBytes(data->element_type(), sizes, data->buffer());
  return reshaped.ok() ? Constant(*std::move(reshaped)) : nullptr;
}

Value* Writer::Reshape(Value* x, const Ints& sizes) const {
  const Ints from = OpenSizesOf(x);
  Ints listed = sizes;
  for (int64_t& size : listed) size = std::max<int64_t>(size, -1);
  if (from == listed) return x;
  std::vector<Dim> dims(listed.begin(), listed.end());
  if (x->type().is_static()) {
    RequireWellFormed(Product(from) == Product(sizes));
    if (Value* constant = ReshapedConstant(x, sizes)) return constant;
  } else {
    if (std::ranges::count(listed, -1) != 1) RefuseAsUnknown();
    Dim count = 1;
    for (const Dim dim : x->type().dims()) count = count * dim;
    std::ranges::replace(dims, Dim(-1), FloorDiv(count, -Product(listed)));
  }
  return Call("RESHAPE", {x, Int32s(listed)},
              Type::Tensor(ElementOf(x), std::move(dims)));
}

Value* Writer::Unsqueeze(Value* x, size_t axis) const {
  RequireWellFormed(std::cmp_less_equal(axis, RankOf(x)));
  const auto place = static_cast<int64_t>(axis);
  if (x->type().is_static()) {
    Ints sizes = SizesOf(x);
    sizes.insert(sizes.begin() + place, 1);
    return Reshape(x, sizes);
  }
  std::vector<Dim> dims = DimsOf(x);
  dims.insert(dims.begin() + place, 1);
  return Call("EXPAND_DIMS", {x, Int32s({place}, {})},
              Type::Tensor(ElementOf(x), std::move(dims)));
}

Value* Writer::Broadcast(Value* x, const Ints& sizes) const {
  std::vector<Ints> shapes = {sizes, SizesOf(x)};
  RequireWellFormed(shapes[1].size() <= sizes.size());
  if (Product(shapes[1]) == Product(sizes)) return Reshape(x, sizes);
  if (sizes.size() > Builtin::kUsualRank)
    shapes = MergedForBroadcast(std::move(shapes));
  return Reshape(
      Call("BROADCAST_TO", {Reshape(x, shapes[1]), Int32s(shapes[0])},
           TensorType(ElementOf(x), shapes[0])),
      sizes);
}

Value* Writer::Transpose(Value* x, const Ints& order) const {
  const auto transpose = [&](Value* data, const Permutation& by) {
    data = Reshape(data, by.sizes);
    return Call("TRANSPOSE", {data, Int32s(by.order)},
                TypeLike(data, Permuted(by.sizes, by.order)));
  };
  const size_t most_rank = BuiltinNamed("TRANSPOSE").most_rank;
  const Ints sizes = OpenSizesOf(x);
  RequireWellFormed(sizes.size() == order.size());
  Product(sizes);  // Refuses an overflow.
  const std::vector<Permutation> steps = InSteps({sizes, order}, most_rank);
  if (!steps.empty() && sizes.size() <= most_rank)
    return transpose(x, {sizes, order});
  for (const Permutation& step : steps) x = transpose(x, step);
  return Reshape(x, Permuted(sizes, order));
}

Value* Writer::Concat(Values parts, size_t axis) const {
  if (parts.size() == 1) return parts.front();
  Ints sizes = OpenSizesOf(parts.front());
  At(sizes, axis) = 0;
  for (const Value* part : parts) sizes[axis] += StaticSize(part, axis);
  Ints shape = sizes;
  if (sizes.size() > kMostDelegatedRank) {
    for (Value*& part : parts)
      part = Reshape(part, Around(OpenSizesOf(part), axis));
    shape = Around(sizes, axis);
    axis = 1;
  }
  const Type type = TypeLike(parts.front(), shape);
  return Reshape(
      Call("CONCATENATION", std::move(parts), type, AxisOption(axis)), sizes);
}

Values Writer::Split(Value* x, size_t axis, int64_t count) const {
  if (count == 1) return {x};
  const int64_t whole = StaticSize(x, axis);
  RequireWellFormed(count > 0 && whole % count == 0);
  std::vector<Dim> dims = DimsOf(x);
  dims[axis] = whole / count;
  return CallForAll("SPLIT", {Int32s({static_cast<int64_t>(axis)}, {}), x},
                    std::vector(count, Type::Tensor(ElementOf(x), dims)),
                    {{"num_splits", count}});
}

Value* Writer::Slice(Value* x, size_t axis, int64_t start, int64_t count,
                     int64_t step) const {
  Ints sizes = OpenSizesOf(x);
  if (count == 1) step = 1;
  if (count == StaticSize(x, axis) && step == 1) return x;
  Ints shape = sizes;
  sizes[axis] = count;
  if (shape.size() > BuiltinNamed("STRIDED_SLICE").most_rank) {
    shape = Around(shape, axis);
    axis = 1;
  }
  x = Reshape(x, shape);
  Ints starts(shape.size());
  Ints ends = shape;
  Ints steps(shape.size(), 1);
  starts[axis] = start;
  steps[axis] = step;
  ends[axis] = start + Product({count - 1, step}) + (step > 0 ? 1 : -1);
  // A negative end would count from the back.
  int64_t open_ends = 0;
  for (size_t i = 0; i < ends.size(); ++i)
    open_ends |= ends[i] < 0 ? 1 << i : 0;
  Attributes options;
  if (open_ends != 0) options.Set("end_mask", open_ends);
  shape[axis] = count;
  return Reshape(
      Call("STRIDED_SLICE", {x, Int32s(starts), Int32s(ends), Int32s(steps)},
           TypeLike(x, shape), std::move(options)),
      sizes);
}

Value* Writer::Pad(Value* x, Ints before, Ints after, Value* fill) const {
  const auto pad = [&](Value* data, const Ints& amounts) {
    if (std::ranges::count(amounts, 0) == std::ssize(amounts)) return data;
    Ints sizes = OpenSizesOf(data);
    Values inputs = {data, Int32s(amounts, {std::ssize(sizes), 2})};
    if (fill) inputs.push_back(fill);
    for (size_t i = 0; i < amounts.size(); ++i) sizes[i / 2] += amounts[i];
    return Call(fill ? "PADV2" : "PAD", std::move(inputs),
                TypeLike(data, sizes));
  };
  const size_t rank = RankOf(x);
  RequireWellFormed(before.size() == rank && after.size() == rank);
  Ints amounts;
  for (size_t axis = 0; axis < rank; ++axis) {
    amounts.push_back(std::max<int64_t>(before[axis], 0));
    amounts.push_back(std::max<int64_t>(after[axis], 0));
    if (before[axis] == 0 && after[axis] == 0) continue;
    const int64_t start = -std::min<int64_t>(before[axis], 0);
    const int64_t end = StaticSize(x, axis) + std::min<int64_t>(after[axis], 0);
    Require(start < end, "needs to crop a whole axis");
    x = Slice(x, axis, start, end - start);
  }
  if (rank <= BuiltinNamed("PAD").most_rank) return pad(x, amounts);
  Ints sizes = OpenSizesOf(x);
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t front = amounts[2 * axis];
    const int64_t back = amounts[2 * axis + 1];
    if (front + back == 0) continue;
    x = pad(Reshape(x, Around(sizes, axis)), {0, 0, front, back, 0, 0});
    sizes[axis] += front + back;
  }
  return Reshape(x, sizes);
}

Value* Writer::Gather(Value* x, Value* indices, size_t axis) const {
  RequireWellFormed(std::cmp_less(axis, RankOf(x)));
  std::vector<Dim> dims = DimsOf(x);
  const std::vector<Dim> index_dims = DimsOf(indices);
  const auto place = dims.erase(dims.begin() + static_cast<ptrdiff_t>(axis));
  dims.insert(place, index_dims.begin(), index_dims.end());
  return Call("GATHER", {x, indices},
              Type::Tensor(ElementOf(x), std::move(dims)), AxisOption(axis));
}

}  // namespace graphir::circle::lowering
