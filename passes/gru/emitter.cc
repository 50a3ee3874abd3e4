#include "passes/gru/emitter.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "graphir/ops/standard.h"
#include "passes/common/emit.h"
#include "passes/common/values.h"

namespace graphir::gru {
namespace {

using Dims = std::vector<Dim>;

const Op kGru("GRU");
const Op kPad("Pad");

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

Dims DimsOf(const Steps& steps) {
  return {steps.count, steps.shape.rows, steps.shape.columns};
}

bool AreKnownEqual(Dim a, Dim b) { return a.is_known() && a == b; }

bool AreOnes(std::span<const Dim> dims) {
  return std::ranges::all_of(dims, [](Dim dim) { return dim == 1; });
}

// The sizes other than 1, with -1 for each that is not static.
std::vector<int64_t> Outline(std::span<const Dim> dims) {
  std::vector<int64_t> sizes;
  for (const Dim dim : dims) {
    if (dim != 1) sizes.push_back(dim.is_static() ? dim.size() : -1);
  }
  return sizes;
}

// Which of the 1s of `longer` must go to leave `shorter`, if that is enough.
std::optional<std::vector<int64_t>> ExtraAxes(std::span<const Dim> longer,
                                              std::span<const Dim> shorter) {
  std::vector<int64_t> axes;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    const bool is_one = longer[axis] == 1;
    if (matched < shorter.size() && is_one == (shorter[matched] == 1)) {
      ++matched;
    } else if (is_one) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  if (matched != shorter.size()) return std::nullopt;
  return axes;
}

}  // namespace

Value* Emitter::Pick(Value* tensor, int64_t index) {
  return rewrite_.Emit(ops::kGather, {tensor, EmitInt(rewrite_, index)});
}

Value* Emitter::Slice(Value* tensor, int64_t begin, int64_t end, int64_t step) {
  std::vector<Value*> inputs = {tensor, EmitInts(rewrite_, {begin}),
                                EmitInts(rewrite_, {end}),
                                EmitInts(rewrite_, {0})};
  if (step != 1) inputs.push_back(EmitInts(rewrite_, {step}));
  return rewrite_.Emit(ops::kSlice, std::move(inputs));
}

// Sizes that are not static are taken to be the same on both sides.
Value* Emitter::Reshape(Value* tensor, std::span<const Dim> from,
                        std::span<const Dim> to) {
  const bool moves_only_ones = Outline(from) == Outline(to);
  if (const auto axes = moves_only_ones ? ExtraAxes(from, to) : std::nullopt) {
    if (axes->empty()) return tensor;
    return rewrite_.Emit(ops::kSqueeze, {tensor, EmitInts(rewrite_, *axes)});
  }
  if (const auto axes = moves_only_ones ? ExtraAxes(to, from) : std::nullopt)
    return rewrite_.Emit(ops::kUnsqueeze, {tensor, EmitInts(rewrite_, *axes)});
  std::vector<int64_t> sizes;
  for (const Dim dim : to) sizes.push_back(dim.is_static() ? dim.size() : -1);
  if (std::ranges::count(sizes, -1) <= 1)
    return rewrite_.Emit(ops::kReshape, {tensor, EmitInts(rewrite_, sizes)});
  if (!moves_only_ones)
    rewrite_.Refuse("needs a static batch size or sequence length");
  tensor = rewrite_.Emit(ops::kSqueeze,
                         {tensor, EmitInts(rewrite_, UnitAxes(from))});
  return rewrite_.Emit(ops::kUnsqueeze,
                       {tensor, EmitInts(rewrite_, UnitAxes(to))});
}

Steps Emitter::Take(Value* sequence, size_t axis, bool reversed) {
  const std::span<const Dim> whole = sequence->type().dims();
  Steps steps{sequence, whole[axis],
              StepShape(*sequence, axis).value_or(MatrixShape()), reversed};
  Dims dims(whole.begin(), whole.end());
  if (steps.count != 1 && !AreOnes(whole.first(axis))) {
    std::vector<int64_t> order(whole.size());
    std::iota(order.begin(), order.end(), 0);
    const auto time = order.begin() + static_cast<ptrdiff_t>(axis);
    std::rotate(order.begin(), time, time + 1);
    std::ranges::transform(order, dims.begin(),
                           [&](int64_t from) { return whole[from]; });
    sequence = rewrite_.Emit(ops::kTranspose, {sequence}, {{"perm", order}});
  }
  steps.tensor = Reshape(sequence, dims, DimsOf(steps));
  return steps;
}

Steps Emitter::Narrow(Steps steps, int64_t first, int64_t count) {
  if (first == 0 && steps.count == count) return steps;
  if (steps.count.is_static()) {
    steps.tensor = Slice(steps.tensor, first, first + count);
  } else {
    // A sequence that is too short must still be an error, and Slice clamps.
    std::vector<int64_t> indices(count);
    std::iota(indices.begin(), indices.end(), first);
    steps.tensor = rewrite_.Emit(ops::kGather,
                                 {steps.tensor, EmitInts(rewrite_, indices)});
  }
  steps.count = count;
  return steps;
}

Steps Emitter::AsOneStep(Value* matrix) {
  Steps step{matrix, 1, AsMatrix(*matrix).value_or(MatrixShape())};
  step.tensor = Reshape(matrix, matrix->type().dims(), DimsOf(step));
  return step;
}

Steps Emitter::Stack(std::span<Value* const> matrices) {
  Steps steps = AsOneStep(matrices.front());
  if (matrices.size() == 1) return steps;
  std::vector<Value*> parts = {steps.tensor};
  for (Value* matrix : matrices.subspan(1))
    parts.push_back(AsOneStep(matrix).tensor);
  steps.count = std::ssize(parts);
  steps.tensor = rewrite_.Emit(ops::kConcat, std::move(parts), {{"axis", 0}});
  return steps;
}

void Emitter::Orient(Steps& steps, bool reversed) {
  if (steps.reversed != reversed && steps.count != 1)
    steps.tensor = Slice(steps.tensor, -1, -kEnd, -1);
  steps.reversed = reversed;
}

void Emitter::ExpandLike(Steps& steps, const Steps& model) {
  const Dim rows = model.shape.rows;
  if (rows == 1 || AreKnownEqual(rows, steps.shape.rows)) return;
  Value* shape = nullptr;
  if (rows.is_static()) {
    shape = EmitInts(rewrite_, {rows.size(), 1});
  } else {
    Value* all = rewrite_.Emit(ops::kShape, {model.tensor});
    Value* size = rewrite_.Emit(ops::kGather, {all, EmitInts(rewrite_, {1})});
    shape = rewrite_.Emit(ops::kConcat, {size, EmitInts(rewrite_, {1})},
                          {{"axis", 0}});
  }
  steps.tensor = rewrite_.Emit(ops::kExpand, {steps.tensor, shape});
  steps.shape.rows = graphir::Broadcast(steps.shape.rows, rows);
}

// Arithmetic repeats a lone row as needed, and the GRU operator does not.
void Emitter::Broadcast(std::vector<Steps*> operands, Dim rows) {
  Steps widest = {nullptr, 1, {rows, 1}};
  if (!rows.is_static()) {
    std::ranges::stable_partition(
        operands, [](const Steps* steps) { return steps->shape.rows != 1; });
    Steps& first = *operands.front();
    operands.erase(operands.begin());
    for (const Steps* other : operands) ExpandLike(first, *other);
    widest = first;
  }
  for (Steps* steps : operands) ExpandLike(*steps, widest);
}

Layer Emitter::Gru(LayerSpec spec) {
  const Weights& weights = spec.weights;
  Steps state{};
  std::vector<Steps*> operands;
  for (Steps& input : spec.inputs) {
    Orient(input, spec.inputs.front().reversed);
    operands.push_back(&input);
  }
  if (spec.state) operands.push_back(&(state = AsOneStep(spec.state)));
  Broadcast(std::move(operands), spec.rows);

  Steps x = spec.inputs.front();
  if (spec.inputs.size() > 1) {
    std::vector<Value*> parts;
    parts.reserve(spec.inputs.size());
    for (const Steps& input : spec.inputs) parts.push_back(input.tensor);
    x.tensor = rewrite_.Emit(ops::kConcat, std::move(parts), {{"axis", 2}});
  }
  // ONNX Runtime's GRU ends the process if it is given no step.
  if (spec.may_be_empty) {
    std::vector<int64_t> pads(6);
    pads[x.reversed ? 0 : 3] = 1;
    x.tensor = rewrite_.Emit(kPad, {x.tensor, EmitInts(rewrite_, pads)});
  }
  const std::optional<Tensor> biases = weights.Biases();
  NodeSpec gru{
      kGru,
      {x.tensor, rewrite_.Constant(weights.InputMatrix()),
       rewrite_.Constant(weights.StateMatrix()),
       biases ? rewrite_.Constant(*biases) : nullptr, nullptr, state.tensor},
      {{"hidden_size", weights.hidden_size},
       {"linear_before_reset", weights.reset_after}},
      2};
  while (!gru.inputs.back()) gru.inputs.pop_back();
  if (x.reversed) gru.attributes.Set("direction", "reverse");
  const std::vector<Value*> results = rewrite_.Emit(std::move(gru));
  return {
      {results[0], x.count, {x.shape.rows, weights.hidden_size}, x.reversed},
      results[1],
      spec.may_be_empty};
}

Steps Emitter::States(const Layer& layer) {
  Steps steps = layer.states;
  if (!steps.tensor) {
    if (steps.count != 1) {
      rewrite_.Refuse(
          "needs the state of every step, and the target's GRU gives only the "
          "last");
    }
    steps.tensor = layer.last;
    return steps;
  }
  steps.tensor =
      rewrite_.Emit(ops::kSqueeze, {steps.tensor, EmitInts(rewrite_, {1})});
  if (layer.is_padded) {
    steps.tensor = steps.reversed ? Slice(steps.tensor, 1, kEnd)
                                  : Slice(steps.tensor, 0, -1);
  }
  return steps;
}

Value* Emitter::LastState(const Layer& layer, Value* initial,
                          const Type& type) {
  const MatrixShape shape = layer.states.shape;
  if (!layer.is_padded)
    return Reshape(layer.last, {{1, shape.rows, shape.columns}}, type.dims());
  const Steps states = States(layer);
  Steps before = AsOneStep(initial);
  ExpandLike(before, states);
  std::vector<Value*> parts = {before.tensor, states.tensor};
  if (states.reversed) std::swap(parts[0], parts[1]);
  Value* all = rewrite_.Emit(ops::kConcat, std::move(parts), {{"axis", 0}});
  return Reshape(Pick(all, states.reversed ? 0 : -1),
                 {{shape.rows, shape.columns}}, type.dims());
}

Value* Emitter::StepAt(const Steps& steps, int64_t step, const Type& type) {
  const int64_t index = steps.reversed ? steps.count.size() - 1 - step : step;
  return Reshape(Pick(steps.tensor, index),
                 {{steps.shape.rows, steps.shape.columns}}, type.dims());
}

Value* Emitter::Join(Steps steps, Dims item, size_t axis, bool reversed) {
  Orient(steps, reversed);
  Dims dims = DimsOf(steps);
  const std::span<const Dim> inner = std::span(item).subspan(axis);
  const Dim run =
      std::accumulate(inner.begin(), inner.end(), Dim(1), std::multiplies());
  // Time goes before the rows, between rows and columns, or after both.
  if (!AreOnes(std::span(item).first(axis))) {
    const bool is_last = run != steps.shape.columns;
    if (is_last && run != 1)
      rewrite_.Refuse("needs its states to be joined whole");
    const std::vector<int64_t> order = {1, is_last ? 2 : 0, is_last ? 0 : 2};
    dims = {dims[order[0]], dims[order[1]], dims[order[2]]};
    steps.tensor =
        rewrite_.Emit(ops::kTranspose, {steps.tensor}, {{"perm", order}});
  }
  item[axis] = item[axis] * steps.count;
  return Reshape(steps.tensor, dims, item);
}

}  // namespace graphir::gru
