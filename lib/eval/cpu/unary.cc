// Operators that work on each element of one tensor.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <optional>

#include "lib/eval/cpu/array.h"
#include "lib/eval/cpu/kernels.h"
#include "lib/eval/cpu/vector_math.h"

namespace graphir::cpu {
namespace {

// A function that gives bool gives a tensor of bool; any other keeps the type.
template <typename T, typename Function>
Tensor Map(const Tensor& x, Function function) {
  constexpr bool kIsTest = std::is_same_v<decltype(function(T())), bool>;
  const Input<T> in(x);
  const Output<std::conditional_t<kIsTest, bool, T>> out(x.dims());
  std::transform(in.data(), in.data() + in.size(), out.data(), function);
  return out.Finish(kIsTest ? ElementType::kBool : x.element_type());
}

void MapFloats(Args& args, auto function) {
  args.Return(WithFloat(
      args[0], [&]<typename T>(T) { return Map<T>(args[0], function); }));
}

// `exact` is for float64; narrower floats take the vector form.
Tensor MapFloats(const Tensor& x, VectorFunction vector,
                 double (*exact)(double)) {
  return WithFloat(x, [&]<typename T>(T) {
    if constexpr (std::is_same_v<T, float>) {
      const Output<float> y(x.dims());
      MapVectors(vector, Input<float>(x).data(), y.data(), y.size());
      return y.Finish(x.element_type());
    } else {
      return Map<double>(x, exact);
    }
  });
}

void AddFloat(KernelTable& table, std::string_view name, auto function) {
  Register(table, name, [function](Args& args) { MapFloats(args, function); });
}

void AddFloat(KernelTable& table, std::string_view name, VectorFunction vector,
              double (*exact)(double)) {
  Register(table, name,
           [=](Args& args) { args.Return(MapFloats(args[0], vector, exact)); });
}

void AddNumber(KernelTable& table, std::string_view name, auto function) {
  Register(table, name, [function](Args& args) {
    args.Return(WithNumber(
        args[0], [&]<typename T>(T) { return Map<T>(args[0], function); }));
  });
}

// For an operator whose only attribute is `alpha`.
void AddWithAlpha(KernelTable& table, std::string_view name, float fallback,
                  auto function) {
  Register(table, name, [=](Args& args) {
    MapFloats(args,
              [function, alpha = args.Float("alpha", fallback)]<typename T>(
                  T x) -> T { return function(x, T{alpha}); });
  });
}

// Neither of these two overflows.
template <typename T>
T Sigmoid(T x) {
  const T small = std::exp(-std::abs(x));
  return (x >= 0 ? 1 : small) / (1 + small);
}

template <typename T>
T Softplus(T x) {
  return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
}

template <typename T>
T Negated(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

Tensor Gelu(const Tensor& input, std::string_view approximate) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  if (approximate == "none") {
    return MapFloats(input, VectorFunction::kGelu,
                     [](double x) { return x * std::erfc(-x / sqrt2) / 2; });
  }
  if (approximate != "tanh") Unsupported("approximate=", approximate);
  return MapFloats(input, VectorFunction::kTanhGelu, [](double x) {
    return x *
           (1 + std::tanh(sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x))) / 2;
  });
}

void Clip(Args& args) {
  const auto bound = [&](std::string_view name,
                         size_t index) -> std::optional<Tensor> {
    if (const auto* number = args.Find<float>(name))
      return Tensor::Scalar(ElementType::kF32, *number);
    const Tensor* input = args.Optional(index);
    Require(!input || input->num_elements() == 1, "its ", name,
            " is not one number");
    return input ? std::optional(*input) : std::nullopt;
  };
  const std::optional<Tensor> low = bound("min", 1);
  const std::optional<Tensor> high = bound("max", 2);
  args.Return(WithNumber(args[0], [&]<typename T>(T) {
    const T least = low ? Input<T>(*low)[0] : 0;
    const T most = high ? Input<T>(*high)[0] : 0;
    // Where the bounds cross, the upper one wins.
    return Map<T>(args[0], [&](T x) {
      if (low && x < least) x = least;
      return high && x > most ? most : x;
    });
  }));
}

void CastTo(Args& args, ElementType element) {
  // These two are for 8-bit floats, which Convert refuses.
  args.Flag("saturate");
  args.String("round_mode", "");
  args.Return(Convert(args[0], element));
}

void BitCast(Args& args) {
  const Tensor& x = args[0];
  const ElementType from = x.element_type();
  // Not TypeAttribute: a run in float64 must read the same bits, and the
  // interpreter widens the result.
  const int64_t number = args.Int("to");
  const std::optional<ElementType> to = ElementTypeFromNumber(number);
  if (!to || BitWidth(*to) == 0) Unsupported("to=", number);
  if (IsFloat(from) &&
      args.context().ResultType(ElementType::kF32) != ElementType::kF32)
    Unsupported("reading the bits of a float that the run has widened");
  Require(BitWidth(from) == BitWidth(*to), ToString(from), " and ",
          ToString(*to), " differ in width");
  const Block y(*to, x.dims());
  std::ranges::copy(x.bytes(), y.bytes());
  if (to == ElementType::kBool && std::ranges::any_of(x.bytes(), [](char byte) {
        return byte != 0 && byte != 1;
      }))
    Unsupported("a bool that is neither 0 nor 1");
  args.Return(y.Finish());
}

void AddFunctions(KernelTable& table) {
  AddFloat(table, "Acos", [](auto x) { return std::acos(x); });
  AddFloat(table, "Acosh", [](auto x) { return std::acosh(x); });
  AddFloat(table, "Asin", [](auto x) { return std::asin(x); });
  AddFloat(table, "Asinh", [](auto x) { return std::asinh(x); });
  AddFloat(table, "Atan", [](auto x) { return std::atan(x); });
  AddFloat(table, "Atanh", [](auto x) { return std::atanh(x); });
  AddFloat(table, "Ceil", [](auto x) { return std::ceil(x); });
  AddFloat(table, "Cos", [](auto x) { return std::cos(x); });
  AddFloat(table, "Cosh", [](auto x) { return std::cosh(x); });
  AddFloat(table, "Erf", VectorFunction::kErf,
           [](double x) { return std::erf(x); });
  AddFloat(table, "Exp", VectorFunction::kExp,
           [](double x) { return std::exp(x); });
  AddFloat(table, "Expm1", [](auto x) { return std::expm1(x); });
  AddFloat(table, "Floor", [](auto x) { return std::floor(x); });
  AddFloat(table, "IsNaN", [](auto x) { return std::isnan(x); });
  AddFloat(table, "Log", [](auto x) { return std::log(x); });
  AddFloat(table, "Log1p", [](auto x) { return std::log1p(x); });
  AddFloat(table, "Reciprocal", [](auto x) { return 1 / x; });
  AddFloat(table, "Round", [](auto x) { return std::nearbyint(x); });
  AddFloat(table, "Sin", [](auto x) { return std::sin(x); });
  AddFloat(table, "Sinh", [](auto x) { return std::sinh(x); });
  AddFloat(table, "Sqrt", [](auto x) { return std::sqrt(x); });
  AddFloat(table, "Tan", [](auto x) { return std::tan(x); });
  AddFloat(table, "Tanh", VectorFunction::kTanh,
           [](double x) { return std::tanh(x); });
  AddNumber(table, "Abs", [](auto x) {
    return x > 0 ? x : x == 0 ? 0 : Negated(x);
  });
  AddNumber(table, "Neg", [](auto x) { return Negated(x); });
  AddNumber(table, "Not", [](auto x) { return x == 0; });
  AddNumber(table, "Sign", []<typename T>(T x) {
    return x > 0 ? T{1} : std::less<T>()(x, 0) ? Negated(T{1}) : x;
  });
  Register(table, "BitwiseNot", [](Args& args) {
    args.Return(WithInteger(args[0], [&]<typename T>(T) {
      return Map<T>(args[0], std::bit_not<T>());
    }));
  });
  Register(table, "IsInf", [](Args& args) {
    const bool negative = args.Flag("detect_negative", true);
    const bool positive = args.Flag("detect_positive", true);
    MapFloats(args, [=](auto x) {
      return std::isinf(x) && (x < 0 ? negative : positive);
    });
  });
}

void AddActivations(KernelTable& table) {
  AddNumber(table, "Relu", []<typename T>(T x) { return std::max<T>(x, 0); });
  AddFloat(table, "Sigmoid", VectorFunction::kSigmoid,
           [](double x) { return Sigmoid(x); });
  AddFloat(table, "Softplus", [](auto x) { return Softplus(x); });
  AddFloat(table, "Softsign", [](auto x) { return x / (1 + std::abs(x)); });
  AddFloat(table, "Mish", [](auto x) { return x * std::tanh(Softplus(x)); });
  AddFloat(table, "HardSwish", []<typename T>(T x) {
    return x * (std::clamp<T>(x + 3, 0, 6) / 6);
  });
  AddWithAlpha(table, "Celu", 1, [](auto x, auto a) {
    return x < 0 ? a * std::expm1(x / a) : x;
  });
  AddWithAlpha(table, "Elu", 1,
               [](auto x, auto a) { return x < 0 ? a * std::expm1(x) : x; });
  AddWithAlpha(table, "LeakyRelu", 0.01F,
               [](auto x, auto a) { return x < 0 ? a * x : x; });
  AddWithAlpha(table, "ThresholdedRelu", 1,
               [](auto x, auto a) { return x > a ? x : 0; });
  AddWithAlpha(table, "Swish", 1,
               [](auto x, auto a) { return x * Sigmoid(a * x); });
  Register(table, "Gelu", [](Args& args) {
    args.Return(Gelu(args[0], args.String("approximate", "none")));
  });
  Register(table, "HardSigmoid", [](Args& args) {
    const float alpha = args.Float("alpha", 0.2F);
    const float beta = args.Float("beta", 0.5F);
    MapFloats(args, [=]<typename T>(T x) {
      return std::clamp<T>(alpha * x + beta, 0, 1);
    });
  });
  Register(table, "Selu", [](Args& args) {
    const float alpha = args.Float("alpha", 1.6732632F);
    const float gamma = args.Float("gamma", 1.050701F);
    MapFloats(args, [=](auto x) {
      return gamma * (x > 0 ? x : alpha * std::expm1(x));
    });
  });
  Register(table, "Shrink", [](Args& args) {
    const float bias = args.Float("bias", 0);
    const float lambda = args.Float("lambd", 0.5F);
    MapFloats(args, [=](auto x) {
      return x < -lambda ? x + bias : x > lambda ? x - bias : 0;
    });
  });
}

}  // namespace

void AddUnaryKernels(KernelTable& table) {
  AddFunctions(table);
  AddActivations(table);
  Register(table, "BitCast", BitCast);
  Register(table, "Clip", Clip);
  Register(table, "Cast", [](Args& args) {
    CastTo(args, args.TypeAttribute("to", ElementType::kUnknown));
  });
  Register(table, "CastLike",
           [](Args& args) { CastTo(args, args[1].element_type()); });
}

}  // namespace graphir::cpu
