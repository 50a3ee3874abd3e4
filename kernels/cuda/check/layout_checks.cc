// Checks the kernels that copy elements.

#include <algorithm>
#include <vector>

#include "kernels/cuda/check/checks.h"

namespace graphir::cuda::check {

void CheckConcat(const Case& c) {
  const int64_t widths[] = {c.rows.width, 0, 8, c.rows.width};
  std::vector<Tensor> tensors;
  std::vector<ConcatPart> parts;
  for (const int64_t width : widths) {
    tensors.push_back(c.Input(WithSpecials(Random(c.rows.count * width))));
    parts.push_back({tensors.back().data(), width});
  }
  Numbers expected;
  for (int64_t row = 0; row < c.rows.count; ++row) {
    for (size_t i = 0; i < parts.size(); ++i) {
      const auto begin = tensors[i].numbers().begin() + row * widths[i];
      expected.insert(expected.end(), begin, begin + widths[i]);
    }
  }
  const Tensor y = c.Output(std::ssize(expected));
  OrThrow(Concat(c.type, c.rows.count, parts, y.data(), c.stream()));
  y.ExpectEqual(expected);
}

void CheckRearrange(const Case& c) {
  struct View {
    Dims dims;
    Dims strides;
    int64_t first = 0;
  };
  const auto [count, width] = c.rows;
  const int64_t area = c.rows.size();
  // Each is of a tensor of [2, count, width].
  const View views[] = {
      {{2, count, width}, {area, width, 1}},  // All of it.
      {{count, 2, width}, {width, area, 1}},  // Rows swap.
      {{2, width, count}, {area, 1, width}},  // Transposed.
      {{2, count, (width + 1) / 2}, {area, width, 1}, width / 2},  // A half.
      {{1, count, width}, {0, -width, -1}, area - 1},              // Reversed.
      {{3, count, width}, {0, width, 0}}};                         // Repeated.
  const Tensor x = c.Input(WithSpecials(Random(2 * area)));
  for (const auto& [dims, strides, first] : views) {
    Numbers expected(dims[0] * dims[1] * dims[2]);
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      expected[i] = x.numbers()[first + i / dims[2] / dims[1] * strides[0] +
                                i / dims[2] % dims[1] * strides[1] +
                                i % dims[2] * strides[2]];
    }
    const Tensor y = c.Output(std::ssize(expected));
    OrThrow(
        Rearrange({c.type, dims, strides, x.At(first), y.data()}, c.stream()));
    y.ExpectEqual(expected);
  }
}

void CheckGather(const Case& c) {
  constexpr int64_t kTables = 2;
  const auto [count, width] = c.rows;
  const std::vector<int64_t> indices = {count / 2, -1, 0, count, -count - 1};
  const Tensor x = c.Input(WithSpecials(Random(kTables * c.rows.size())));
  Numbers expected;
  for (int64_t table = 0; table < kTables; ++table) {
    for (const int64_t row : Dims{count / 2, count - 1, 0, count - 1, 0}) {
      const auto begin = x.numbers().begin() + (table * count + row) * width;
      expected.insert(expected.end(), begin, begin + width);
    }
  }
  const Tensor y = c.Output(std::ssize(expected));
  Memory memory;
  OrThrow(Gather({c.type, kTables, c.rows, std::ssize(indices), x.data(),
                  c.Upload(indices, memory), y.data()},
                 c.stream()));
  y.ExpectEqual(expected);
}

void CheckWhere(const Case& c) {
  const auto [count, width] = c.rows;
  std::vector<Dims> shapes = {{count, width}, {1, width}, {count, 1}};
  std::vector<uint8_t> flags;
  for (const double number : Random(c.rows.size(), 0, 3))
    flags.push_back(static_cast<uint8_t>(number));
  Memory memory;
  const uint8_t* condition = c.Upload(flags, memory);
  // Each operand has each shape once.
  for (int turn = 0; turn < 3; ++turn) {
    std::ranges::rotate(shapes, shapes.begin() + 1);
    const Tensor a = c.Input(WithSpecials(Random(shapes[1][0] * shapes[1][1])));
    const Tensor b = c.Input(Random(shapes[2][0] * shapes[2][1]));
    Numbers expected(c.rows.size());
    for (int64_t i = 0; i < c.rows.size(); ++i) {
      const auto in = [&](const Dims& dims) {
        return i / c.rows.width % dims[0] * dims[1] + i % dims[1];
      };
      expected[i] = flags[in(shapes[0])] != 0 ? a.numbers()[in(shapes[1])]
                                              : b.numbers()[in(shapes[2])];
    }
    const Tensor y = c.Output(c.rows.size());
    OrThrow(Where({c.type, shapes[0], shapes[1], shapes[2], condition, a.data(),
                   b.data(), y.data()},
                  c.stream()));
    y.ExpectEqual(expected);
  }
}

}  // namespace graphir::cuda::check
