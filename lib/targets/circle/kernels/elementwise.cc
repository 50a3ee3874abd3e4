// Arithmetic, comparisons, activations and casts.

#include <algorithm>
#include <cmath>

#include "graphir/ops/circle_tensors.h"
#include "lib/targets/circle/kernels/kernels.h"

namespace graphir::cpu::circle {
namespace {

struct Twin {
  std::string_view circle;
  std::string_view standard;
  size_t num_inputs;
};

// The views have a list like this. The two stay apart, so that a mistake in
// that one fails the check of a rewrite.
constexpr Twin kTwins[] = {
    {"ABS", "Abs", 1},
    {"CEIL", "Ceil", 1},
    {"COS", "Cos", 1},
    {"ELU", "Elu", 1},
    {"EXP", "Exp", 1},
    {"FLOOR", "Floor", 1},
    {"HARD_SWISH", "HardSwish", 1},
    {"LOG", "Log", 1},
    {"LOGICAL_NOT", "Not", 1},
    {"LOGISTIC", "Sigmoid", 1},
    {"NEG", "Neg", 1},
    {"RELU", "Relu", 1},
    {"ROUND", "Round", 1},
    {"SIGN", "Sign", 1},
    {"SIN", "Sin", 1},
    {"SQRT", "Sqrt", 1},
    {"TANH", "Tanh", 1},
    {"ADD", "Add", 2},
    {"BITWISE_XOR", "BitwiseXor", 2},
    {"DIV", "Div", 2},
    {"EQUAL", "Equal", 2},
    {"GREATER", "Greater", 2},
    {"GREATER_EQUAL", "GreaterOrEqual", 2},
    {"LESS", "Less", 2},
    {"LESS_EQUAL", "LessOrEqual", 2},
    {"LOGICAL_AND", "And", 2},
    {"LOGICAL_OR", "Or", 2},
    {"MAXIMUM", "Max", 2},
    {"MINIMUM", "Min", 2},
    {"MUL", "Mul", 2},
    {"POW", "Pow", 2},
    {"PRELU", "PRelu", 2},
    {"SUB", "Sub", 2},
    {"SELECT_V2", "Where", 3},
};

void DefineClip(KernelTable& table, std::string_view name, double low,
                double high) {
  Define(table, name,
         [=](Args& args) { args.Return(Clipped(args[0], low, high)); });
}

// It has the sign of the divisor.
Tensor FloorMod(const Tensor& a, const Tensor& b) {
  if (!IsFloat(a.element_type())) return Standard("Mod", {a, b});
  const Tensor rest = Standard("Mod", {a, b}, {{"fmod", 1}});
  const Tensor signs =
      Standard("Mul", {Standard("Sign", {rest}), Standard("Sign", {b})});
  return Standard("Where", {Standard("Less", {signs, ScalarLike(a, 0)}),
                            Standard("Add", {rest, b}), rest});
}

// LiteRT divides in float64, so a quotient is not rounded up to a whole number.
Tensor FloorDiv(const Tensor& a, const Tensor& b) {
  if (IsFloat(a.element_type())) {
    RequireSameType(a, b);
    const Tensor quotient = Standard(
        "Div", {Convert(a, ElementType::kF64), Convert(b, ElementType::kF64)});
    return Convert(Standard("Floor", {quotient}), a.element_type());
  }
  // Taking the remainder off first would overflow near the least integer.
  const Tensor rounds_up = Standard(
      "Not", {Standard("Equal", {FloorMod(a, b),
                                 Standard("Mod", {a, b}, {{"fmod", 1}})})});
  return Standard(
      "Sub", {Standard("Div", {a, b}), Convert(rounds_up, a.element_type())});
}

// LiteRT clamps the count to the type's width.
void RightShift(Args& args) {
  RequireSameType(args[0], args[1]);
  const ElementType element = args[0].element_type();
  Require(IsInteger(element) && BitWidth(element) <= 32,
          "it needs integers of up to 32 bits");
  const Tensor counts =
      Clipped(Convert(args[1], ElementType::kF64), 0, BitWidth(element) - 1);
  const Tensor powers = Standard("Pow", {ScalarLike(counts, 2), counts});
  args.Return(
      Convert(FloorDiv(Convert(args[0], ElementType::kF64), powers), element));
}

// A list of conditions chooses along the first axis.
void Select(Args& args) {
  Ints dims = args[0].dims();
  if (dims.size() == 1 && args[1].rank() > 1) dims.resize(args[1].rank(), 1);
  args.Return(Standard("Where", {Reshaped(args[0], dims), args[1], args[2]}));
}

// Runtimes go by the type of the result, not by the options.
void Cast(Args& args) {
  args.context().attribute("in_data_type");
  args.context().attribute("out_data_type");
  const Value* result = args.context().node().output(0);
  const ElementType element =
      result ? result->declared_type().element_type() : ElementType::kUnknown;
  if (element == ElementType::kUnknown)
    Unsupported("a result of no declared type");
  args.Return(Standard("Cast", {args[0]},
                       {{"to", args.context().ResultType(element)}}));
}

void Dequantize(Args& args) {
  RequireFloat(args[0]);
  args.Return(Convert(args[0], args.context().ResultType(ElementType::kF32)));
}

void Atan2(Args& args) {
  RequireSameType(args[0], args[1]);
  Require(args[0].dims() == args[1].dims(), "its inputs differ in shape");
  WithFloat(args[0], [&]<typename T>(T) {
    const Input<T> y(args[0]);
    const Input<T> x(args[1]);
    const Output<T> angles(args[0].dims());
    for (int64_t i = 0; i < y.size(); ++i) angles[i] = std::atan2(y[i], x[i]);
    args.Return(angles.Finish(args[0].element_type()));
  });
}

void Bucketize(Args& args) {
  const auto bounds = args.Get<std::vector<float>>("boundaries");
  Require(std::ranges::is_sorted(bounds), "its boundaries are not sorted");
  const Input<double> x(args[0]);
  const Output<int64_t> buckets(args[0].dims());
  for (int64_t i = 0; i < x.size(); ++i)
    buckets[i] = std::ranges::upper_bound(bounds, x[i]) - bounds.begin();
  args.Return(buckets.Finish(ElementType::kI32));
}

// The range is shifted so that zero is one of its levels.
void FakeQuant(Args& args) {
  const int64_t bits = args.Int("num_bits", 0);
  const float min = args.Float("min", 0);
  const float max = args.Float("max", 0);
  Require(bits > 0 && bits <= 16 && min < max, "its range has no levels");
  const auto top = static_cast<float>((1 << bits) - 1);
  const float step = (max - min) / top;
  const float zero = std::round(std::clamp(-min / step, 0.0F, top));
  WithFloat(args[0], [&]<typename T>(T) {
    const Input<T> x(args[0]);
    const Output<T> y(args[0].dims());
    for (int64_t i = 0; i < x.size(); ++i)
      y[i] =
          (std::round(std::clamp<T>(x[i] / step + zero, 0, top)) - zero) * step;
    args.Return(y.Finish(args[0].element_type()));
  });
}

}  // namespace

void AddElementwiseKernels(KernelTable& table) {
  for (const Twin& twin : kTwins) {
    Define(table, twin.circle, [twin](Args& args) {
      std::vector<Datum> inputs;
      for (size_t i = 0; i < twin.num_inputs; ++i) inputs.emplace_back(args[i]);
      args.Return(Activated(args, Standard(twin.standard, inputs)));
    });
  }
  DefineClip(table, "RELU6", 0, 6);
  DefineClip(table, "RELU_0_TO_1", 0, 1);
  DefineClip(table, "RELU_N1_TO_1", -1, 1);
  Define(table, "ADD_N", [](Args& args) {
    const std::vector<Tensor> terms = args.Tensors();
    args.Return(Standard("Sum", {terms.begin(), terms.end()}));
  });
  Define(table, "ATAN2", Atan2);
  Define(table, "BUCKETIZE", Bucketize);
  Define(table, "CAST", Cast);
  Define(table, "DEQUANTIZE", Dequantize);
  Define(table, "FAKE_QUANT", FakeQuant);
  Define(table, "FLOOR_DIV",
         [](Args& args) { args.Return(FloorDiv(args[0], args[1])); });
  Define(table, "FLOOR_MOD",
         [](Args& args) { args.Return(FloorMod(args[0], args[1])); });
  Define(table, "GELU", [](Args& args) {
    args.Return(Standard(
        "Gelu", {args[0]},
        {{"approximate", args.Flag("approximate") ? "tanh" : "none"}}));
  });
  Define(table, "LEAKY_RELU", [](Args& args) {
    args.Return(
        Standard("LeakyRelu", {args[0]}, {{"alpha", args.Float("alpha", 0)}}));
  });
  Define(table, "NOT_EQUAL", [](Args& args) {
    args.Return(Standard("Not", {Standard("Equal", {args[0], args[1]})}));
  });
  Define(table, "QUANTIZE", [](Args& args) {
    const Value* result = args.context().node().output(0);
    if (!result || !graphir::circle::IsQuantized(*result))
      Unsupported("a result with no scale");
    args.Return(args[0]);
  });
  Define(table, "RIGHT_SHIFT", RightShift);
  Define(table, "RSQRT", [](Args& args) {
    args.Return(Standard("Reciprocal", {Standard("Sqrt", {args[0]})}));
  });
  Define(table, "SELECT", Select);
  Define(table, "SQUARE",
         [](Args& args) { args.Return(Standard("Mul", {args[0], args[0]})); });
  Define(table, "SQUARED_DIFFERENCE", [](Args& args) {
    const Tensor difference = Standard("Sub", {args[0], args[1]});
    args.Return(Standard("Mul", {difference, difference}));
  });
  Define(table, "ZEROS_LIKE", [](Args& args) {
    args.Return(Broadcast(ScalarLike(args[0], 0), args[0].dims()));
  });
  Define(table, "custom.Erf custom.FlexErf", [](Args& args) {
    args.context().attribute("custom_options");  // They repeat the type.
    args.Return(Standard("Erf", {args[0]}));
  });
}

}  // namespace graphir::cpu::circle
