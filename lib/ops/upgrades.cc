#include "lib/ops/upgrades.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "graphir/ir/builder.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using Context = const UpgradeContext&;
using absl::OkStatus;
using absl::Status;

Status NotFixed(std::string_view attribute) {
  return Invalid("its attribute '", attribute,
                 "' is of the wrong kind, or depends on the function's caller");
}

// An attribute that is the same in each call of the enclosing function.
template <typename T>
absl::StatusOr<T> Fixed(Context c, std::string_view name, T fallback) {
  std::optional<T> value = c.node.attributes().GetOr(name, std::move(fallback));
  if (!value) return NotFixed(name);
  return *std::move(value);
}

Status MoveToInput(Context c, std::string_view name, size_t index,
                   Tensor data) {
  c.node.SetInput(index, Builder(c.node).Constant(std::move(data)));
  c.node.attributes().Erase(name);
  return OkStatus();
}

// An absent or empty list becomes an omitted input.
Status IntsToInput(Context c, std::string_view name, size_t index) {
  const auto* parameter = c.node.attributes().Get<ParameterRef>(name);
  if (parameter && c.final_opset >= 12 && c.is_always_given(parameter->name)) {
    c.node.SetInput(index, Builder(c.node).Call(ops::kConstant, {},
                                                {{"value_ints", *parameter}}));
  } else {
    GRAPHIR_ASSIGN_OR_RETURN(const Ints ints, Fixed(c, name, Ints()));
    if (!ints.empty()) return MoveToInput(c, name, index, Tensor::Int64s(ints));
  }
  c.node.attributes().Erase(name);
  return OkStatus();
}

// The new input has the element type of the node's data.
Status FloatToInput(Context c, std::string_view name, size_t index) {
  if (!c.node.attributes().Find(name)) return OkStatus();
  GRAPHIR_ASSIGN_OR_RETURN(const float number, Fixed(c, name, 0.0F));
  const ElementType element = c.node.input(0)->type().element_type();
  if (IsFloat(element)) {
    return MoveToInput(c, name, index, Tensor::Scalar(element, number));
  }
  if (c.final_opset < 15) return Invalid("its input is not known to be float");
  const Builder before(c.node);
  Value* single = before.Constant(Tensor::Scalar(ElementType::kF32, number));
  c.node.SetInput(index,
                  before.Call(ops::kCastLike, {single, c.node.input(0)}));
  c.node.attributes().Erase(name);
  return OkStatus();
}

Status AxesToInput(Context c) { return IntsToInput(c, "axes", 1); }

Status DropSpatial(Context c) {
  GRAPHIR_ASSIGN_OR_RETURN(const auto spatial, Fixed<int64_t>(c, "spatial", 1));
  if (spatial != 1) return Invalid("spatial=0 has no later form");
  c.node.attributes().Erase("spatial");
  return OkStatus();
}

Status ScalesToInput(Context c) {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<float> scales,
                           Fixed(c, "scales", std::vector<float>()));
  return MoveToInput(
      c, "scales", 1,
      Tensor::FromDoubles(ElementType::kF32, {std::ssize(scales)},
                          std::vector<double>(scales.begin(), scales.end())));
}

Status SliceToInputs(Context c) {
  GRAPHIR_RETURN_IF_ERROR(IntsToInput(c, "starts", 1));
  GRAPHIR_RETURN_IF_ERROR(IntsToInput(c, "ends", 2));
  return IntsToInput(c, "axes", 3);
}

Status CountToInput(Context c) {
  GRAPHIR_ASSIGN_OR_RETURN(const auto k, Fixed<int64_t>(c, "k", 0));
  return MoveToInput(c, "k", 1, Tensor::Int64s({k}));
}

// Opset 11 gave Resize other defaults than the arithmetic that it had before.
Status PinResizeModes(Context c, const char* nearest_mode) {
  c.node.attributes().Set("coordinate_transformation_mode", "asymmetric");
  c.node.attributes().Set("nearest_mode", nearest_mode);
  Value* roi = c.final_opset >= 13
                   ? nullptr
                   : Builder(c.node).Constant(
                         Tensor::FromDoubles(ElementType::kF32, {0}, {}));
  c.node.SetInputs({c.node.input(0), roi, c.node.input(1)});
  return OkStatus();
}

// Resize's own upgrades will not be applied to this node, so do their work too.
Status UpsampleToResize(Context c) {
  c.node.set_op(Op("Resize"));
  return c.final_opset >= 11 ? PinResizeModes(c, "floor") : OkStatus();
}

// The old nearest mode rounded down on an axis that grows, and up otherwise.
Status UpgradeResize(Context c) {
  GRAPHIR_ASSIGN_OR_RETURN(const auto mode,
                           Fixed<std::string>(c, "mode", "nearest"));
  if (mode != "nearest") return PinResizeModes(c, "floor");
  const std::optional<Tensor> scales =
      c.node.input(1) ? ViewConstant(*c.node.input(1)) : std::nullopt;
  if (!scales || !scales->is_numeric()) {
    return Invalid("how it rounds depends on scales that are not constant");
  }
  bool grows = false;
  bool shrinks = false;
  for (int64_t i = 0; i < scales->num_elements(); ++i) {
    grows |= scales->DoubleAt(i) > 1;
    shrinks |= scales->DoubleAt(i) < 1;
  }
  if (grows && shrinks) {
    return Invalid("it rounds down on one axis and up on another");
  }
  return PinResizeModes(c, shrinks ? "ceil" : "floor");
}

Status CheckResizeMode(Context c) {
  GRAPHIR_ASSIGN_OR_RETURN(
      const auto mode,
      Fixed<std::string>(c, "coordinate_transformation_mode", ""));
  if (mode == "tf_half_pixel_for_nn")
    return Invalid(mode, " has no later form");
  return OkStatus();
}

// A Resize uses either scales or sizes. The other was an empty list, and must
// now be omitted.
Status OmitEmptyScales(Context c) {
  const Value* scales = c.node.input(2);
  const Value* sizes = c.node.input(3);
  if (!scales || !sizes) return OkStatus();
  const auto length = [](const Value* list) {
    if (list->type().rank() == 1 && list->type().dims()[0].is_static())
      return list->type().dims()[0].size();
    return list->initializer() ? list->initializer()->num_elements() : -1;
  };
  c.node.SetInput(length(sizes) == 0 || length(scales) > 0 ? 3 : 2, nullptr);
  return OkStatus();
}

Status BoundsToInputs(Context c) {
  GRAPHIR_RETURN_IF_ERROR(FloatToInput(c, "min", 1));
  return FloatToInput(c, "max", 2);
}

Status PadsToInputs(Context c) {
  GRAPHIR_RETURN_IF_ERROR(IntsToInput(c, "pads", 1));
  return FloatToInput(c, "value", 2);
}

// Opset 10 changed the type of Dropout's mask, and 12 its contents outside
// training.
Status CheckMaskUnused(Context c) {
  if (!c.node.output(1)) return OkStatus();
  if (!c.node.output(1)->is_dead())
    return Invalid("its mask is used, and changes");
  c.node.EraseOutput(1);
  return OkStatus();
}

Status RatioToInput(Context c) {
  GRAPHIR_ASSIGN_OR_RETURN(const float ratio, Fixed(c, "ratio", 0.5F));
  return MoveToInput(c, "ratio", 1, Tensor::Scalar(ElementType::kF32, ratio));
}

// Before opset 14, a size of 0 tells Reshape to copy its input's. This says
// whether that is 0 too, when a Flatten at `axis` is undone.
bool UnflattensWhenEmpty(const Type& type, int64_t axis) {
  const std::optional<size_t> split = NormalizeAxis(axis, type);
  if (!split) return false;
  const size_t safe = *split <= 1 ? 2 * *split : 1;
  return std::ranges::all_of(type.dims().subspan(safe),
                             [](Dim dim) { return dim.size() > 0; });
}

// Reshapes without ever naming a size of 0. The elements fill one array of
// max(shape, 1), or none if there are none. The sum of those arrays broadcasts
// to `shape`.
Value* ReshapeEvenIfEmpty(const Builder& builder, Value* data, Value* shape) {
  const auto list = [&](int64_t number) {
    return builder.Constant(Tensor::Int64s({number}));
  };
  Value* sizes = builder.Call(
      ops::kConcat, {list(-1), builder.Call(ops::kMax, {shape, list(1)})},
      {{"axis", 0}});
  Value* sum = builder.Call(
      Op("ReduceSum"), {builder.Call(ops::kReshape, {data, sizes}), list(0)},
      {{"keepdims", 0}});
  return builder.Call(ops::kExpand, {sum, shape});
}

// Before opset 13, Softmax and its like treated all axes from `axis` on as one.
Status FlattenAxes(Context c) {
  Node& node = c.node;
  GRAPHIR_ASSIGN_OR_RETURN(const auto axis, Fixed<int64_t>(c, "axis", 1));
  node.attributes().Set("axis", -1);
  Value* input = node.input(0);
  const int64_t rank = std::ssize(input->type().dims());
  if (axis == -1 || axis == rank - 1) return OkStatus();

  Value* flat = node.output(0);
  if (!flat || flat->is_pinned()) return Invalid("its output cannot be moved");
  const Builder before(node);
  Value* shape = before.Call(ops::kShape, {input});
  node.SetInput(0, before.Call(ops::kFlatten, {input}, {{"axis", axis}}));
  const Builder after = Builder::After(node);
  // It stands in for `flat` until the other uses of that have moved.
  Value* pending = after.Constant(Tensor::Int64s({}));
  Value& result =
      c.final_opset >= 14
          ? *after.Call(ops::kReshape, {pending, shape}, {{"allowzero", 1}})
      : UnflattensWhenEmpty(input->type(), axis)
          ? *after.Call(ops::kReshape, {pending, shape})
          : *ReshapeEvenIfEmpty(after, pending, shape);
  flat->ReplaceAllUsesWith(result);
  pending->ReplaceAllUsesWith(*flat);
  node.graph().EraseConstant(*pending);
  result.set_name(flat->name());
  result.set_notes(flat->notes());
  result.set_type(flat->type());
  result.set_declared_type(flat->declared_type());
  flat->set_name("");
  flat->set_notes({});
  flat->set_type(Type::Tensor(flat->type().element_type(), {Dim(), Dim()}));
  flat->set_declared_type({});
  return OkStatus();
}

Status CheckNotInteger(Context c) {
  if (!IsInteger(c.node.input(0)->type().element_type())) return OkStatus();
  return Invalid("it no longer takes integers");
}

Status CheckNotTraining(Context c) {
  Node& node = c.node;
  while (node.outputs().size() > 1 && !node.outputs().back()) {
    node.EraseOutput(node.outputs().size() - 1);
  }
  if (node.outputs().size() <= 1) return OkStatus();
  return Invalid("its training outputs have no later form");
}

Status PinRoiAlignMode(Context c) {
  c.node.attributes().Set("coordinate_transformation_mode",
                          "output_half_pixel");
  return OkStatus();
}

Status CountSplitOutputs(Context c) {
  if (!c.node.input(1)) {
    c.node.SetInputs({c.node.input(0)});
    c.node.attributes().Set("num_outputs", c.node.outputs().size());
  }
  return OkStatus();
}

Status DftAxisToInput(Context c) {
  GRAPHIR_ASSIGN_OR_RETURN(const auto axis, Fixed<int64_t>(c, "axis", 1));
  return MoveToInput(c, "axis", 2, Tensor::Scalar(ElementType::kI64, axis));
}

Status RenameSampleMode(Context c) {
  GRAPHIR_ASSIGN_OR_RETURN(const auto mode, Fixed<std::string>(c, "mode", ""));
  if (mode == "bilinear") c.node.attributes().Set("mode", "linear");
  if (mode == "bicubic") c.node.attributes().Set("mode", "cubic");
  return OkStatus();
}

// Scale and bias went from one number for a group to one for a channel.
Status RepeatForChannels(Context c) {
  GRAPHIR_ASSIGN_OR_RETURN(const auto groups,
                           Fixed<int64_t>(c, "num_groups", 1));
  const Builder before(c.node);
  const auto ints = [&](const Ints& v) {
    return before.Constant(Tensor::Int64s(v));
  };
  Value* channels =
      before.Call(ops::kShape, {c.node.input(0)}, {{"start", 1}, {"end", 2}});
  Value* repeats = before.Call(ops::kDiv, {channels, ints({groups})});
  for (const size_t i : {1, 2}) {
    Value* column =
        before.Call(ops::kReshape, {c.node.input(i), ints({-1, 1})});
    Value* table = before.Call(ops::kExpand, {column, repeats});
    c.node.SetInput(i, before.Call(ops::kReshape, {table, ints({-1})}));
  }
  // The new default would compute the statistics of doubles in float32.
  if (c.node.input(0)->type().element_type() == ElementType::kF64) {
    c.node.attributes().Set("stash_type", ElementType::kF64);
  }
  return OkStatus();
}

constexpr Upgrade kUpgrades[] = {
    {9, "BatchNormalization", DropSpatial},
    {9, "MeanVarianceNormalization",
     [](Context) { return Invalid("it was experimental, and has changed"); }},
    {9, "Scan", [](Context) { return Invalid("it lost its batch axis"); }},
    {9, "Upsample", ScalesToInput},
    // These have no schema in libonnx, but ONNX Runtime has them until then.
    {10,
     "Affine Crop DynamicSlice GivenTensorFill GRUUnit ImageScaler "
     "ParametricSoftplus Scale ScaledTanh",
     [](Context) { return Invalid("it was experimental, and is gone"); }},
    {10, "Dropout", CheckMaskUnused},
    {10, "Slice", SliceToInputs},
    {10, "TopK", CountToInput},
    {10, "Upsample", UpsampleToResize},
    {11, "Clip", BoundsToInputs},
    {11, "Pad", PadsToInputs},
    {11, "Resize", UpgradeResize},
    {11, "Scatter",
     [](Context c) {
       c.node.set_op(Op("ScatterElements"));
       return OkStatus();
     }},
    {12, "Dropout", CheckMaskUnused},
    {12, "Dropout", RatioToInput},
    {13, "Erf", CheckNotInteger},
    {13, "Hardmax LogSoftmax Softmax", FlattenAxes},
    {13, "ReduceSum Squeeze Unsqueeze", AxesToInput},
    {13, "Resize", CheckResizeMode},
    {13, "Resize", OmitEmptyScales},
    {13, "Split", [](Context c) { return IntsToInput(c, "split", 1); }},
    {14, "BatchNormalization", CheckNotTraining},
    {16, "RoiAlign", PinRoiAlignMode},
    {18,
     "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
     "ReduceMin ReduceProd ReduceSumSquare",
     AxesToInput},
    {18, "Split", CountSplitOutputs},
    {20, "DFT", DftAxisToInput},
    {20, "GridSample", RenameSampleMode},
    {21, "GroupNormalization", RepeatForChannels},
    {28, "ReduceLogSum ReduceLogSumExp", CheckNotInteger},
};

}  // namespace

std::span<const Upgrade> Upgrades() { return kUpgrades; }

}  // namespace graphir
