#include "passes/fuse/norm/emitter.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"

namespace graphir::norm {
namespace {

using enum ElementType;

// A longer scale of ones is computed, so that the file does not grow by it.
constexpr int64_t kMostStoredOnes = 1 << 14;

// Shape has had `start` for longer than ONNX has had either operator.
constexpr int64_t kShapeStartOpset = 15;

bool IsPositive(Dim size) { return (size - 1).is_never_negative(); }

bool Fits(const Value* parameter, const Norm& norm) {
  if (!parameter) return true;
  const std::span<const Dim> own = parameter->type().dims();
  const std::span<const Dim> whole = norm.x->type().dims();
  if (own.size() > whole.size() || std::ssize(own) < -norm.axes.front())
    return false;
  for (int64_t axis = -std::ssize(own); axis < 0; ++axis) {
    const Dim wanted =
        std::ranges::count(norm.axes, axis) > 0 ? whole.end()[axis] : 1;
    if (own.end()[axis] != wanted || !IsPositive(wanted)) return false;
  }
  return true;
}

// What `value` was widened from. A Cast outside a region is left where it is.
Value* HalfSource(const Value& value, Emitter& emit) {
  const Node* node = value.producer();
  const Graph& graph = emit.rewrite().site().graph();
  if (!node || (graph.parent() && &node->graph() != &graph)) return nullptr;
  const std::optional<CastView> cast = ViewCast(*node);
  if (!cast || cast->input->type().element_type() != kF16) return nullptr;
  emit.rewrite().Cover(*node);
  return cast->input;
}

// The same numbers in float16, or null if it may not hold them.
Value* AsHalf(const Value& value, Emitter& emit) {
  const std::optional<Tensor> data = ViewConstant(value);
  if (!data) return HalfSource(value, emit);
  const std::vector<double> numbers = data->ToDoubles();
  for (const double number : numbers) {
    if (RoundTo(kF16, number) != number) return nullptr;
  }
  return emit.Constant(Tensor::FromDoubles(kF16, data->dims(), numbers));
}

bool EndsAsHalf(const Value& result) {
  if (result.type().element_type() == kF16) return true;
  const Node* user =
      result.has_one_use() ? result.uses().begin()->user() : nullptr;
  const std::optional<CastView> cast = user ? ViewCast(*user) : std::nullopt;
  return cast && cast->to == kF16;
}

// Drops the Casts from and to float16, as the operators compute in float32 by
// themselves. Casts of bfloat16 stay: runtimes often lack the kernels for it.
Norm WithoutCasts(const Norm& norm, Emitter& emit) {
  if (norm.x->type().element_type() != kF32 ||
      !EndsAsHalf(*emit.rewrite().site().output(0)))
    return norm;
  Norm half = norm;
  for (Value** input : {&half.x, &half.scale, &half.bias}) {
    if (!*input) continue;
    *input = AsHalf(**input, emit);
    if (!*input) return norm;
  }
  return half;
}

// Drops the axes of size 1 that only made it broadcast.
Value* Squeezed(Value* parameter, const Ints& axes, Emitter& emit) {
  if (!parameter || parameter->type().rank() == axes.size()) return parameter;
  const int64_t rank = std::ssize(parameter->type().dims());
  if (const std::optional<Tensor> data = ViewConstant(*parameter)) {
    Ints dims;
    for (const int64_t axis : axes) dims.push_back(data->dims().end()[axis]);
    return emit.Constant(data->Reshaped(std::move(dims)));
  }
  Ints others;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(axes, axis - rank) == 0) others.push_back(axis);
  }
  return emit.Squeeze(parameter, others);
}

// Ones with the sizes of the last `count` axes of `x`.
Value* Ones(Value* x, size_t count, Emitter& emit) {
  const ElementType element = x->type().element_type();
  const std::span<const Dim> dims = x->type().dims();
  Ints sizes(count, -1);
  if (dims.size() >= count)
    std::ranges::transform(dims.last(count), sizes.begin(), &Dim::size);
  const absl::StatusOr<int64_t> total = CountElements(sizes);
  if (total.ok() && *total <= kMostStoredOnes) {
    return emit.Constant(
        Tensor::FromDoubles(element, sizes, std::vector<double>(*total, 1)));
  }
  if (emit.opset() < kShapeStartOpset) return nullptr;
  Value* shape = emit.Call(ops::kShape, {x}, {{"start", -std::ssize(sizes)}});
  const double one = 1;
  return emit.Call(ops::kConstantOfShape, {shape},
                   {{"value", Tensor::FromDoubles(element, {1}, {&one, 1})}});
}

bool MayHaveEmptyRows(const Value& x, size_t num_axes) {
  const std::span<const Dim> dims = x.type().dims();
  return dims.size() < num_axes ||
         !std::ranges::all_of(dims.last(num_axes), IsPositive);
}

// ONNX Runtime rejects empty rows, but accepts a tensor with no rows. This
// reshapes [n, 0] to [0, 1], for example, and copies nothing.
Value* AsRowsThatAreNotEmpty(Value* x, int64_t num_axes, Emitter& emit) {
  Value* row = emit.Call(
      ops::kMax,
      {emit.Call(ops::kShape, {x}, {{"start", -num_axes}}), emit.Scalar(1)});
  Value* shape = emit.Concat({emit.List({-1}), row}, 0);
  return emit.Call(ops::kReshape, {x, shape});
}

void RequireWritable(const Norm& norm) {
  const Type& type = norm.x->type();
  Require(type.element_type() != kF64,
          "is in float64, and the operator computes in float32");
  Require(norm.epsilon >= 0 && !std::isinf(RoundTo(kF32, norm.epsilon)),
          "has an epsilon that is negative or not finite");
  Require(std::ranges::count(type.dims(), 0) == 0, "is empty");
}

}  // namespace

bool Norm::IsOverLastAxes() const { return axes.front() == -std::ssize(axes); }

bool Norm::IsOverChannels() const {
  return axes == Ints{1 - std::ssize(x->type().dims())};
}

bool Norm::ParametersFit() const {
  return Fits(scale, *this) && Fits(bias, *this);
}

bool Norm::ParametersAreByChannel() const {
  const std::span<const Dim> dims = x->type().dims();
  return dims.size() > 2 && dims[1].size() > 0 &&
         dims[1].size() <= kMostStoredOnes &&
         Norm{x, {1 - std::ssize(dims)}, epsilon, scale, bias}.ParametersFit();
}

bool Norm::IsOfInstances() const {
  return (scale || bias) && IsOverLastAxes() &&
         axes.size() + 2 == x->type().rank() && ParametersAreByChannel();
}

Value* EmitByChannel(Op op, const Norm& norm, Attributes attributes,
                     Emitter& emit) {
  RequireWritable(norm);
  const ElementType element = ElementOf(norm.x);
  Require(element != kBF16, "needs a bfloat16 kernel, which runtimes lack");
  Require(element != kF16 || op != ops::kInstanceNormalization ||
              !MayHaveEmptyRows(*norm.x, norm.axes.size()),
          "needs static sizes in float16, where an empty image crashes ONNX "
          "Runtime");
  const int64_t channels = DimOf(norm.x, 1).size();
  const auto list = [&](Value* parameter, double usual) {
    if (parameter) return Squeezed(parameter, {1 - RankOf(norm.x)}, emit);
    return emit.Constant(Tensor::FromDoubles(
        element, {channels}, std::vector<double>(channels, usual)));
  };
  attributes.Set("epsilon", norm.epsilon);
  return emit.Call(op, {norm.x, list(norm.scale, 1), list(norm.bias, 0)},
                   std::move(attributes));
}

Value* Emit(Op op, Norm norm, Emitter& emit) {
  norm = WithoutCasts(norm, emit);
  RequireWritable(norm);
  const Type& type = norm.x->type();

  const int64_t rank = std::ssize(type.dims());
  const bool transposes = !norm.IsOverLastAxes();
  Value* x = transposes ? emit.Transpose(norm.x, OrderMoving(rank, 1, rank - 1))
                        : norm.x;
  Value* rows =
      MayHaveEmptyRows(*x, norm.axes.size()) && emit.opset() >= kShapeStartOpset
          ? AsRowsThatAreNotEmpty(x, std::ssize(norm.axes), emit)
          : x;
  Values inputs = {rows, norm.scale ? Squeezed(norm.scale, norm.axes, emit)
                                    : Ones(rows, norm.axes.size(), emit)};
  if (norm.bias) inputs.push_back(Squeezed(norm.bias, norm.axes, emit));
  Value* y =
      emit.Call(op, inputs,
                {{"axis", -std::ssize(norm.axes)}, {"epsilon", norm.epsilon}});
  if (rows != x) y = emit.ReshapeTo(y, emit.Call(ops::kShape, {x}));
  return transposes ? emit.Transpose(y, OrderMoving(rank, rank - 1, 1)) : y;
}

}  // namespace graphir::norm
