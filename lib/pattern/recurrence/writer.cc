#include "lib/pattern/recurrence/writer.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "graphir/ops/standard.h"

namespace graphir::recurrence {
namespace {

using Dims = std::vector<Dim>;

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

Dims DimsOf(const Steps& steps) {
  return {steps.count, steps.shape.rows, steps.shape.columns};
}

bool AreOnes(std::span<const Dim> dims) {
  return std::ranges::all_of(dims, [](Dim dim) { return dim == 1; });
}

// `dims` with one and the same symbol for every dynamic size.
Dims WithOneSymbol(std::span<const Dim> dims) {
  Dims outline;
  for (const Dim dim : dims)
    outline.push_back(dim.is_static() ? dim : Dim::Symbol("dynamic"));
  return outline;
}

}  // namespace

// Sizes that are not static are taken to be the same on both sides.
Value* LayerWriter::Reshape(Value* tensor, std::span<const Dim> from,
                            std::span<const Dim> to) {
  const Dims had = WithOneSymbol(from);
  const Dims has = WithOneSymbol(to);
  if (const auto axes = InsertedAxes(has, had, Dim(1)))
    return emit_.Squeeze(tensor, *axes);
  if (const auto axes = InsertedAxes(had, has, Dim(1)))
    return emit_.Unsqueeze(tensor, *axes);
  Ints sizes;
  for (const Dim dim : to) sizes.push_back(dim.is_static() ? dim.size() : -1);
  if (std::ranges::count(sizes, -1) <= 1)
    return emit_.Call(ops::kReshape, {tensor, emit_.List(sizes)});
  Require(Regrouped(had, had, has, Dim(1)).has_value(),
          "needs a static batch size or sequence length");
  return emit_.Unsqueeze(emit_.Squeeze(tensor, UnitAxes(from)), UnitAxes(to));
}

Steps LayerWriter::Take(Value* sequence, size_t axis, bool reversed) {
  coverage_.AddInput(sequence);
  const std::span<const Dim> whole = sequence->type().dims();
  Steps steps{sequence, whole[axis],
              AsMatrix(*sequence, axis).value_or(MatrixShape()), reversed};
  Dims dims(whole.begin(), whole.end());
  if (steps.count != 1 && !AreOnes(whole.first(axis))) {
    const Ints order =
        OrderMoving(std::ssize(whole), static_cast<int64_t>(axis), 0);
    dims = Permuted(whole, order);
    sequence = emit_.Transpose(sequence, order);
  }
  steps.tensor = Reshape(sequence, dims, DimsOf(steps));
  return steps;
}

Steps LayerWriter::Narrow(Steps steps, int64_t first, int64_t count) {
  if (first == 0 && steps.count == count) return steps;
  if (steps.count.is_static()) {
    steps.tensor = emit_.Slice(steps.tensor, 0, first, first + count);
  } else {
    // A sequence that is too short must still be an error, and Slice clamps.
    steps.tensor = emit_.Call(
        ops::kGather, {steps.tensor, emit_.List(Iota(first, first + count))});
  }
  steps.count = count;
  return steps;
}

Steps LayerWriter::AsOneStep(Value* matrix) {
  Steps step{matrix, 1, AsMatrix(*matrix).value_or(MatrixShape())};
  step.tensor = Reshape(matrix, matrix->type().dims(), DimsOf(step));
  return step;
}

Steps LayerWriter::Stack(std::span<Value* const> matrices) {
  Values parts;
  for (Value* matrix : matrices) {
    coverage_.AddInput(matrix);
    parts.push_back(AsOneStep(matrix).tensor);
  }
  return {emit_.Concat(std::move(parts), 0), std::ssize(matrices),
          AsMatrix(*matrices.front()).value_or(MatrixShape())};
}

void LayerWriter::Orient(Steps& steps, bool reversed) {
  if (steps.reversed != reversed && steps.count != 1)
    steps.tensor = emit_.Slice(steps.tensor, 0, -1, -kEnd, -1);
  steps.reversed = reversed;
}

void LayerWriter::ExpandLike(Steps& steps, const Steps& model) {
  const Dim rows = model.shape.rows;
  if (rows == 1 || (rows.is_known() && rows == steps.shape.rows)) return;
  Value* shape = emit_.List(
      {rows.is_static() ? Size(rows.size()) : emit_.SizeOf(model.tensor, 1),
       1});
  steps.tensor = emit_.Call(ops::kExpand, {steps.tensor, shape});
  steps.shape.rows = graphir::Broadcast(steps.shape.rows, rows);
}

// Arithmetic repeats a lone row as needed, and a fused operator does not.
void LayerWriter::Broadcast(std::vector<Steps*> operands, Dim rows) {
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

FusedLayer LayerWriter::Write(LayerSpec spec) {
  std::vector<Steps> states(spec.states.size());
  std::vector<Steps*> operands;
  for (Steps& input : spec.inputs) {
    Orient(input, spec.inputs.front().reversed);
    operands.push_back(&input);
  }
  for (size_t i = 0; i < states.size(); ++i) {
    if (spec.states[i])
      operands.push_back(&(states[i] = AsOneStep(spec.states[i])));
  }
  Broadcast(std::move(operands), spec.rows);

  const Steps& x = spec.inputs.front();
  Values parts;
  for (const Steps& input : spec.inputs) parts.push_back(input.tensor);
  RecurrenceMatch match{emit_.Concat(std::move(parts), 2),
                        x.reversed,
                        {},
                        spec.weights.units,
                        spec.weights.Assemble()};
  for (const Steps& state : states) match.states.push_back(state.tensor);
  // ONNX Runtime's GRU ends the process if it is given no step. Only the first
  // state can be had from before a spare step.
  std::optional<Size> count;
  if (spec.may_be_empty && spec.needs_other_states)
    count = emit_.SizeOf(match.sequence, 0);
  if (spec.may_be_empty) {
    const Sizes spare = {count ? IfLess(*count, 1, 1, 0) : 1, 0, 0};
    const Sizes none = {0, 0, 0};
    match.sequence = emit_.Pad(match.sequence, x.reversed ? spare : none,
                               x.reversed ? none : spare);
  }
  const Values results = formula_.write(match, emit_);
  Require(results.size() == states.size() + 1 &&
              std::count(results.begin() + 1, results.end(), nullptr) == 0,
          "needs a result for each state");
  return {{results[0], x.count, {x.shape.rows, spec.weights.units}, x.reversed},
          {results.begin() + 1, results.end()},
          spec.may_be_empty,
          count};
}

Steps LayerWriter::States(const FusedLayer& layer) {
  Steps steps = layer.states;
  if (!steps.tensor) {
    Require(steps.count == 1,
            "needs the state of every step, and the target's ",
            formula_.subject, " gives only the last");
    steps.tensor = layer.last[0];
    return steps;
  }
  steps.tensor = emit_.Squeeze(steps.tensor, {1});
  if (layer.count) {
    steps.tensor = emit_.Slice(steps.tensor, 0, 0, *layer.count);
  } else if (layer.is_padded) {
    steps.tensor = steps.reversed ? emit_.Slice(steps.tensor, 0, 1, kEnd)
                                  : emit_.Slice(steps.tensor, 0, 0, -1);
  }
  return steps;
}

Value* LayerWriter::LastState(const FusedLayer& layer, size_t state,
                              Value* initial, const Type& type) {
  const MatrixShape shape = layer.states.shape;
  if (!layer.is_padded || layer.count) {
    Value* last = Reshape(layer.last[state], {{1, shape.rows, shape.columns}},
                          type.dims());
    if (!layer.count) return last;
    Value* is_empty = emit_.Call("Less", {emit_.Scalar(*layer.count), 1.0});
    return emit_.Call(ops::kWhere, {is_empty, initial, last});
  }
  Steps all = States(layer);
  Steps before = AsOneStep(initial);
  ExpandLike(before, all);
  all.tensor = emit_.Concat(all.reversed ? Values{all.tensor, before.tensor}
                                         : Values{before.tensor, all.tensor},
                            0);
  return StepAt(all, all.reversed ? 0 : -1, type);
}

Value* LayerWriter::StepAt(const Steps& steps, int64_t index,
                           const Type& type) {
  return Reshape(emit_.Call(ops::kGather, {steps.tensor, emit_.Scalar(index)}),
                 {{steps.shape.rows, steps.shape.columns}}, type.dims());
}

Value* LayerWriter::Join(Steps steps, const Type& type, int64_t axis,
                         bool is_new_axis, bool reversed) {
  Dims item(type.dims().begin(), type.dims().end());
  Require(type.rank().has_value(), "needs states of a known rank");
  axis = AxisIn(axis, std::ssize(item) + (is_new_axis ? 1 : 0));
  if (is_new_axis) item.insert(item.begin() + axis, 1);
  Orient(steps, reversed);
  Dims dims = DimsOf(steps);
  const std::span<const Dim> inner = std::span(item).subspan(axis);
  const Dim run =
      std::accumulate(inner.begin(), inner.end(), Dim(1), std::multiplies());
  // Time goes before the rows, between rows and columns, or after both.
  if (!AreOnes(std::span(item).first(axis))) {
    const bool is_last = run != steps.shape.columns;
    Require(!is_last || run == 1, "needs its states to be joined whole");
    const Ints order = {1, is_last ? 2 : 0, is_last ? 0 : 2};
    dims = Permuted(dims, order);
    steps.tensor = emit_.Transpose(steps.tensor, order);
  }
  item[axis] = item[axis] * steps.count;
  return Reshape(steps.tensor, dims, item);
}

}  // namespace graphir::recurrence
