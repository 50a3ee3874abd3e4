// These restate lib/ivit/arithmetic.h, and give the same bits. A function
// cannot fail, so for a scale or gamma that the kernels refuse, y is NaN.

#include "lib/onnx/ivit_bodies.h"

#include <cmath>
#include <limits>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "graphir/ir/builder.h"
#include "graphir/ops/ivit.h"
#include "graphir/ops/standard.h"
#include "lib/ivit/arithmetic.h"

namespace graphir::ivit {
namespace {

using enum ElementType;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// A formula over int64 and float64 tensors. Nothing is written before Emit, so
// that the order of the nodes does not depend on the compiler.
class Term {
 public:
  Term(Op op, std::vector<Term> inputs, Attributes attributes = {})
      : state_(std::make_shared<State>(op, std::move(inputs),
                                       std::move(attributes))) {}
  explicit Term(Tensor data)
      : Term(ops::kConstant, {}, {{"value", std::move(data)}}) {}
  explicit Term(Value& value) : Term(ops::kIdentity, {}) {
    state_->value = &value;
  }
  // NOLINTBEGIN(google-explicit-constructor)
  Term(std::integral auto number) : Term(Tensor::Scalar(kI64, number)) {}
  Term(double number) : Term(Tensor::Scalar(kF64, number)) {}
  // NOLINTEND(google-explicit-constructor)

  Value& Emit(const Builder& builder) const {
    if (!state_->value) {
      std::vector<Value*> inputs;
      for (const Term& input : state_->inputs)
        inputs.push_back(&input.Emit(builder));
      state_->value = builder.Call(state_->op, inputs, state_->attributes);
    }
    return *state_->value;
  }

 private:
  struct State {
    Op op;
    std::vector<Term> inputs;
    Attributes attributes;
    Value* value = nullptr;
  };
  std::shared_ptr<State> state_;
};

Term Call(std::string_view name, std::vector<Term> inputs) {
  return {Op(name), std::move(inputs)};
}

Term operator+(const Term& a, const Term& b) { return Call("Add", {a, b}); }
Term operator-(const Term& a, const Term& b) { return Call("Sub", {a, b}); }
Term operator*(const Term& a, const Term& b) { return Call("Mul", {a, b}); }
// Between integers it rounds towards zero.
Term operator/(const Term& a, const Term& b) { return Call("Div", {a, b}); }
// With the sign of the divisor.
Term operator%(const Term& a, const Term& b) { return Call("Mod", {a, b}); }
Term operator<(const Term& a, const Term& b) { return Call("Less", {a, b}); }

Term Where(const Term& condition, const Term& a, const Term& b) {
  return Call("Where", {condition, a, b});
}
// Both give `bound` for a NaN.
Term AtMost(const Term& a, const Term& bound) {
  return Where(a < bound, a, bound);
}
Term AtLeast(const Term& a, const Term& bound) {
  return Where(bound < a, a, bound);
}
Term FloorDiv(const Term& a, const Term& b) { return (a - a % b) / b; }
Term To(ElementType element, const Term& a) {
  return {ops::kCast, {a}, {{"to", element}}};
}
Term List(int64_t only) { return Term(Tensor::Int64s({only})); }
Term RowSum(const Term& a) { return Call("ReduceSum", {a, List(-1)}); }
Term Reciprocal(const Term& sum) { return kDividend / AtMost(sum, kDividend); }

// BitShift takes no signed integers, and Pow need not be exact.
Term TwoToThe(const Term& exponent) {
  std::vector<int64_t> powers;
  for (int i = 0; i <= Exponential::kMaxShift; ++i)
    powers.push_back(int64_t{1} << i);
  return Call("Gather", {Term(Tensor::Int64s(powers)), exponent});
}

Term UnitOf(const Term& scale) {
  const Term unit = Call("Ceil", {1.0 / scale});
  return To(kI64, AtLeast(unit, 1.0));
}

Term ShiftExp(const Term& d, const Term& unit, int64_t headroom) {
  const Term t =
      AtLeast(d + FloorDiv(d, 2) - FloorDiv(d, 16), -headroom * unit);
  const Term q = FloorDiv(0 - t, unit);
  const Term shift = AtMost(headroom - q, Exponential::kMaxShift);
  return (2 * unit + (t + q * unit)) * TwoToThe(shift) / 2;
}

class BodyWriter {
 public:
  BodyWriter(Function& function, int64_t opset)
      : function_(function),
        opset_(opset),
        given_x_(function.body().AddInput("x")),
        x_(To(kF64, given_x_)),
        scale_(Call("Reshape", {RealInput("scale"), List(1)})) {}

  void WriteShiftMax() {
    const Term scale = ScaleFrom(kMinShiftScale);
    const Term steps = Steps(scale, kMaxShiftInput);
    const Term bits = Bits();
    const Term e = ShiftExp(To(kI64, steps - RowMax(steps)), UnitOf(scale),
                            ShiftMax::kHeadroom);
    const Term factor = Reciprocal(AtLeast(RowSum(e), 1));
    // The scale sets only its shape, and whether it is NaN.
    const Term out_scale = (scale * 0.0 + 1.0) / To(kF64, TwoToThe(bits - 1));
    Return(To(kF64, e * factor / TwoToThe(32 - bits)), out_scale);
  }

  void WriteShiftGelu() {
    const Term scale = ScaleFrom(kMinShiftScale);
    const Term steps = Steps(scale, kMaxShiftInput);
    const Term bits = Bits();
    const Term i = To(kI64, steps);
    const Term max = To(kI64, RowMax(steps));
    const Term unit = UnitOf(ShiftGelu::kSigmoidRate * scale);
    const Term e = ShiftExp(i - max, unit, ShiftGelu::kHeadroom);
    const Term z = ShiftExp(0 - max, unit, ShiftGelu::kHeadroom);
    const Term gate = e * Reciprocal(e + z) / TwoToThe(32 - bits);
    Return(To(kF64, i * gate), scale / To(kF64, TwoToThe(bits - 1)));
  }

  void WriteILayerNorm() {
    const Term gamma = RealInput("gamma");
    const Term beta = RealInput("beta");
    const Term scale = ScaleFrom(std::numeric_limits<double>::denorm_min());
    const Term i = To(kI64, Steps(scale, kMaxNormInput));
    const Term width = AtLeast(Term(ops::kShape, {x_}, {{"start", -1}}), 1);
    const Term sum = RowSum(i);
    const Term below = FloorDiv(sum, width);
    const Term c =
        i - (below + To(kI64, width < 2 * (sum % width) + below % 2));
    const Term squares = RowSum(c * c);
    Term root = ILayerNorm::kFirstRoot;
    for (int step = 0; step < ILayerNorm::kRootSteps; ++step)
      root = (root + squares / root) / 2;
    // A runtime's float32 root need not be the nearest; this one is.
    const Term step =
        To(kF64, To(kF32, Call("Sqrt", {To(kF64, width)}))) * 0x1p-30;
    const Term bias = Call("Floor", {beta / gamma / step});
    Return(To(kF64, FloorDiv(c * Reciprocal(root), 2)) + bias,
           step * gamma + scale * 0.0);
  }

 private:
  Term RealInput(const char* name) const {
    return To(kF64, Term(function_.body().AddInput(name)));
  }

  Term Bits() const {
    function_.defaults().Set("bits", kDefaultBits);
    return {ops::kConstant,
            {},
            {{"value_int", ParameterRef{"bits", AttributeKind::kInt}}}};
  }

  // NaN unless it is finite and at least `least`.
  Term ScaleFrom(double least) const {
    return Where(scale_ < least, kNan, Where(scale_ < HUGE_VAL, scale_, kNan));
  }

  // Quantize, with the result still a float64.
  Term Steps(const Term& scale, int64_t limit) const {
    const auto bound = static_cast<double>(limit);
    return AtMost(AtLeast(Call("Round", {x_ / scale}), -bound), bound);
  }

  Term RowMax(const Term& a) const {
    if (opset_ >= 18) return Call("ReduceMax", {a, List(-1)});
    return {Op("ReduceMax"), {a}, {{"axes", std::vector<int64_t>{-1}}}};
  }

  void Return(const Term& steps, const Term& out_scale) const {
    const Term has_nan = 0 < RowSum(To(kI64, Call("IsNaN", {x_})));
    Output("y", Where(has_nan, kNan, steps * out_scale));
    Output("out_scale", out_scale);
  }

  void Output(const char* name, const Term& real) const {
    Graph& body = function_.body();
    body.AddOutput(Call("CastLike", {real, given_x_}).Emit(Builder(body)))
        .set_name(name);
  }

  Function& function_;
  const int64_t opset_;
  const Term given_x_;
  const Term x_;
  const Term scale_;
};

}  // namespace

bool HasBody(Op op) {
  return op == ops::kShiftMax || op == ops::kShiftGelu ||
         op == ops::kILayerNorm;
}

Function& AddBody(Op op, int64_t opset, Module& module) {
  Function& function = module.AddFunction(op);
  function.opsets().Set("", opset);
  BodyWriter writer(function, opset);
  if (op == ops::kShiftMax) writer.WriteShiftMax();
  if (op == ops::kShiftGelu) writer.WriteShiftGelu();
  if (op == ops::kILayerNorm) writer.WriteILayerNorm();
  return function;
}

}  // namespace graphir::ivit
