#include "lib/eval/cpu/layout.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "absl/strings/str_join.h"
#include "lib/eval/meter.h"

namespace graphir::cpu {
namespace {

std::string Text(const Ints& dims) {
  return absl::StrCat("[", absl::StrJoin(dims, ", "), "]");
}

template <size_t kWidth>
void CopyStrided(char* to, const char* from, int64_t count, int64_t step) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(to + i * kWidth, from + i * step * static_cast<int64_t>(kWidth),
                kWidth);
  }
}

}  // namespace

size_t Axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  Require(axis >= -count && axis < count, "axis ", axis,
          " is out of range for rank ", rank);
  return axis < 0 ? axis + count : axis;
}

int64_t Product(const Ints& dims, size_t first, size_t last) {
  last = std::min(last, dims.size());
  first = std::min(first, last);
  return OrThrow(CountElements(std::span(dims).subspan(first, last - first)));
}

Ints Iota(size_t count) {
  Ints numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Tensor Counting(Ints dims, int64_t first) {
  const Output<int64_t> numbers(std::move(dims));
  std::iota(numbers.data(), numbers.data() + numbers.size(), first);
  return numbers.Finish();
}

Ints StridesOf(const Ints& dims) {
  Ints strides(dims.size(), 1);
  for (size_t i = dims.size(); i-- > 1;) strides[i - 1] = strides[i] * dims[i];
  return strides;
}

Ints BroadcastDims(const Ints& a, const Ints& b) {
  if (a.size() < b.size()) return BroadcastDims(b, a);
  Ints dims = a;
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& size = dims[a.size() - b.size() + i];
    if (size != b[i] && size != 1 && b[i] != 1)
      Reject(Text(a), " and ", Text(b), " do not broadcast");
    if (size == 1) size = b[i];
  }
  return dims;
}

Ints BroadcastStrides(const Ints& dims, const Ints& to) {
  if (BroadcastDims(dims, to) != to)
    Reject(Text(dims), " does not broadcast to ", Text(to));
  Ints strides = StridesOf(dims);
  for (size_t i = 0; i < dims.size(); ++i) {
    if (dims[i] == 1) strides[i] = 0;
  }
  strides.insert(strides.begin(), to.size() - dims.size(), 0);
  return strides;
}

void ForEachIndex(const Ints& dims,
                  absl::FunctionRef<void(const Ints&)> visit) {
  Ints index(dims.size());
  for (int64_t left = Product(dims); left > 0; --left) {
    visit(index);
    for (size_t axis = dims.size(); axis-- > 0;) {
      if (++index[axis] < dims[axis]) break;
      index[axis] = 0;
    }
  }
}

void ForEachRun(const Ints& dims, const std::vector<Ints>& strides,
                absl::FunctionRef<void(const Run&)> visit) {
  const int64_t total = Product(dims);
  if (total == 0) return;
  // The run takes in axes from the last on, while every operand steps evenly.
  int64_t count = 1;
  Ints steps(strides.size());
  size_t outer = dims.size();
  for (; outer > 0; --outer) {
    if (dims[outer - 1] == 1) continue;
    bool even = true;
    for (size_t k = 0; k < strides.size(); ++k) {
      if (count == 1) steps[k] = strides[k][outer - 1];
      even &= strides[k][outer - 1] == steps[k] * count;
    }
    if (!even) break;
    count *= dims[outer - 1];
  }
  // Axes of size 1 are left out, as there may be any number of them.
  std::vector<size_t> axes;
  for (size_t axis = outer; axis-- > 0;) {
    if (dims[axis] > 1) axes.push_back(axis);
  }
  Ints index(outer);
  Ints offsets(strides.size());
  for (int64_t first = 0; first < total; first += count) {
    visit({first, count, offsets, steps});
    for (const size_t axis : axes) {
      const int64_t moved = index[axis] + 1 < dims[axis] ? 1 : -index[axis];
      index[axis] += moved;
      for (size_t k = 0; k < strides.size(); ++k)
        offsets[k] += moved * strides[k][axis];
      if (moved == 1) break;
    }
  }
}

size_t ElementBytes(const Tensor& tensor) {
  const int bits = BitWidth(tensor.element_type());
  if (bits < 8) Unsupported("type ", ToString(tensor.element_type()));
  return bits / 8;
}

Tensor Reshaped(const Tensor& tensor, Ints dims) {
  if (Product(dims) != tensor.num_elements())
    Reject("cannot reshape ", Text(tensor.dims()), " to ", Text(dims));
  // Strings are copied.
  for (const std::string& text : tensor.strings()) Spend(1.0 + text.size());
  return OrThrow(tensor.element_type() == ElementType::kString
                     ? Tensor::FromStrings(std::move(dims), tensor.strings())
                     : Tensor::FromBytes(tensor.element_type(), std::move(dims),
                                         tensor.buffer()));
}

Tensor Strided(const Tensor& tensor, const Ints& dims, const Ints& strides,
               int64_t offset) {
  const auto width = static_cast<int64_t>(ElementBytes(tensor));
  const auto copy = width == 1   ? CopyStrided<1>
                    : width == 2 ? CopyStrided<2>
                    : width == 4 ? CopyStrided<4>
                    : width == 8 ? CopyStrided<8>
                                 : CopyStrided<16>;
  const Block result(tensor.element_type(), dims);
  ForEachRun(dims, {strides}, [&](const Run& run) {
    char* to = result.bytes() + run.first * width;
    const char* from =
        tensor.bytes().data() + (offset + run.offsets[0]) * width;
    if (run.steps[0] == 1) {
      std::memcpy(to, from, run.count * width);
    } else {
      copy(to, from, run.count, run.steps[0]);
    }
  });
  return result.Finish();
}

Tensor Transposed(const Tensor& tensor, const Ints& order) {
  if (order.size() != tensor.rank())
    Reject("the permutation ", Text(order), " does not fit rank ",
           tensor.rank());
  const Ints all = StridesOf(tensor.dims());
  std::vector<bool> seen(order.size());
  Ints dims;
  Ints strides;
  for (const int64_t axis : order) {
    if (axis < 0 || axis >= std::ssize(order) || seen[axis])
      Reject(Text(order), " is not a permutation");
    seen[axis] = true;
    dims.push_back(tensor.dims()[axis]);
    strides.push_back(all[axis]);
  }
  return std::ranges::is_sorted(order) ? tensor
                                       : Strided(tensor, dims, strides);
}

Tensor Broadcast(const Tensor& tensor, const Ints& dims) {
  return dims == tensor.dims()
             ? tensor
             : Strided(tensor, dims, BroadcastStrides(tensor.dims(), dims));
}

Tensor Sliced(const Tensor& tensor, size_t axis, int64_t start, int64_t count) {
  Ints dims = tensor.dims();
  if (axis >= dims.size() || start < 0 || count < 0 ||
      count > dims[axis] - start)
    Reject("a part lies outside ", Text(dims));
  const Ints strides = StridesOf(dims);
  dims[axis] = count;
  return Strided(tensor, dims, strides, start * strides[axis]);
}

Tensor Taken(const Tensor& tensor, size_t axis, const Ints& positions) {
  Ints dims = tensor.dims();
  const int64_t size = std::exchange(dims[axis], std::ssize(positions));
  const size_t bytes = Product(dims, axis + 1) * ElementBytes(tensor);
  const Block result(tensor.element_type(), dims);
  const int64_t rows = result.size() == 0 ? 0 : Product(dims, 0, axis);
  const char* from = tensor.bytes().data();
  char* to = result.bytes();
  for (int64_t row = 0; row < rows; ++row) {
    for (const int64_t position : positions)
      to = std::copy_n(from + (row * size + position) * bytes, bytes, to);
  }
  return result.Finish();
}

Tensor Concatenated(const std::vector<Tensor>& parts, int64_t axis) {
  Require(!parts.empty(), "there is nothing to join");
  Ints dims = parts.front().dims();
  const size_t along = Axis(axis, dims.size());
  dims[along] = 0;
  for (const Tensor& part : parts) {
    RequireSameType(parts.front(), part);
    Ints others = part.dims();
    if (along < others.size()) others[along] = dims[along];
    if (others != dims)
      Reject(Text(part.dims()), " does not fit ", Text(parts.front().dims()));
    Require(
        !__builtin_add_overflow(dims[along], part.dims()[along], &dims[along]),
        "its result is too large");
  }
  ElementBytes(parts.front());
  const Block result(parts.front().element_type(), dims);
  const int64_t rows = result.size() == 0 ? 0 : Product(dims, 0, along);
  Spend(static_cast<double>(rows) * parts.size());
  char* to = result.bytes();
  for (int64_t row = 0; row < rows; ++row) {
    for (const Tensor& part : parts) {
      const size_t size = part.bytes().size() / rows;
      to = std::ranges::copy(part.bytes().substr(row * size, size), to).out;
    }
  }
  return result.Finish();
}

Tensor Stacked(std::vector<Tensor> parts, int64_t axis) {
  for (Tensor& part : parts) {
    Ints dims = part.dims();
    dims.insert(dims.begin() + Axis(axis, dims.size() + 1), 1);
    part = Reshaped(part, std::move(dims));
  }
  return Concatenated(parts, axis);
}

}  // namespace graphir::cpu
