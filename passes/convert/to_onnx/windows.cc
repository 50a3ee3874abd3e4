// Convolution, pooling and resizing. Each works between two Transposes, which
// sink-transposes then cancels.

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"
#include "graphir/ops/layout_views.h"
#include "graphir/support/advice.h"
#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/operators.h"

namespace graphir::to_onnx {
namespace {

// The longest resized axis whose source positions are found ahead of a run.
constexpr int64_t kMostPositions = 1 << 20;
// Longer tables are computed, so that a node's size in the file stays bounded.
constexpr int64_t kMostListedPositions = 4096;

struct Window {
  bool pads_to_same = false;
  Ints kernel = {};
  Ints strides = {};
  Ints dilations = {};

  size_t rank() const { return kernel.size(); }
  Size extent(size_t i) const { return Size(kernel[i] - 1) * dilations[i] + 1; }
  Attributes ToAttributes() const {
    Attributes attributes = {{"kernel_shape", kernel}, {"strides", strides}};
    if (dilations != Ints(rank(), 1)) attributes.Set("dilations", dilations);
    return attributes;
  }
};

Window WindowOf(Converter& s, Ints kernel) {
  const std::string padding = s.String("padding", "SAME");
  RequireWellFormed(padding == "SAME" || padding == "VALID");
  Window window{padding == "SAME", std::move(kernel)};
  for (size_t i = 0; i < window.rank(); ++i) {
    const std::string axis(1, "dhw"[3 - window.rank() + i]);
    window.strides.push_back(s.Int(absl::StrCat("stride_", axis)));
    window.dilations.push_back(
        s.Int(absl::StrCat("dilation_", axis, "_factor"), 1));
    RequireWellFormed(std::min({window.kernel[i], window.strides[i],
                                window.dilations[i]}) > 0);
  }
  return window;
}

// `filter` is in ONNX's order.
Window WindowOf(Converter& s, const Value* filter) {
  Ints kernel;
  for (int64_t axis = 2; axis < RankOf(filter); ++axis)
    kernel.push_back(StatedSize(filter, axis, "filter size"));
  return WindowOf(s, std::move(kernel));
}

// What a window adds to an axis of `size`, on both sides together.
Size TotalPadding(const Window& window, size_t i, Size size) {
  const int64_t stride = window.strides[i];
  if (!window.pads_to_same || window.kernel[i] == 1) return 0;
  if (stride == 1) return window.extent(i) - 1;
  const Size covered = (size + (stride - 1)) / stride * stride;
  return Greatest(covered - size + (window.extent(i) - stride), 0);
}

// ONNX Runtime's auto_pad takes no dilation, and shifts a window that is
// shorter than its stride.
bool CanUseAutoPad(const Window& window) {
  for (size_t i = 0; i < window.rank(); ++i) {
    if (window.dilations[i] > 1 || window.strides[i] > window.kernel[i])
      return false;
  }
  return true;
}

// Slides `op` over the first of `inputs`, which has its channels first.
Value* Slide(Converter& s, std::string_view op, Values inputs,
             const Window& window, int64_t groups = 1) {
  Attributes attributes = window.ToAttributes();
  if (groups != 1) attributes.Set("group", groups);
  Sizes before;
  Sizes after;
  for (const Size size : s.ShapeOf(inputs[0], 2)) {
    const Size total = TotalPadding(window, before.size(), size);
    before.push_back(total / 2);
    after.push_back(total - before.back());
  }
  if (const std::optional<Ints> pads = NumbersOf(Joined(before, after))) {
    attributes.Set("pads", *pads);
  } else if (CanUseAutoPad(window)) {
    attributes.Set("auto_pad", "SAME_UPPER");
  } else if (op == "Conv") {
    inputs[0] = s.Pad(inputs[0], Joined({0, 0}, before), Joined({0, 0}, after));
  } else {
    Refuse("needs a static size, as its stride is longer than its window: ",
           advice::kFixInputShapes);
  }
  return s.Call(op, inputs, std::move(attributes));
}

Values WithBias(Converter& s, Values inputs, Value* bias) {
  if (bias)
    inputs.push_back(RankOf(bias) == 1 ? bias : s.Reshape(bias, Sizes{-1}));
  return inputs;
}

void Convolve(Converter& s, const Ints& filter_order) {
  const int64_t rank = std::ssize(filter_order);
  Value* filter = s.Transpose(s[1], filter_order);
  const int64_t channels = StatedSize(s[0], -1, "number of channels");
  const int64_t group_size = StatedSize(filter, 1, "filter size");
  RequireWellFormed(RankOf(s[0]) == rank && group_size > 0 &&
                    channels % group_size == 0);
  // A run with any other number of channels fails, so the numeric check is told
  // to use this one.
  if (&s[0]->graph() == &s.node().graph()) {
    std::vector<Dim> dims(s[0]->type().dims().begin(),
                          s[0]->type().dims().end());
    dims.back() = channels;
    s[0]->set_type(Type::Tensor(ElementOf(s[0]), std::move(dims)));
  }
  const Values inputs =
      WithBias(s, {s.ChannelsFirst(s[0], rank), filter}, s.node().input(2));
  Value* y =
      Slide(s, "Conv", inputs, WindowOf(s, filter), channels / group_size);
  s.Return(s.ChannelsLast(s.Activated(y), rank));
}

void DepthwiseConv(Converter& s) {
  s.Ignore("depth_multiplier");  // The shapes decide.
  RequireWellFormed(StatedSize(s[1], 0, "filter size") == 1);
  Convolve(s, {3, 0, 1, 2});
}

// Circle states the size of the result. The front is cropped by the padding
// that a convolution of that result would add, and the back is cropped or
// extended to reach the size.
void ConvolveTransposed(Converter& s, const Ints& filter_order) {
  const int64_t rank = std::ssize(filter_order);
  RequireWellFormed(RankOf(s[2]) == rank);
  const Sizes wanted = s.EntriesOf(s[0], rank);
  Value* x = s.ChannelsFirst(s[2], rank);
  Value* filter = s.Transpose(s[1], filter_order);
  const Window window = WindowOf(s, filter);
  Sizes front;
  Sizes back;
  Sizes extra;
  bool is_plain = true;
  for (const Size size : s.ShapeOf(x, 2)) {
    const size_t i = front.size();
    const Size whole = (size - 1) * window.strides[i] + window.extent(i);
    front.push_back(TotalPadding(window, i, wanted[i + 1]) / 2);
    const Size surplus = whole - wanted[i + 1] - front[i];
    back.push_back(Greatest(surplus, 0));
    extra.push_back(back[i] - surplus);
    is_plain &= extra[i].is_known() && extra[i].number() < window.strides[i];
  }
  Attributes attributes = window.ToAttributes();
  const std::optional<Ints> pads = NumbersOf(Joined(front, back));
  const std::optional<Ints> output_padding = NumbersOf(extra);
  if (is_plain && pads && output_padding) {
    attributes.Set("pads", *pads);
    attributes.Set("output_padding", *output_padding);
    Value* y = s.Call("ConvTranspose",
                      WithBias(s, {x, filter}, s.node().input(3)), attributes);
    return s.Return(s.ChannelsLast(s.Activated(y), rank));
  }
  Sizes before = {0, 0};
  Sizes after = {0, 0};
  for (size_t i = 0; i < window.rank(); ++i) {
    before.push_back(0 - front[i]);
    after.push_back(extra[i] - back[i]);
  }
  Value* y = s.ChannelsLast(
      s.Pad(s.Call("ConvTranspose", {x, filter}, attributes), before, after),
      rank);
  s.Return(s.Activated(s.node().input(3) ? s.Call("Add", {y, s[3]}) : y));
}

void ConvolveTransposedWithBias(Converter& s) {
  s.Ignore("custom_options");
  const absl::StatusOr<Attributes> options =
      circle::TransposeConvOptions(s.node());
  Require(options.ok(), "cannot be converted, as ", options.status().message());
  const Value* y = s.node().output(0);
  RequireWellFormed(y != nullptr);
  Value* shape = s.List({1, StatedSize(y, 1, "height"),
                         StatedSize(y, 2, "width"), s.SizeOf(s[1], 0)});
  s.ReturnAll(s.Convert({Op(circle::kDomain, "TRANSPOSE_CONV"),
                         {shape, s[1], s[0], s.node().input(2)},
                         *options},
                        {y->type()}));
}

// An average leaves out the padding in both formats. ONNX Runtime's pools take
// no empty tensor but an empty batch, so any other is reshaped to one.
Value* Pooled(Converter& s, std::string_view op, Value* x) {
  RequireWellFormed(RankOf(x) == 4);
  const Window window =
      WindowOf(s, {s.Int("filter_height"), s.Int("filter_width")});
  x = s.ChannelsFirst(x);
  if (std::ranges::all_of(x->type().dims().subspan(1),
                          [](Dim dim) { return dim.size() > 0; }))
    return Slide(s, op, {x}, window);

  const Sizes sizes = s.ShapeOf(x);
  const Size has_elements = Least(Product({sizes[1], sizes[2], sizes[3]}), 1);
  Sizes operand = {sizes[0] * has_elements, Greatest(sizes[1], 1)};
  Sizes result = {sizes[0], sizes[1]};
  for (size_t i = 0; i < window.rank(); ++i) {
    const Size size = sizes[i + 2];
    const int64_t reach = window.pads_to_same ? 1 : window.kernel[i];
    operand.push_back(size.is_known() && size.number() > 0
                          ? size
                          : IfLess(0, has_elements, size, reach));
    result.push_back(Greatest(size + (window.strides[i] - reach), 0) /
                     window.strides[i]);
  }
  return s.Reshape(Slide(s, op, {s.Reshape(x, operand)}, window), result);
}

void Pool(Converter& s, std::string_view op) {
  s.Return(s.ChannelsLast(s.Activated(Pooled(s, op, s[0]))));
}

void L2Pool(Converter& s) {
  Value* mean = Pooled(s, "AveragePool", s.Call("Mul", {s[0], s[0]}));
  s.Return(s.ChannelsLast(s.Activated(s.Call("Sqrt", {mean}))));
}

// The whole numbers by which the height and the width grow, if there are such.
std::optional<Ints> GrowthOf(const Converter& s) {
  const std::optional<std::vector<Dim>> sizes = ViewDims(*s[1]);
  if (!sizes || sizes->size() != 2) return std::nullopt;
  Ints factors;
  for (const Dim size : *sizes) {
    const Dim from = DimOf(s[0], std::ssize(factors) + 1);
    const Dim factor = from == 0 ? Dim() : FloorDiv(size, from);
    if (factor.size() < 1 || factor.size() > kMostPositions ||
        factor * from != size)
      return std::nullopt;
    factors.push_back(factor.size());
  }
  return factors;
}

Value* Scaled(Converter& s, const Ints& factors, Attributes attributes) {
  Value* scales = s.Constant(Tensor::FromInts(
      ElementType::kF32, {4}, Ints{1, 1, factors[0], factors[1]}));
  return s.ChannelsLast(s.Call("Resize",
                               {s.ChannelsFirst(s[0]), nullptr, scales},
                               std::move(attributes)));
}

void ResizeBilinear(Converter& s) {
  const bool corners = s.Flag("align_corners");
  const bool centres = s.Flag("half_pixel_centers");
  RequireWellFormed(RankOf(s[0]) == 4 && !(corners && centres));
  Require(IsFloat(ElementOf(s[0])), "is converted only for floats");
  const char* mapping = corners   ? "align_corners"
                        : centres ? "half_pixel"
                                  : "asymmetric";
  const Attributes attributes = {{"mode", "linear"},
                                 {"coordinate_transformation_mode", mapping}};
  if (const std::optional<Ints> factors = GrowthOf(s))
    return s.Return(Scaled(s, *factors, attributes));
  const Sizes kept = {s.SizeOf(s[0], 0), s.SizeOf(s[0], 3)};
  Value* sizes = s.List(Joined(kept, s.EntriesOf(s[1], 2)));
  s.Return(s.ChannelsLast(s.Call(
      "Resize", {s.ChannelsFirst(s[0]), nullptr, nullptr, sizes}, attributes)));
}

// How RESIZE_NEAREST_NEIGHBOR picks its source. Ties fall as float32 rounds a
// product, and ONNX's Resize divides instead.
struct NearestSource {
  bool corners;
  float offset;

  Ints Positions(int64_t from, int64_t to) const {
    const int64_t less = corners && to > 1 ? 1 : 0;
    const float ratio =
        static_cast<float>(from - less) / static_cast<float>(to - less);
    Ints positions(to);
    for (int64_t i = 0; i < to; ++i) {
      const float place = (static_cast<float>(i) + offset) * ratio;
      positions[i] = std::min<int64_t>(
          std::llround(corners ? place : std::floor(place)), from - 1);
    }
    return positions;
  }

  Value* Positions(Converter& s, Size from, Size to) const {
    RequireWellFormed(!to.is_known() || to.number() > 0);
    if (from.is_known() && to.is_known() && to.number() <= kMostListedPositions)
      return s.List(Positions(from.number(), to.number()));
    const auto real = [&](Value* v) { return s.Cast(v, ElementType::kF32); };
    const Size less = corners ? IfLess(1, to, 1, 0) : 0;
    Value* ratio =
        s.Call("Div", {real(s.List({from - less})), real(s.List({to - less}))});
    Value* steps = s.Call("Add", {real(s.Range(0, to)), s.Like(ratio, offset)});
    Value* places = s.Call("Mul", {steps, ratio});
    if (corners) places = s.Call("Add", {places, s.Like(ratio, 0.5)});
    return s.Call("Min", {s.AsInt64(places), s.List({from - 1})});
  }

  // Whether it repeats each element of an axis `factor` times.
  bool Repeats(Dim from, int64_t factor) const {
    if (!from.is_static() || from.size() > kMostPositions / factor)
      return !corners && std::has_single_bit(static_cast<uint64_t>(factor));
    int64_t i = 0;
    return std::ranges::all_of(
        Positions(from.size(), from.size() * factor),
        [&](int64_t position) { return position == i++ / factor; });
  }
};

void ResizeNearest(Converter& s) {
  RequireWellFormed(RankOf(s[0]) == 4);
  const NearestSource source{s.Flag("align_corners"),
                             s.Flag("half_pixel_centers") ? 0.5F : 0};
  const std::optional<Ints> factors = GrowthOf(s);
  if (factors && ElementOf(s[0]) == ElementType::kF32 &&
      source.Repeats(DimOf(s[0], 1), (*factors)[0]) &&
      source.Repeats(DimOf(s[0], 2), (*factors)[1])) {
    return s.Return(Scaled(s, *factors,
                           {{"coordinate_transformation_mode", "asymmetric"},
                            {"nearest_mode", "floor"}}));
  }
  const Sizes sizes = s.EntriesOf(s[1], 2);
  Value* y = s[0];
  for (const int64_t axis : {1, 2}) {
    Value* positions =
        source.Positions(s, s.SizeOf(s[0], axis), sizes[axis - 1]);
    y = s.Call("Gather", {y, positions}, {{"axis", axis}});
  }
  s.Return(y);
}

void MoveBlocks(Converter& s, std::string_view op) {
  s.Return(s.ChannelsLast(s.Call(op, {s.ChannelsFirst(s[0])},
                                 {{"blocksize", s.Int("block_size")}})));
}

constexpr Operator kWindowOperators[] = {
    {"AVERAGE_POOL_2D", "AveragePool",
     [](Converter& s) { Pool(s, "AveragePool"); }},
    {"CONV_2D", "Conv", [](Converter& s) { Convolve(s, {0, 3, 1, 2}); }},
    {"CONV_3D", "Conv", [](Converter& s) { Convolve(s, {4, 3, 0, 1, 2}); }},
    {"CONV_3D_TRANSPOSE", "ConvTranspose",
     [](Converter& s) { ConvolveTransposed(s, {4, 3, 0, 1, 2}); }},
    {"DEPTHWISE_CONV_2D", "Conv", DepthwiseConv},
    {"DEPTH_TO_SPACE", "DepthToSpace",
     [](Converter& s) { MoveBlocks(s, "DepthToSpace"); }},
    {"L2_POOL_2D", "AveragePool, Sqrt", L2Pool},
    {"MAX_POOL_2D", "MaxPool", [](Converter& s) { Pool(s, "MaxPool"); }},
    {"RESIZE_BILINEAR", "Resize", ResizeBilinear},
    {"RESIZE_NEAREST_NEIGHBOR", "Resize or Gather", ResizeNearest},
    {"SPACE_TO_DEPTH", "SpaceToDepth",
     [](Converter& s) { MoveBlocks(s, "SpaceToDepth"); }},
    {"TRANSPOSE_CONV", "ConvTranspose",
     [](Converter& s) { ConvolveTransposed(s, {3, 0, 1, 2}); }},
    {"custom.Convolution2DTransposeBias", "ConvTranspose",
     ConvolveTransposedWithBias},
};

}  // namespace

Operators WindowOperators() { return kWindowOperators; }

}  // namespace graphir::to_onnx
