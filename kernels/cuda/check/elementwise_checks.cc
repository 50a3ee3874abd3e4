// Checks the kernels that compute each element by itself.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "kernels/cuda/check/checks.h"
#include "kernels/cuda/check/reference.h"

namespace graphir::cuda::check {

Numbers WithSpecials(Numbers x) {
  const Numbers specials = {0, NAN, INFINITY, -INFINITY, 1e-6, 60000, -100};
  if (x.size() > specials.size()) std::ranges::copy(specials, x.begin());
  return x;
}

void CheckUnary(const Case& c) {
  const Tensor x = c.Input(WithSpecials(Random(c.rows.size())));
  for (int i = 0; i <= static_cast<int>(UnaryOp::kTanh); ++i) {
    const UnaryFunction op{static_cast<UnaryOp>(i), -0.25F, 0.5F};
    const Tensor y = c.Output(c.rows.size());
    OrThrow(Unary(op, c.type, c.rows.size(), x.data(), y.data(), c.stream()));
    Numbers expected = x.numbers();
    for (double& number : expected) number = reference::Unary(op, number);
    y.ExpectNear(expected, 1e-30);
  }
}

void CheckCast(const Case& c) {
  const Tensor x = c.Input(WithSpecials(Random(c.rows.size())));
  for (const DataType to : kFloats) {
    const Tensor y = Tensor::Output(c.device, to, c.rows.size(), c.offset);
    OrThrow(Cast(c.type, to, c.rows.size(), x.data(), y.data(), c.stream()));
    y.ExpectEqual(x.numbers());
  }
}

void CheckBinary(const Case& c) {
  const auto [count, width] = c.rows;
  const std::pair<Dims, Dims> shapes[] = {
      {{count, width}, {count, width}},    {{count, width}, {1, width}},
      {{count, 1}, {count, width}},        {{count, width}, {1, 1}},
      {{2, 1, 2, width}, {1, 3, 2, 1}},    {{1, 1}, {count, width}},
      {{1, 2, 1, width}, {2, 2, 1, width}}};
  const auto size_of = [](const Dims& dims) {
    return std::accumulate(dims.begin(), dims.end(), int64_t{1},
                           std::multiplies<>());
  };
  // The pairing of operators with shapes turns from case to case.
  static int turn = 0;
  ++turn;
  for (int i = 0; i <= static_cast<int>(BinaryOp::kSub); ++i) {
    const auto& [a_dims, b_dims] = shapes[(i + turn) % std::size(shapes)];
    const Tensor a = c.Input(WithSpecials(Random(size_of(a_dims))));
    Numbers exponents = Random(size_of(b_dims));
    for (size_t j = 0; j < exponents.size(); j += 2) exponents[j] = 2 + j % 3;
    const Tensor b = c.Input(exponents);
    BinaryArgs args{static_cast<BinaryOp>(i),
                    c.type,
                    a_dims,
                    b_dims,
                    a.data(),
                    b.data(),
                    nullptr};
    const Numbers expected = reference::Binary(args, a.numbers(), b.numbers());
    const Tensor y = c.Output(std::ssize(expected));
    args.y = y.data();
    OrThrow(Binary(args, c.stream()));
    y.ExpectNear(expected, 1e-30);
  }
}

// With no absolute allowance to speak of, the tail must be right as well.
void CheckGelu(const Case& c) {
  const Tensor x = c.Input(WithSpecials(Random(c.rows.size(), -4.5, 4.5)));
  const Tensor bias = c.Input(Random(c.rows.width, -0.5, 0.5));
  for (const auto form :
       {GeluForm::kErf, GeluForm::kTanh, GeluForm::kSigmoid}) {
    for (const bool biased : {false, true}) {
      const Tensor y = c.Output(c.rows.size());
      const GeluArgs args{c.type,  form,     biased ? 1.702F : 1,
                          c.rows,  x.data(), biased ? bias.data() : nullptr,
                          y.data()};
      OrThrow(Gelu(args, c.stream()));
      Numbers expected = x.numbers();
      for (int64_t i = 0; i < c.rows.size(); ++i) {
        if (biased) expected[i] += bias.numbers()[i % c.rows.width];
        expected[i] = reference::Gelu(form, args.alpha, expected[i]);
      }
      y.ExpectNear(expected, 1e-30);
    }
  }
}

}  // namespace graphir::cuda::check
