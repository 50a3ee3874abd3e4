// Operators that read or write elements at computed positions.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/numeric/int128.h"
#include "lib/eval/cpu/arithmetic.h"
#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/meter.h"

namespace graphir::cpu {
namespace {

// Parts of a tensor, each of `length` adjacent elements, that together make a
// tensor of `dims`. A gather reads them, and a scatter writes them.
struct Parts {
  Ints dims;
  int64_t length;
  Ints offsets = {};
};

int64_t Position(int64_t index, int64_t size) {
  Require(index >= -size && index < size, "index ", index,
          " is out of range for size ", size);
  return index < 0 ? index + size : index;
}

// A table of offsets is made ahead of the result, and may be the larger.
int64_t WithRoomFor(int64_t num_offsets) {
  RequireRoom(static_cast<double>(num_offsets) * sizeof(int64_t));
  return num_offsets;
}

Block CopyOf(const Tensor& x) {
  Block copy(x.element_type(), x.dims());
  std::ranges::copy(x.bytes(), copy.bytes());
  return copy;
}

Tensor Gathered(const Tensor& x, const Parts& parts) {
  const size_t width = ElementBytes(x);
  const size_t size = parts.length * width;
  const Block y(x.element_type(), parts.dims);
  const char* from = x.bytes().data();
  char* to = y.bytes();
  for (const int64_t offset : parts.offsets)
    to = std::copy_n(from + offset * width, size, to);
  return y.Finish();
}

// Single elements, where an index replaces one of its own coordinates.
Parts Elements(const Args& args) {
  const Ints& dims = args[0].dims();
  const Tensor& indices = args[1];
  const size_t axis = Axis(args.Int("axis", 0), dims.size());
  Require(indices.rank() == dims.size(), "its indices have rank ",
          indices.rank(), ", not ", dims.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    Require(i == axis || indices.dims()[i] <= dims[i],
            "its indices are longer than its data along axis ", i);
  }
  Parts parts{indices.dims(), 1, IntsOf(indices)};
  Ints strides = StridesOf(dims);
  const int64_t stride = std::exchange(strides[axis], 0);
  ForEachRun(parts.dims, {strides}, [&](const Run& run) {
    for (int64_t i = 0; i < run.count; ++i) {
      int64_t& offset = parts.offsets[run.first + i];
      offset = run.offsets[0] + i * run.steps[0] +
               Position(offset, dims[axis]) * stride;
    }
  });
  return parts;
}

// The last axis of `indices` holds coordinates for the axes after the batch.
Parts AtCoordinates(const Ints& dims, const Tensor& indices,
                    int64_t batch_rank) {
  const Ints& shape = indices.dims();
  Require(
      batch_rank >= 0 && batch_rank < std::ssize(shape) &&
          batch_rank + shape.back() <= std::ssize(dims) &&
          std::equal(dims.begin(), dims.begin() + batch_rank, shape.begin()),
      "indices of ", indices.type(), " do not fit its data with ", batch_rank,
      " batch axes");
  const size_t end = batch_rank + shape.back();
  Parts parts{Ints(shape.begin(), shape.end() - 1), Product(dims, end)};
  const int64_t count = Product(parts.dims);
  const int64_t per_batch = Product(parts.dims, batch_rank);
  parts.dims.insert(parts.dims.end(), dims.begin() + end, dims.end());
  const Ints coordinates = IntsOf(indices);
  auto next = coordinates.begin();
  parts.offsets.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    int64_t part = i / per_batch;
    for (size_t axis = batch_rank; axis < end; ++axis)
      part = part * dims[axis] + Position(*next++, dims[axis]);
    parts.offsets.push_back(part * parts.length);
  }
  return parts;
}

void Gather(Args& args) {
  const Tensor& x = args[0];
  const size_t axis = Axis(args.Int("axis", 0), x.rank());
  Ints positions = IntsOf(args[1]);
  for (int64_t& index : positions) index = Position(index, x.dims()[axis]);
  Ints dims = x.dims();
  dims.insert(dims.erase(dims.begin() + axis), args[1].dims().begin(),
              args[1].dims().end());
  args.Return(Reshaped(Taken(x, axis, positions), std::move(dims)));
}

void GatherElements(Args& args) {
  args.Return(Gathered(args[0], Elements(args)));
}

void GatherND(Args& args) {
  args.Return(Gathered(args[0], AtCoordinates(args[0].dims(), args[1],
                                              args.Int("batch_dims", 0))));
}

template <typename T>
auto Reducer(const std::string& name) -> T (*)(T, T) {
  if (name == "add") return kAdd;
  if (name == "mul") return kMultiply;
  if (name == "max") return kMax;
  if (name == "min") return kMin;
  Unsupported("reduction '", name, "'");
}

// A later part overwrites an earlier one.
Tensor Overwritten(const Tensor& x, const Parts& parts, const Tensor& updates) {
  const size_t width = ElementBytes(x);
  const size_t size = parts.length * width;
  const Block y = CopyOf(x);
  const char* from = updates.bytes().data();
  for (const int64_t offset : parts.offsets) {
    std::copy_n(from, size, y.bytes() + offset * width);
    from += size;
  }
  return y.Finish();
}

// The mean of each element and its updates. Integers round down.
template <typename T>
Tensor Averaged(const Tensor& x, const Parts& parts, const Tensor& updates) {
  struct Total {
    std::conditional_t<std::is_integral_v<T>, absl::int128, double> sum = 0;
    int64_t count = 1;
  };
  RequireRoom(static_cast<double>(x.num_elements()) * sizeof(Total));
  std::vector<Total> totals(x.num_elements());
  const Input<T> values(updates);
  const T* next = values.data();
  for (const int64_t offset : parts.offsets) {
    for (int64_t i = offset; i < offset + parts.length; ++i) {
      totals[i].sum += *next++;
      ++totals[i].count;
    }
  }
  const Input<T> before(x);
  const Output<T> y(x.dims());
  for (int64_t i = 0; i < y.size(); ++i) {
    auto sum = totals[i].sum + before[i];
    if (std::is_integral_v<T> && sum < 0) sum -= totals[i].count - 1;
    y[i] = static_cast<T>(sum / totals[i].count);
  }
  return y.Finish(x.element_type());
}

void Scatter(const Args& args, const Parts& parts) {
  const Tensor& x = args[0];
  const Tensor& updates = args[2];
  RequireSameType(x, updates);
  Require(updates.dims() == parts.dims, "updates of ", updates.type(),
          " do not fit its indices");
  const std::string reduction = args.String("reduction", "none");
  if (reduction == "none") return args.Return(Overwritten(x, parts, updates));
  WithNumber(x, [&]<typename T>(T) {
    if (reduction == "mean" && args.opset() >= 29 &&
        x.element_type() != ElementType::kBool)
      return args.Return(Averaged<T>(x, parts, updates));
    const auto reduce = Reducer<T>(reduction);
    const Input<T> values(updates);
    const Output<T> y(x.dims());
    std::copy_n(Input<T>(x).data(), y.size(), y.data());
    const T* next = values.data();
    for (const int64_t offset : parts.offsets) {
      for (int64_t i = offset; i < offset + parts.length; ++i)
        y[i] = reduce(y[i], *next++);
    }
    args.Return(y.Finish(x.element_type()));
  });
}

// Writes new positions into a cache, from a start for each of its batch.
void TensorScatter(Args& args) {
  const Tensor& cache = args[0];
  const Tensor& update = args[1];
  const size_t axis = Axis(args.Int("axis", -2), cache.rank());
  const std::string mode = args.String("mode", "linear");
  if (mode != "linear" && mode != "circular") Unsupported("mode '", mode, "'");
  RequireSameType(cache, update);
  Require(axis > 0, "its axis is that of the batch");
  const int64_t capacity = cache.dims()[axis];
  Parts parts{cache.dims(), Product(cache.dims(), axis + 1)};
  const int64_t count = update.rank() > axis ? update.dims()[axis] : 0;
  parts.dims[axis] = count;
  Require(update.dims() == parts.dims && count <= capacity, "an update of ",
          update.type(), " does not fit ", cache.type());
  const int64_t batch = cache.dims()[0];
  const Ints starts =
      args.Optional(2) ? IntsOf(args[2]) : Ints(WithRoomFor(batch));
  Require(std::ssize(starts) == batch, "expected ", batch,
          " write indices, found ", starts.size());
  for (const int64_t start : starts) {
    Require(start >= 0 && (mode == "circular" || start <= capacity - count),
            "write index ", start, " is out of range");
  }
  if (update.num_elements() == 0) return args.Return(cache);
  const int64_t rows = Product(parts.dims, 0, axis);
  parts.offsets.reserve(WithRoomFor(rows * count));
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t start = starts[row / (rows / batch)] % capacity;
    for (int64_t i = start; i < start + count; ++i)
      parts.offsets.push_back((row * capacity + i % capacity) * parts.length);
  }
  args.Return(Overwritten(cache, parts, update));
}

// The position in [0, size) whose element appears at `position`.
int64_t PaddingSource(std::string_view mode, int64_t position, int64_t size) {
  if (mode == "edge" || size == 1)
    return std::clamp<int64_t>(position, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t phase = (position % period + period) % period;
  return phase < size ? phase : period - phase;
}

// A negative amount crops, and what it crops is no source of padding.
Tensor PaddedAxis(const Tensor& x, size_t axis, int64_t before, int64_t after,
                  std::string_view mode, const Tensor& fill) {
  const int64_t size = x.dims()[axis] + before + after;
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = x.dims()[axis] - first + std::min<int64_t>(after, 0);
  if (mode == "constant") {
    const auto margin = [&](int64_t count) {
      Ints dims = x.dims();
      dims[axis] = std::max<int64_t>(count, 0);
      return Broadcast(fill, dims);
    };
    if (kept <= 0) return margin(size);
    return Concatenated(
        {margin(before), Sliced(x, axis, first, kept), margin(after)}, axis);
  }
  Require(kept > 0, "axis ", axis, " has no elements to pad with");
  Ints positions(WithRoomFor(size));
  for (int64_t i = 0; i < size; ++i)
    positions[i] = first + PaddingSource(mode, i - before - first, kept);
  return Taken(x, axis, positions);
}

Tensor PaddingValue(const Args& args) {
  const Tensor& x = args[0];
  if (args.opset() < 11)
    return Convert(Tensor::Scalar(ElementType::kF32, args.Float("value", 0)),
                   x.element_type());
  if (const Tensor* value = args.Optional(2)) {
    RequireSameType(x, *value);
    return Reshaped(*value, {});
  }
  const Block zero(x.element_type(), {});
  std::memset(zero.bytes(), 0, ElementBytes(x));
  return zero.Finish();
}

void Pad(Args& args) {
  Tensor x = args[0];
  const std::string mode = args.String("mode", "constant");
  if (mode != "constant" && mode != "edge" && mode != "reflect" &&
      mode != "wrap")
    Unsupported("mode '", mode, "'");
  const Tensor fill = PaddingValue(args);
  const Ints pads = args.List("pads", 1).value_or(Ints());
  Ints axes = args.Optional(3) ? IntsOf(args[3]) : Iota(x.rank());
  Require(pads.size() == 2 * axes.size(), "expected ", 2 * axes.size(),
          " pads, found ", pads.size());
  // Keeps sums of pads and sizes from overflowing.
  constexpr int64_t kLargestPad = int64_t{1} << 60;
  for (const int64_t pad : pads)
    Require(pad > -kLargestPad && pad < kLargestPad, "pad ", pad,
            " is too large");
  Ints dims = x.dims();
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i] = Axis(axes[i], x.rank());
    Require(std::count(axes.begin(), axes.begin() + i, axes[i]) == 0, "axis ",
            axes[i], " is repeated");
    dims[axes[i]] += pads[i] + pads[axes.size() + i];
  }
  if (Product(dims) == 0) return args.Return(Broadcast(fill, dims));
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t after = pads[axes.size() + i];
    if (pads[i] != 0 || after != 0)
      x = PaddedAxis(x, axes[i], pads[i], after, mode, fill);
  }
  args.Return(x);
}

void Trilu(Args& args) {
  const Tensor& x = args[0];
  const bool upper = args.Flag("upper", true);
  Require(x.rank() >= 2, "expected matrices, found ", x.type());
  const int64_t rows = x.dims()[x.rank() - 2];
  const int64_t columns = x.dims().back();
  const int64_t diagonal =
      std::clamp(args.Optional(1) ? IntOf(args[1]) : 0, -rows, columns);
  const size_t width = ElementBytes(x);
  const Block y = CopyOf(x);
  for (int64_t row = 0; row * columns < y.size(); ++row) {
    const int64_t cut = std::clamp<int64_t>(
        row % rows + diagonal + (upper ? 0 : 1), 0, columns);
    std::memset(y.bytes() + (row * columns + (upper ? 0 : cut)) * width, 0,
                (upper ? cut : columns - cut) * width);
  }
  args.Return(y.Finish());
}

void OneHot(Args& args) {
  const Input<double> indices(args[0]);
  const double depth = std::trunc(NumberOf(args[1]));
  const Tensor& values = args[2];
  Require(depth >= 0 && depth < 0x1p53, "depth ", depth, " is out of range");
  Require(values.num_elements() == 2, "expected two values, found ",
          values.num_elements());
  Ints dims = args[0].dims();
  const size_t axis = Axis(args.Int("axis", -1), dims.size() + 1);
  const int64_t inner = Product(dims, axis);
  dims.insert(dims.begin() + axis, static_cast<int64_t>(depth));
  Parts parts{dims, 1, Ints(WithRoomFor(Product(dims)))};
  const bool counts_from_end = args.opset() >= 11;
  for (int64_t i = 0; i < indices.size(); ++i) {
    double index = std::trunc(indices[i]);
    if (index < 0 && counts_from_end) index += depth;
    if (index >= 0 && index < depth) {
      parts.offsets[(i / inner * dims[axis] + static_cast<int64_t>(index)) *
                        inner +
                    i % inner] = 1;
    }
  }
  args.Return(Gathered(values, parts));
}

void ReverseSequence(Args& args) {
  const Ints& dims = args[0].dims();
  const Ints lengths = IntsOf(args[1]);
  const size_t batch_axis = Axis(args.Int("batch_axis", 1), dims.size());
  const size_t time_axis = Axis(args.Int("time_axis", 0), dims.size());
  Require(batch_axis + time_axis == 1,
          "its batch and time axes must be 0 and 1, in either order");
  Require(std::ssize(lengths) == dims[batch_axis], "expected ",
          dims[batch_axis], " lengths, found ", lengths.size());
  for (const int64_t length : lengths) {
    Require(length >= 0 && length <= dims[time_axis], "length ", length,
            " is out of range for size ", dims[time_axis]);
  }
  if (args[0].num_elements() == 0) return args.Return(args[0]);
  const Ints strides = StridesOf(dims);
  Parts parts{dims, strides[1]};
  ForEachIndex({dims[0], dims[1]}, [&](const Ints& index) {
    const int64_t batch = index[batch_axis];
    const int64_t time = index[time_axis];
    const int64_t source =
        time < lengths[batch] ? lengths[batch] - 1 - time : time;
    parts.offsets.push_back(batch * strides[batch_axis] +
                            source * strides[time_axis]);
  });
  args.Return(Gathered(args[0], parts));
}

}  // namespace

void AddIndexingKernels(KernelTable& table) {
  Register(table, "Scatter ScatterElements",
           [](Args& args) { Scatter(args, Elements(args)); });
  Register(table, "ScatterND", [](Args& args) {
    Scatter(args, AtCoordinates(args[0].dims(), args[1], 0));
  });
  Register(table, "Gather", Gather);
  Register(table, "GatherElements", GatherElements);
  Register(table, "GatherND", GatherND);
  Register(table, "OneHot", OneHot);
  Register(table, "Pad", Pad);
  Register(table, "ReverseSequence", ReverseSequence);
  Register(table, "TensorScatter", TensorScatter);
  Register(table, "Trilu", Trilu);
}

}  // namespace graphir::cpu
