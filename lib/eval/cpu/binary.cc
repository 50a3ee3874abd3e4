// Operators that work on each element of several tensors, with broadcasting.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <string>

#include "lib/eval/cpu/arithmetic.h"
#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/standard.h"

namespace graphir::cpu {
namespace {

// A function that gives bool gives a tensor of bool; any other, one like `a`.
template <typename T, typename U = T, typename Function>
Tensor Zip(const Tensor& a, const Tensor& b, Function function) {
  constexpr bool kIsTest = std::is_same_v<decltype(function(T(), U())), bool>;
  const Ints dims = BroadcastDims(a.dims(), b.dims());
  const Input<T> left(a);
  const Input<U> right(b);
  const Output<std::conditional_t<kIsTest, bool, T>> result(dims);
  ForEachRun(
      dims,
      {BroadcastStrides(a.dims(), dims), BroadcastStrides(b.dims(), dims)},
      [&](const Run& run) {
        const T* x = left.data() + run.offsets[0];
        const U* y = right.data() + run.offsets[1];
        auto* z = result.data() + run.first;
        // Within a run each operand either advances by one or stands still.
        if (run.steps[1] == 0) {
          std::transform(x, x + run.count, z, [&, fixed = *y](T each) {
            return function(each, fixed);
          });
        } else if (run.steps[0] == 0) {
          std::transform(y, y + run.count, z, [&, fixed = *x](U each) {
            return function(fixed, each);
          });
        } else {
          std::transform(x, x + run.count, y, z, function);
        }
      });
  return result.Finish(kIsTest ? ElementType::kBool : a.element_type());
}

Tensor ZipNumbers(const Tensor& a, const Tensor& b, auto function) {
  RequireSameType(a, b);
  return WithNumber(a, [&]<typename T>(T) { return Zip<T>(a, b, function); });
}

Tensor ZipIntegers(const Tensor& a, const Tensor& b, auto function) {
  RequireSameType(a, b);
  return WithInteger(a, [&]<typename T>(T) { return Zip<T>(a, b, function); });
}

void AddBinary(KernelTable& table, std::string_view names, auto function) {
  Register(table, names, [function](Args& args) {
    args.Return(ZipNumbers(args[0], args[1], function));
  });
}

void AddBitwise(KernelTable& table, std::string_view names, auto function) {
  Register(table, names, [function](Args& args) {
    args.Return(ZipIntegers(args[0], args[1], function));
  });
}

Tensor Fold(Args& args, auto function) {
  Tensor total = args[0];
  for (const Tensor& next : args.Tensors(1))
    total = ZipNumbers(total, next, function);
  return total;
}

// With `fmod` the remainder has the sign of the dividend, else of the divisor.
void Mod(Args& args) {
  const bool fmod = args.Flag("fmod");
  Require(fmod || !IsFloat(args[0].element_type()) || args.opset() >= 28,
          "floats need fmod=1");
  args.Return(ZipNumbers(args[0], args[1], [fmod]<typename T>(T a, T b) -> T {
    if constexpr (std::is_integral_v<T>) {
      const T rest = a - kMultiply(kDivide(a, b), b);
      return !fmod && rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
    } else {
      const T rest = std::fmod(a, b);
      return !fmod && rest != 0 && (rest > 0) != (b > 0) ? rest + b : rest;
    }
  }));
}

template <typename T>
T IntegerPower(T base, int64_t exponent) {
  // 1 / base is 0, 1 or -1, so only the parity of the exponent counts.
  if (exponent < 0)
    return IntegerPower(kDivide(T{1}, base), exponent % 2 == 0 ? 2 : 1);
  T power = 1;
  for (; exponent > 0; exponent /= 2, base = kMultiply(base, base)) {
    if (exponent % 2 == 1) power = kMultiply(power, base);
  }
  return power;
}

Tensor Pow(const Tensor& base, const Tensor& exponent) {
  if (!IsFloat(base.element_type()) && !IsFloat(exponent.element_type())) {
    return WithInteger(base, [&]<typename T>(T) {
      return Zip<T, int64_t>(base, exponent, IntegerPower<T>);
    });
  }
  const auto power = []<typename T>(T x, double y) {
    return y == 2   ? x * x
           : y == 3 ? static_cast<T>(static_cast<double>(x) * x * x)
                    : static_cast<T>(std::pow(x, y));
  };
  if (!IsFloat(base.element_type())) return Zip<double>(base, exponent, power);
  if (exponent.rank() == 0 && NumberOf(exponent) == 2)
    return ZipNumbers(base, base, kMultiply);
  return WithFloat(base, [&]<typename T>(T) {
    return Zip<T, double>(base, exponent, power);
  });
}

void BitShift(Args& args) {
  const auto direction = args.Get<std::string>("direction");
  if (direction != "LEFT" && direction != "RIGHT")
    Unsupported("direction=", direction);
  const bool is_signed = IsSignedInteger(args[0].element_type());
  if (is_signed && args.opset() < 28)
    Unsupported("type ", ToString(args[0].element_type()));
  // A negative count shifts all bits out, as a large one does.
  args.Return(ZipIntegers(
      args[0], args[1],
      [is_signed, left = direction == "LEFT"](uint64_t x,
                                              uint64_t count) -> uint64_t {
        if (is_signed && !left)
          return static_cast<int64_t>(x) >> std::min<uint64_t>(count, 63);
        return count >= 64 ? 0 : left ? x << count : x >> count;
      }));
}

void GeGlu(Args& args) {
  RequireSameType(args[0], args[1]);
  Require(args[0].dims() == args[1].dims(), "its operands' shapes differ");
  WithFloat(args[0], [&]<typename T>(T) {
    // A narrow float is rounded only once.
    const Tensor gate =
        Standard("Gelu", {Convert(args[0], kElementOf<T>)},
                 {{"approximate", args.String("approximate", "none")}});
    args.Return(
        Convert(ZipNumbers(gate, Convert(args[1], kElementOf<T>), kMultiply),
                args[0].element_type()));
  });
}

void Where(Args& args) {
  RequireSameType(args[1], args[2]);
  const Ints dims = BroadcastDims(
      args[0].dims(), BroadcastDims(args[1].dims(), args[2].dims()));
  const Tensor condition =
      Broadcast(Convert(args[0], ElementType::kBool), dims);
  const Tensor sides[] = {Broadcast(args[1], dims), Broadcast(args[2], dims)};
  const size_t width = ElementBytes(args[1]);
  const Block result(args[1].element_type(), dims);
  const std::string_view chosen = condition.bytes();
  const char* bytes[] = {sides[0].bytes().data(), sides[1].bytes().data()};
  for (size_t i = 0; i < chosen.size(); ++i) {
    std::memcpy(result.bytes() + i * width,
                bytes[chosen[i] != 0 ? 0 : 1] + i * width, width);
  }
  args.Return(result.Finish());
}

}  // namespace

void AddBinaryKernels(KernelTable& table) {
  AddBinary(table, "Add", kAdd);
  AddBinary(table, "Sub", kWrapped<std::minus<>>);
  AddBinary(table, "Mul", kMultiply);
  AddBinary(table, "Div", kDivide);
  AddBinary(table, "PRelu", []<typename T>(T x, T slope) {
    return x > 0 ? x : kMultiply(x, slope);
  });
  AddBinary(table, "Equal", std::equal_to<>());
  AddBinary(table, "Greater", std::greater<>());
  AddBinary(table, "GreaterOrEqual", std::greater_equal<>());
  AddBinary(table, "Less", std::less<>());
  AddBinary(table, "LessOrEqual", std::less_equal<>());
  AddBitwise(table, "And BitwiseAnd", std::bit_and<>());
  AddBitwise(table, "Or BitwiseOr", std::bit_or<>());
  AddBitwise(table, "Xor BitwiseXor", std::bit_xor<>());
  Register(table, "BitShift", BitShift);
  Register(table, "Mod", Mod);
  Register(table, "Pow",
           [](Args& args) { args.Return(Pow(args[0], args[1])); });
  Register(table, "Where", Where);
  Register(table, "GeGLU", GeGlu);
  Register(table, "SwiGLU", [](Args& args) {
    Require(args[0].dims() == args[1].dims(), "its operands' shapes differ");
    const Tensor gate =
        Standard("Swish", {args[0]}, {{"alpha", args.Float("alpha", 1)}});
    args.Return(ZipNumbers(gate, args[1], kMultiply));
  });
  Register(table, "Max", [](Args& args) { args.Return(Fold(args, kMax)); });
  Register(table, "Min", [](Args& args) { args.Return(Fold(args, kMin)); });
  Register(table, "Sum", [](Args& args) { args.Return(Fold(args, kAdd)); });
  Register(table, "Mean", [](Args& args) {
    const Tensor sum = Fold(args, kAdd);
    RequireFloat(sum);
    args.Return(ZipNumbers(
        sum, Tensor::Scalar(sum.element_type(), args.num_inputs()), kDivide));
  });
}

}  // namespace graphir::cpu
