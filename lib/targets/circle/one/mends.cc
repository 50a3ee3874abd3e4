#include "lib/targets/circle/one/mends.h"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/targets/circle/lowerings/builtins.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle::lowering {
namespace {

using enum ElementType;

constexpr std::string_view kActivation = "fused_activation_function";

// Unlike Writer::inputs, it allows omitted ones.
Values InputsOf(const Writer& w) {
  return {w.node().inputs().begin(), w.node().inputs().end()};
}

// `x` with its axes of size 1 repeated to the static sizes of `whole`, except
// the `kept` last. It gathers, as onert-micro has no BROADCAST_TO.
Value* Repeated(const Writer& w, Value* x, std::span<const Dim> whole,
                size_t kept = 0) {
  for (size_t back = kept + 1; back <= whole.size(); ++back) {
    const Dim wanted = whole[whole.size() - back];
    if (!wanted.is_static() || wanted.size() == 1) continue;
    while (std::cmp_less(RankOf(x), back)) x = w.Unsqueeze(x, 0);
    const size_t axis = RankOf(x) - back;
    if (x->type().dims()[axis] != 1) continue;
    w.RequireRoom(static_cast<double>(wanted.size()));
    x = w.Gather(x, w.Int32s(Ints(wanted.size())), axis);
  }
  return x;
}

// Writes the node again on `inputs`. Refuses if Repeated changed none of them.
Values OnRepeated(const Writer& w, Values inputs) {
  Require(inputs != InputsOf(w), "needs static sizes to broadcast to");
  return {w.Again(std::move(inputs), w.result_type())};
}

// Negative bounds count from the end.
Value* Cut(const Writer& w, Value* x, size_t axis, int64_t start, int64_t end) {
  const auto list = [&](int64_t number) {
    return w.Constant(Tensor::Int64s({number}));
  };
  return w.Standard(ops::kSlice, {x, list(start), list(end),
                                  list(static_cast<int64_t>(axis))});
}

// Part `index` of `count` along the first axis. A constant gives a constant.
Value* PartOf(const Writer& w, Value* x, int64_t index, int64_t count) {
  Ints sizes = SizesOf(x);
  RequireWellFormed(At(sizes, 0) % count == 0);
  sizes[0] /= count;
  const std::optional<Tensor> data = ViewConstant(*x);
  if (!data || !data->is_numeric())
    return Cut(w, x, 0, index * sizes[0], (index + 1) * sizes[0]);
  return w.ConstantPart(*data, index, count, std::move(sizes));
}

// Calls `join` on each run of as many parts as an operator can have.
Values JoinRuns(std::span<Value* const> parts,
                const std::function<Value*(Values)>& join) {
  Values joined;
  for (size_t i = 0; i < parts.size(); i += kMostOperands) {
    const auto run =
        parts.subspan(i, std::min(kMostOperands, parts.size() - i));
    joined.push_back(join({run.begin(), run.end()}));
  }
  return joined;
}

Value* Concatenated(const Writer& w, Values parts, int64_t axis) {
  const auto join = [&](const Values& run) {
    return run.size() == 1 ? run.front()
                           : w.Standard(ops::kConcat, run, {{"axis", axis}});
  };
  while (parts.size() > 1) parts = JoinRuns(parts, join);
  return parts.front();
}

// onert transposes at most four axes.
Value* TransposedMatrices(const Writer& w, Value* x) {
  const int64_t rank = RankOf(x);
  RequireWellFormed(rank >= 2);
  const Ints order = OrderMoving(rank, rank - 1, rank - 2);
  if (rank <= Builtin::kUsualRank)
    return w.Standard(ops::kTranspose, {x}, {{"perm", order}});
  const Ints sizes = SizesOf(x);
  x = w.Transpose(w.Reshape(x, Around(sizes, rank - 2)), {0, 2, 1});
  return w.Reshape(x, Permuted(sizes, order));
}

// Entry i of the result is entry `sources[i]` of `list`.
Value* Rearranged(const Writer& w, Value* list, Ints sources) {
  const std::optional<Ints> known = ViewInts(*list);
  if (!known) return w.Gather(list, w.Int32s(sources), 0);
  for (int64_t& source : sources) {
    RequireWellFormed(source < std::ssize(*known));
    source = (*known)[source];
  }
  return w.Int32s(sources);
}

Attributes OptionsWithout(const Writer& w,
                          std::initializer_list<std::string_view> names) {
  Attributes options = w.node().attributes();
  for (const std::string_view name : names) options.Erase(name);
  return options;
}

// The notes for uint8 that stands for the same numbers as the int8 of `like`.
Notes AsUnsigned(const Value* like) {
  const Quantization given = QuantizationOf(*like).value_or(Quantization());
  RequireWellFormed(given.is_per_tensor() &&
                    std::in_range<int8_t>(given.zero_points[0]));
  return QuantizationNotes({given.scales, {given.zero_points[0] + 128}});
}

}  // namespace

Values MergeAxes(Writer& w) {
  Require(w.result_type().is_static(), "needs static shapes to merge axes");
  // SELECT takes a scalar condition, but no other broadcast.
  const bool selects = w.node().op().name() == "SELECT";
  return {w.WithinRank(Builtin::kUsualRank, InputsOf(w), w.result_type(),
                       [&](Values inputs, const Type& type) {
                         return selects ? w.Call("SELECT_V2", std::move(inputs),
                                                 type)
                                        : w.Again(std::move(inputs), type);
                       })};
}

Values RepeatOperands(Writer& w) {
  Values inputs = w.inputs();
  for (Value*& input : inputs)
    input = Repeated(w, input, w.result_type().dims());
  return OnRepeated(w, std::move(inputs));
}

Values RepeatFirstVariable(Writer& w) {
  Values inputs = InputsOf(w);
  const size_t index = w.input(0)->kind() == Value::Kind::kConstant ? 1 : 0;
  At(inputs, index) = Repeated(w, w.input(index), w.result_type().dims());
  return OnRepeated(w, std::move(inputs));
}

Values SelectByColumn(Writer& w) {
  Value* column = w.input(0);
  while (RankOf(column) < RankOf(w.input(1))) column = w.Unsqueeze(column, 1);
  return {w.Map("SELECT_V2", {column, w.input(1), w.input(2)})};
}

// onert-micro has no SQUEEZE, and a GATHER of few types.
Values TakeOnlyElement(Writer& w) {
  Value* x = w.input(0);
  const ElementType element = ElementOf(x);
  if ((element == kF32 || element == kI32) && x->type().is_static()) {
    Value* first = w.Int32s({0}, {});
    return {w.Gather(w.Reshape(x, {1}), first, 0)};
  }
  // onert needs the table of options, even if its list is empty.
  return {w.Call("SQUEEZE", {x}, TensorType(element, {}),
                 {{"squeeze_dims", Ints()}})};
}

// A few equal parts become a SPLIT, and any others a slice each. After a part
// of size -1, the bounds count from the end.
Values SplitWithoutSizes(Writer& w) {
  const std::optional<SplitView> split = ViewSplit(w.node());
  if (!split) Refuse("needs a fixed axis, and parts quantised as the whole is");
  const size_t axis = w.Axis(split->axis);
  Require(split->sizes || split->sizes_input, "needs an axis of static size");
  const Ints sizes = split->sizes ? *split->sizes : w.KnownInts(1);
  RequireWellFormed(!sizes.empty());
  Require32Bits(sizes);
  const int64_t count = std::ssize(sizes);
  if (sizes.size() <= kMostResults && sizes.front() > 0 &&
      std::ranges::count(sizes, sizes.front()) == count &&
      DimOf(split->input, split->axis).is_static())
    return w.Split(split->input, axis, count);
  Values parts;
  int64_t start = 0;
  bool from_end = false;
  for (auto size = sizes.begin(); size != sizes.end(); ++size) {
    from_end |= *size < 0;
    int64_t end =
        *size < 0 ? -std::reduce(size + 1, sizes.end()) : start + *size;
    if (from_end && (end == 0 || start == INT32_MAX)) end = INT32_MAX;
    parts.push_back(Cut(w, split->input, axis, start, end));
    start = end;
  }
  return parts;
}

Values UnpackBySlices(Writer& w) {
  Value* x = w.input(0);
  const size_t axis = w.Axis(w.Int("axis", 0));
  const size_t rank = RankOf(x);
  Require(rank <= BuiltinNamed("STRIDED_SLICE").most_rank,
          "needs a lower rank");
  const int64_t others = (1 << rank) - 1 - (1 << axis);
  const Attributes masks = {{"begin_mask", others},
                            {"end_mask", others},
                            {"shrink_axis_mask", 1 << axis}};
  Value* steps = w.Int32s(Ints(rank, 1));
  Values parts;
  for (const Value* part : w.node().outputs()) {
    RequireWellFormed(part != nullptr);
    Ints starts(rank);
    Ints ends(rank);
    starts[axis] = std::ssize(parts);
    ends[axis] = starts[axis] + 1;
    parts.push_back(w.Call("STRIDED_SLICE",
                           {x, w.Int32s(starts), w.Int32s(ends), steps},
                           part->type(), masks));
  }
  return parts;
}

Values JoinFewAtATime(Writer& w) {
  if (const std::optional<ConcatView> concat = ViewConcat(w.node()))
    return {Concatenated(w, InputsOf(w), concat->axis)};
  const std::optional<ConcatView> stack = ViewStack(w.node());
  if (!stack)
    Refuse("needs no fused activation, and parts quantised as the whole is");
  const std::optional<size_t> axis =
      NormalizeAxis(stack->axis, w.result_type());
  RequireWellFormed(axis.has_value());
  const auto pack = [&](Values run) {
    std::vector<Dim> dims = DimsOf(w.node().output(0));
    dims[axis.value_or(0)] = std::ssize(run);
    const Attributes options = {{"values_count", run.size()},
                                {"axis", stack->axis}};
    return w.Again(std::move(run),
                   Type::Tensor(w.result_type().element_type(), dims), options);
  };
  return {Concatenated(w, JoinRuns(stack->inputs, pack), stack->axis)};
}

Values SliceWithStrides(Writer& w) {
  Value* x = w.input(0);
  const Ints starts = w.KnownInts(1);
  Ints ends = w.KnownInts(2);
  Require32Bits(starts);
  Require32Bits(ends);
  for (size_t i = 0; i < ends.size(); ++i)
    ends[i] = ends[i] < 0 ? INT32_MAX : At(starts, i) + ends[i];
  return {w.Standard(ops::kSlice, {x, w.Constant(Tensor::Int64s(starts)),
                                   w.Constant(Tensor::Int64s(ends))})};
}

// Writes a STRIDED_SLICE with one entry for each axis. New axes are unsqueezed
// ahead of it, and an axis that no entry names is taken whole.
Values SliceEveryAxis(Writer& w) {
  constexpr int64_t kMaskBits = 31;
  Value* x = w.input(0);
  const Ints given_steps = w.KnownInts(3);
  const int64_t count = std::ssize(given_steps);
  RequireWellFormed(count > 0 && count + RankOf(x) <= kMaskBits);
  const auto has = [&](std::string_view mask, int64_t i) {
    return i < count && (w.Int(mask, 0) >> i & 1) != 0;
  };
  int64_t unnamed = RankOf(x);
  for (int64_t i = 0; i < count; ++i)
    unnamed -= has("ellipsis_mask", i) || has("new_axis_mask", i) ? 0 : 1;
  RequireWellFormed(unnamed >= 0);

  Ints sources;
  Ints steps;
  std::pair<std::string_view, int64_t> masks[] = {
      {"begin_mask", 0}, {"end_mask", 0}, {"shrink_axis_mask", 0}};
  const auto add_axis = [&](std::optional<int64_t> entry) {
    for (auto& [name, bits] : masks) {
      if (entry ? has(name, *entry) : name != "shrink_axis_mask")
        bits |= int64_t{1} << steps.size();
    }
    sources.push_back(entry.value_or(0));
    steps.push_back(entry ? given_steps[*entry] : 1);
  };
  for (int64_t i = 0; i <= count; ++i) {
    if (i == count || has("ellipsis_mask", i)) {
      for (; unnamed > 0; --unnamed) add_axis(std::nullopt);
    } else if (has("new_axis_mask", i)) {
      x = w.Unsqueeze(x, steps.size());
      add_axis(std::nullopt);
    } else {
      add_axis(i);
    }
  }
  Attributes options;
  for (const auto& [name, bits] : masks) {
    if (bits != 0) options.Set(name, bits);
  }
  Require(
      std::cmp_less_equal(RankOf(x), BuiltinNamed("STRIDED_SLICE").most_rank),
      "needs STRIDED_SLICE of rank ", RankOf(x), ", which runtimes lack");
  return {w.Call("STRIDED_SLICE",
                 {x, Rearranged(w, w.input(1), sources),
                  Rearranged(w, w.input(2), sources), w.Int32s(steps)},
                 w.result_type(), std::move(options))};
}

// The samples are laid end to end along the axis, and each one's indices move
// to where it starts.
Values GatherFromAllSamples(Writer& w) {
  const Ints data = SizesOf(w.input(0));
  const Ints indices = SizesOf(w.input(1));
  const size_t axis = w.Axis(w.Int("axis", 0));
  int64_t batch_rank = w.Int("batch_dims", 0);
  if (batch_rank < 0) batch_rank += std::ssize(indices);
  RequireWellFormed(batch_rank >= 0 && std::cmp_less_equal(batch_rank, axis));
  const int64_t batch = Product(data, 0, batch_rank);
  const int64_t outer = Product(data, batch_rank, axis);
  const int64_t inner = Product(data, axis + 1);
  Ints offsets = w.Positions(batch);
  for (int64_t& offset : offsets) offset *= data[axis];
  Value* places = w.Reshape(w.Cast(w.input(1), kI32),
                            {batch, Product(indices, batch_rank)});
  places = w.Map("ADD", {places, w.Int32s(offsets, {batch, 1})});
  Value* x = w.Reshape(w.input(0), {batch, outer, data[axis], inner});
  x = w.Reshape(w.Transpose(x, {1, 0, 2, 3}),
                {outer, batch * data[axis], inner});
  return {w.Reshape(w.Transpose(w.Gather(x, places, 1), {1, 0, 2, 3}),
                    w.result_sizes())};
}

Values NarrowIndices(Writer& w) {
  Values inputs = InputsOf(w);
  for (Value*& input : std::span(inputs).subspan(1)) {
    if (!input || ElementOf(input) != kI64) continue;
    const std::optional<Tensor> known = ViewConstant(*input);
    input =
        known ? w.Int32s(known->ToInts(), known->dims()) : w.Cast(input, kI32);
  }
  return {w.Again(std::move(inputs), w.result_type())};
}

Values TransposeFewerAxes(Writer& w) {
  const std::optional<TransposeView> view = ViewTranspose(w.node());
  if (!view) w.RefuseAsUnknown();
  return {w.Transpose(view->input, view->permutation)};
}

// The weights stay quantised, with a scale of 1.
Values ScaleChannelsAfterwards(Writer& w) {
  const Value* weights = w.input(1);
  const std::vector<double> factors =
      QuantizationOf(*weights).value_or(Quantization()).scales;
  if (!weights->initializer() || At(SizesOf(weights), 0) != std::ssize(factors))
    Refuse("needs constant weights with a scale for each row");
  Value* unscaled = w.Constant(*weights->initializer());
  unscaled->set_notes(QuantizationNotes({{1}, {0}}));
  Value* scales =
      w.Constant(Tensor::FromDoubles(kF32, {std::ssize(factors)}, factors));
  Value* product = w.Again({w.input(0), unscaled, nullptr}, w.result_type(),
                           OptionsWithout(w, {kActivation}));
  Attributes last_options;
  if (const Attribute* activation = w.node().attributes().Find(kActivation))
    last_options.Set(kActivation, *activation);
  Value* bias = w.node().input(2);
  if (!bias) return {w.Map("MUL", {product, scales}, last_options)};
  return {w.Map("ADD", {w.Map("MUL", {product, scales}), bias}, last_options)};
}

// The same real numbers, stored with 128 added.
Values QuantizeAsUnsigned(Writer& w) {
  const Value* result = w.node().output(0);
  if (ElementOf(w.input(0)) != kF32 || !result || ElementOf(result) != kI8)
    return {};
  return {w.Requantize(w.Requantize(w.input(0), kU8, AsUnsigned(result)), kI8,
                       {.format_fields = result->notes().format_fields})};
}

Values ResizeAsUnsigned(Writer& w) {
  const Value* result = w.node().output(0);
  Value* x = w.Requantize(w.input(0), kU8, AsUnsigned(w.input(0)));
  Value* y = w.Again({x, w.input(1)}, w.result_type().WithElementType(kU8));
  y->set_notes(AsUnsigned(result));
  return {
      w.Requantize(y, kI8, {.format_fields = result->notes().format_fields})};
}

Values TransposeOperands(Writer& w) {
  Values inputs = {w.input(0), w.input(1)};
  if (w.Flag("adjoint_lhs")) inputs[0] = TransposedMatrices(w, inputs[0]);
  if (w.Flag("adjoint_rhs")) inputs[1] = TransposedMatrices(w, inputs[1]);
  return {w.Again(std::move(inputs), w.result_type(),
                  OptionsWithout(w, {"adjoint_lhs", "adjoint_rhs"}))};
}

// A single matrix on the right need not be repeated: the matrices on the left
// are stacked into one.
Values MultiplyEqualBatches(Writer& w) {
  Value* a = w.input(0);
  Value* b = w.input(1);
  RequireWellFormed(RankOf(a) >= 2 && RankOf(b) >= 2);
  if (a->type().is_static() && b->type().is_static() &&
      Product(SizesOf(b), 0, RankOf(b) - 2) == 1) {
    const int64_t rows = Product(SizesOf(a), 0, RankOf(a) - 1);
    const int64_t depth = SizesOf(a).back();
    const int64_t columns = SizesOf(b).back();
    Value* product =
        w.Again({w.Reshape(a, {rows, depth}), w.Reshape(b, {depth, columns})},
                TensorType(w.result_type().element_type(), {rows, columns}));
    return {w.Reshape(product, w.result_sizes())};
  }
  const std::span<const Dim> whole = w.result_type().dims();
  return OnRepeated(w, {Repeated(w, a, whole, 2), Repeated(w, b, whole, 2)});
}

Values ReduceKeepingAxes(Writer& w) {
  std::vector<Dim> dims = DimsOf(w.input(0));
  for (const int64_t axis : w.KnownInts(1)) dims[w.Axis(axis)] = 1;
  const Type kept = Type::Tensor(w.result_type().element_type(), dims);
  return {w.Reshape(w.Again(InputsOf(w), kept, Attributes{{"keep_dims", 1}}),
                    w.result_sizes())};
}

Values ConvolveEachGroup(Writer& w) {
  const Ints filter = SizesOf(w.input(1));
  const Dim channels = At(DimsOf(w.input(0)), 3);
  const int64_t width = At(filter, 3);
  Require(channels.is_static(), "needs a static number of channels");
  RequireWellFormed(width > 0 && channels.size() % width == 0);
  const int64_t groups = channels.size() / width;
  w.RequireRoom(0, 3.0 * static_cast<double>(groups));
  std::vector<Dim> dims = DimsOf(w.node().output(0));
  At(dims, 3) = filter[0] / groups;
  const Type part = Type::Tensor(w.result_type().element_type(), dims);
  Value* bias = w.node().input(2);
  Values parts;
  for (int64_t i = 0; i < groups; ++i) {
    parts.push_back(w.Again({Cut(w, w.input(0), 3, i * width, (i + 1) * width),
                             PartOf(w, w.input(1), i, groups),
                             bias ? PartOf(w, bias, i, groups) : nullptr},
                            part));
  }
  return {Concatenated(w, std::move(parts), 3)};
}

Values ConvolveWholeAndCrop(Writer& w) {
  Require(w.String("padding", "SAME") == "SAME",
          "needs an input that is larger than its filter");
  const Ints filter = SizesOf(w.input(1));
  const Ints input = SizesOf(w.input(2));
  const Ints wanted = w.result_sizes();
  Ints whole = wanted;
  Ints before(whole.size());
  Ints after(whole.size());
  for (const size_t axis : {1, 2}) {
    const int64_t stride = w.Int(axis == 1 ? "stride_h" : "stride_w", 0);
    RequireWellFormed(stride > 0 && stride < INT32_MAX);
    const int64_t front =
        PaddingBefore(At(wanted, axis), At(filter, axis), stride, true);
    whole[axis] = std::max((At(input, axis) - 1) * stride + filter[axis],
                           front + wanted[axis]);
    before[axis] = -front;
    after[axis] = front + wanted[axis] - whole[axis];
  }
  Values inputs = InputsOf(w);
  inputs.front() = w.Int32s(whole);
  Attributes options = w.node().attributes();
  options.Set("padding", "VALID");
  const Type type = TensorType(w.result_type().element_type(), whole);
  return {w.Pad(w.Again(std::move(inputs), type, std::move(options)), before,
                after)};
}

int64_t PaddingBefore(int64_t size, int64_t taps, int64_t stride,
                      bool is_same) {
  const int64_t places = (size + stride - (is_same ? 1 : taps)) / stride;
  return std::max<int64_t>(((places - 1) * stride + taps - size) / 2, 0);
}

}  // namespace graphir::circle::lowering
