// Operators that make tensors, or rearrange them in a regular way.

#include "lib/eval/cpu/shape.h"

#include <algorithm>
#include <cmath>

#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"

namespace graphir::cpu {
namespace {

Ints SizesIn(const Tensor& list) {
  Require(list.rank() == 1, "expected a list of sizes, found ", list.type());
  return IntsOf(list);
}

// A negative position counts from the end.
int64_t Clamped(int64_t position, int64_t size, int64_t low, int64_t high) {
  return std::min(std::max(position < 0 ? position + size : position, low),
                  high);
}

void Constant(Args& args) {
  const ElementType real = args.context().ResultType(ElementType::kF32);
  std::vector<Tensor> values;
  if (const auto* value = args.Find<Tensor>("value")) values.push_back(*value);
  if (const auto* value = args.Find<float>("value_float"))
    values.push_back(Tensor::Scalar(real, *value));
  if (const auto* list = args.Find<std::vector<float>>("value_floats")) {
    values.push_back(
        Tensor::FromDoubles(real, {std::ssize(*list)},
                            std::vector<double>(list->begin(), list->end())));
  }
  if (const auto* value = args.Find<int64_t>("value_int"))
    values.push_back(Tensor::Scalar(ElementType::kI64, *value));
  if (const auto* list = args.Find<Ints>("value_ints"))
    values.push_back(Tensor::Int64s(*list));
  if (const auto* value = args.Find<std::string>("value_string"))
    values.push_back(OrThrow(Tensor::FromStrings({}, {*value})));
  if (const auto* list = args.Find<std::vector<std::string>>("value_strings"))
    values.push_back(OrThrow(Tensor::FromStrings({std::ssize(*list)}, *list)));
  if (args.Find<SparseTensor>("sparse_value"))
    Unsupported("attribute 'sparse_value'");
  Require(values.size() == 1, "expected one value, found ", values.size());
  args.Return(values.front());
}

void ConstantOfShape(Args& args) {
  const auto value = args.Get<Tensor>(
      "value", Tensor::Scalar(args.context().ResultType(ElementType::kF32), 0));
  args.Return(Broadcast(Reshaped(value, {}), SizesIn(args[0])));
}

void Shape(Args& args) {
  const Ints& dims = args[0].dims();
  const int64_t rank = std::ssize(dims);
  const int64_t start = Clamped(args.Int("start", 0), rank, 0, rank);
  const int64_t end = Clamped(args.Int("end", rank), rank, start, rank);
  args.Return(Tensor::Int64s(Ints(dims.begin() + start, dims.begin() + end)));
}

void Size(Args& args) {
  args.Return(Tensor::Scalar(ElementType::kI64, args[0].num_elements()));
}

void Reshape(Args& args) {
  const Tensor& x = args[0];
  Ints dims = SizesIn(args[1]);
  const bool zero_copies = !args.Flag("allowzero");
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] != 0 || !zero_copies) continue;
    Require(i < x.rank(), "size ", i, " is 0, but its input has rank ",
            x.rank());
    dims[i] = x.dims()[i];
  }
  if (const auto open = std::ranges::find(dims, -1); open != dims.end()) {
    *open = 1;
    const int64_t others = Product(dims);
    Require(others > 0, "a size of -1 is ambiguous beside a size of 0");
    *open = x.num_elements() / others;
  }
  args.Return(Reshaped(x, std::move(dims)));
}

void Flatten(Args& args) {
  const Ints& dims = args[0].dims();
  const int64_t axis = args.Int("axis", 1);
  const size_t cut =
      axis == std::ssize(dims) ? dims.size() : Axis(axis, dims.size());
  args.Return(Reshaped(args[0], {Product(dims, 0, cut), Product(dims, cut)}));
}

void Squeeze(Args& args) {
  Ints dims = args[0].dims();
  constexpr int64_t kDropped = -1;
  const std::optional<Ints> axes = args.List("axes", 1);
  // Some runtimes take it to mean all axes, and others none.
  if (axes && axes->empty() && std::ranges::count(dims, 1) > 0)
    Unsupported("an empty list of axes");
  for (const int64_t axis : axes.value_or(Ints())) {
    const size_t at = Axis(axis, dims.size());
    Require(args[0].dims()[at] == 1, "axis ", axis, " has size ", dims[at],
            ", not 1");
    dims[at] = kDropped;
  }
  std::erase(dims, axes ? kDropped : 1);
  args.Return(Reshaped(args[0], std::move(dims)));
}

Ints RequiredList(const Args& args, std::string_view name, size_t index) {
  std::optional<Ints> list = args.List(name, index);
  if (!list) Reject("'", name, "' is missing");
  return *std::move(list);
}

void Unsqueeze(Args& args) {
  const Tensor& x = args[0];
  const Ints axes = RequiredList(args, "axes", 1);
  Ints dims(x.rank() + axes.size());
  for (const int64_t axis : axes) {
    Require(std::exchange(dims[Axis(axis, dims.size())], 1) == 0, "axis ", axis,
            " is repeated");
  }
  auto next = x.dims().begin();
  for (int64_t& size : dims) {
    if (size == 0) size = *next++;
  }
  args.Return(Reshaped(x, std::move(dims)));
}

void Transpose(Args& args) {
  Ints reversed = Iota(args[0].rank());
  std::ranges::reverse(reversed);
  args.Return(Transposed(args[0], args.Get<Ints>("perm", reversed)));
}

void Expand(Args& args) {
  args.Return(
      Broadcast(args[0], BroadcastDims(args[0].dims(), SizesIn(args[1]))));
}

void Tile(Args& args) {
  const Tensor& x = args[0];
  const Ints repeats = SizesIn(args[1]);
  Require(repeats.size() == x.rank(), "expected ", x.rank(), " repeats, found ",
          repeats.size());
  // Each axis gets a new one before it, to broadcast along.
  Ints once;
  Ints repeated;
  Ints dims;
  for (size_t i = 0; i < x.rank(); ++i) {
    once.insert(once.end(), {1, x.dims()[i]});
    repeated.insert(repeated.end(), {repeats[i], x.dims()[i]});
    dims.push_back(Product(repeated, 2 * i));
  }
  args.Return(Reshaped(Broadcast(Reshaped(x, once), repeated), dims));
}

Ints EvenParts(const Args& args, int64_t size, int64_t count) {
  if (args.opset() >= 18) {
    Require(args.Int("num_outputs") == count, "num_outputs is not ", count,
            ", the number of its outputs");
  } else {
    Require(size % count == 0, "size ", size, " does not split into ", count,
            " equal parts");
  }
  Ints sizes(count, (size + count - 1) / count);
  sizes.back() = size - sizes.front() * (count - 1);
  return sizes;
}

void Split(Args& args) {
  const Tensor& x = args[0];
  const size_t axis = Axis(args.Int("axis", 0), x.rank());
  const int64_t size = x.dims()[axis];
  const Ints sizes = SplitSizes(args, size);
  int64_t start = 0;
  for (size_t i = 0; i < sizes.size(); ++i) {
    args.Return(Sliced(x, axis, start, sizes[i]), i);
    start += sizes[i];
  }
  Require(start == size, "its parts add up to ", start, ", not ", size);
}

void Slice(Args& args) {
  const auto [dims, strides, offset] = SliceOf(args);
  args.Return(Strided(args[0], dims, strides, offset));
}

int64_t BlockSize(const Args& args) {
  const int64_t block = args.Int("blocksize");
  Require(args[0].rank() == 4, "expected rank 4, found ", args[0].rank());
  Require(block > 0, "blocksize is ", block, ", not positive");
  return block;
}

void DepthToSpace(Args& args) {
  const int64_t block = BlockSize(args);
  const Tensor& x = args[0];
  const Ints& dims = x.dims();
  const std::string mode = args.String("mode", "DCR");
  if (mode != "DCR" && mode != "CRD") Unsupported("mode '", mode, "'");
  const int64_t area = Product({block, block});
  Require(dims[1] % area == 0, dims[1], " channels do not fill blocks of ",
          area);
  const int64_t depth = dims[1] / area;
  const Tensor moved =
      mode == "DCR"
          ? Transposed(
                Reshaped(x, {dims[0], block, block, depth, dims[2], dims[3]}),
                {0, 3, 4, 1, 5, 2})
          : Transposed(
                Reshaped(x, {dims[0], depth, block, block, dims[2], dims[3]}),
                {0, 1, 4, 2, 5, 3});
  args.Return(
      Reshaped(moved, {dims[0], depth, dims[2] * block, dims[3] * block}));
}

void SpaceToDepth(Args& args) {
  const int64_t block = BlockSize(args);
  const Ints& dims = args[0].dims();
  Require(dims[2] % block == 0 && dims[3] % block == 0, "blocksize ", block,
          " does not divide ", dims[2], " by ", dims[3]);
  const int64_t height = dims[2] / block;
  const int64_t width = dims[3] / block;
  const std::string mode = args.String("mode", "DCR");
  if (mode != "DCR" && mode != "CRD") Unsupported("mode '", mode, "'");
  const Tensor moved = Transposed(
      Reshaped(args[0], {dims[0], dims[1], height, block, width, block}),
      mode == "DCR" ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4});
  args.Return(
      Reshaped(moved, {dims[0], dims[1] * block * block, height, width}));
}

template <typename T>
int64_t RangeLength(T start, T limit, T delta) {
  Require(delta != 0, "its delta is 0");
  double length = 0;
  if constexpr (std::is_floating_point_v<T>) {
    length = std::ceil((static_cast<double>(limit) - start) / delta);
  } else if (delta > 0 ? start < limit : limit < start) {
    // Only an unsigned type holds every distance.
    const uint64_t distance =
        static_cast<uint64_t>(std::max(start, limit)) - std::min(start, limit);
    const uint64_t step = delta > 0 ? delta : -static_cast<uint64_t>(delta);
    const uint64_t steps = (distance - 1) / step;
    length = static_cast<double>(steps) + 1;
  }
  Require(length < 0x1p53, "its result would have ", length, " elements");
  return static_cast<int64_t>(std::max(length, 0.0));
}

void Range(Args& args) {
  const ElementType element = args[0].element_type();
  const int64_t stash = args.Int("stash_type", 1);
  if (stash != 1 && IsFloat(element) && BitWidth(element) == 16)
    Unsupported("stash_type=", stash);
  WithNumber(args[0], [&]<typename T>(T) {
    const auto scalar = [&](size_t index) {
      RequireSameType(args[0], args[index]);
      return Input<T>(Reshaped(args[index], {}))[0];
    };
    const T start = scalar(0);
    const T delta = scalar(2);
    const Output<T> y({RangeLength(start, scalar(1), delta)});
    for (int64_t i = 0; i < y.size(); ++i)
      y[i] = start + static_cast<Wrapping<T>>(i) * delta;
    args.Return(y.Finish(element));
  });
}

void EyeLike(Args& args) {
  const Tensor& x = args[0];
  const int64_t diagonal = args.Int("k", 0);
  Require(x.rank() == 2, "expected rank 2, found ", x.rank());
  const Output<bool> y(x.dims());
  const int64_t columns = x.dims()[1];
  for (int64_t i = 0; i < y.size(); ++i)
    y[i] = i % columns - i / columns == diagonal;
  args.Return(y.Finish(args.TypeAttribute("dtype", x.element_type())));
}

void Dropout(Args& args) {
  const Tensor& x = args[0];
  args.Find<int64_t>("seed");
  const double ratio =
      args.Optional(1) ? NumberOf(args[1]) : args.Float("ratio", 0.5F);
  if (args.Optional(2) && IntOf(args[2]) != 0 && ratio != 0)
    Unsupported("training with a ratio of ", ratio);
  args.Return(x);
  if (!args.Wants(1)) return;
  const Tensor kept = Tensor::Scalar(ElementType::kBool, 1);
  args.Return(
      Broadcast(args.opset() < 10 ? Convert(kept, x.element_type()) : kept,
                x.dims()),
      1);
}

}  // namespace

StridedPart SliceOf(const Args& args) {
  const Tensor& x = args[0];
  const Ints starts = RequiredList(args, "starts", 1);
  const Ints ends = RequiredList(args, "ends", 2);
  const Ints axes = args.List("axes", 3).value_or(Iota(starts.size()));
  const Ints steps =
      args.Optional(4) ? IntsOf(args[4]) : Ints(starts.size(), 1);
  Require(starts.size() == axes.size() && ends.size() == axes.size() &&
              steps.size() == axes.size(),
          "its starts, ends, axes and steps differ in length");
  Ints dims = x.dims();
  Ints strides = StridesOf(dims);
  std::vector<bool> seen(x.rank());
  int64_t offset = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = Axis(axes[i], x.rank());
    Require(!seen[axis], "axis ", axes[i], " is repeated");
    seen[axis] = true;
    const int64_t step = steps[i];
    Require(step != 0, "a step is 0");
    const int64_t size = dims[axis];
    const int64_t sign = step > 0 ? 1 : -1;
    const int64_t high = step > 0 ? size : size - 1;
    const int64_t start = Clamped(starts[i], size, 0, high);
    const int64_t span =
        Clamped(ends[i], size, step > 0 ? 0 : -1, high) - start;
    dims[axis] = span * sign > 0 ? (span - sign) / step + 1 : 0;
    offset += start * strides[axis];
    // A step that is never taken may be large enough to overflow.
    if (dims[axis] > 1) strides[axis] *= step;
  }
  return {dims, strides, offset};
}

Ints SplitSizes(const Args& args, int64_t size) {
  const size_t count = args.num_outputs();
  Require(count > 0, "it has no outputs");
  const std::optional<Ints> given = args.List("split", 1);
  Ints sizes = given ? *given : EvenParts(args, size, count);
  Require(sizes.size() == count, "expected ", count, " sizes, found ",
          sizes.size());
  return sizes;
}

void AddShapeKernels(KernelTable& table) {
  Register(table, "Concat", [](Args& args) {
    args.Return(Concatenated(args.Tensors(), args.Int("axis")));
  });
  Register(table, "Identity",
           [](Args& args) { args.Return(args.AnyDatum(0)); });
  Register(table, "Constant", Constant);
  Register(table, "ConstantOfShape", ConstantOfShape);
  Register(table, "DepthToSpace", DepthToSpace);
  Register(table, "Dropout", Dropout);
  Register(table, "Expand", Expand);
  Register(table, "EyeLike", EyeLike);
  Register(table, "Flatten", Flatten);
  Register(table, "Range", Range);
  Register(table, "Reshape", Reshape);
  Register(table, "Shape", Shape);
  Register(table, "Size", Size);
  Register(table, "Slice", Slice);
  Register(table, "SpaceToDepth", SpaceToDepth);
  Register(table, "Split", Split);
  Register(table, "Squeeze", Squeeze);
  Register(table, "Tile", Tile);
  Register(table, "Transpose", Transpose);
  Register(table, "Unsqueeze", Unsqueeze);
}

}  // namespace graphir::cpu
