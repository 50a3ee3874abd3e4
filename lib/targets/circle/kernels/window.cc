// Convolution, pooling and resizing. Circle has the channels last.

#include <algorithm>
#include <cmath>
#include <string>

#include "graphir/ops/circle_tensors.h"
#include "lib/targets/circle/kernels/kernels.h"

namespace graphir::cpu::circle {
namespace {

bool PadsToSame(const Args& args) {
  const std::string padding = args.String("padding", "SAME");
  Require(padding == "SAME" || padding == "VALID", "its padding is ", padding);
  return padding == "SAME";
}

// `axes` has the letter by which the options name each spatial axis.
Attributes Geometry(const Args& args, std::string_view axes, bool dilated) {
  Ints strides;
  Ints dilations;
  for (size_t i = 0; i < axes.size(); ++i) {
    const std::string_view axis = axes.substr(i, 1);
    strides.push_back(args.Int(absl::StrCat("stride_", axis), 0));
    dilations.push_back(
        dilated ? args.Int(absl::StrCat("dilation_", axis, "_factor"), 1) : 1);
  }
  return {{"auto_pad", PadsToSame(args) ? "SAME_UPPER" : "VALID"},
          {"strides", strides},
          {"dilations", dilations}};
}

// `filter` is in ONNX's order.
void Convolve(const Args& args, const Tensor& filter, std::string_view axes) {
  const Tensor x = ChannelsFirst(args[0], filter.rank());
  Require(filter.dims()[1] > 0, "its filter is empty");
  Require(Product(Ints(x.dims().begin() + 1, x.dims().end())) > 0,
          "its images are empty");
  Attributes attributes = Geometry(args, axes, true);
  attributes.Set("group", x.dims()[1] / filter.dims()[1]);
  const Tensor y = ChannelsLast(Standard("Conv", {x, filter}, attributes));
  args.Return(Activated(args, Biased(args, 2, y)));
}

void DepthwiseConv(Args& args) {
  args.Int("depth_multiplier", 0);  // Runtimes take it from the shapes.
  RequireRank(args[1], 4);
  Require(args[1].dims()[0] == 1, "its filter must have one row");
  Convolve(args, Transposed(args[1], {3, 0, 1, 2}), "hw");
}

// The whole result is cropped by the padding that a convolution of the wanted
// size would have, and filled up with zeros.
Tensor Spread(const Tensor& x, const Tensor& filter, const Ints& shape,
              const Ints& strides, bool pads_to_same) {
  const size_t rank = filter.rank();
  Require(shape.size() == rank, "its output shape must have ", rank, " sizes");
  const Tensor whole =
      ChannelsLast(Standard("ConvTranspose", {ChannelsFirst(x, rank), filter},
                            {{"strides", strides}}));
  Ints pads(2 * rank);
  for (size_t axis = 1; axis <= strides.size(); ++axis) {
    const int64_t size = shape[axis];
    const int64_t stride = strides[axis - 1];
    const int64_t taps = filter.dims()[axis + 1];
    Require(size > 0 && size <= INT32_MAX, "its output shape holds ", size);
    const int64_t places = (size + stride - (pads_to_same ? 1 : taps)) / stride;
    pads[axis] = -std::max<int64_t>((places - 1) * stride + taps - size, 0) / 2;
    pads[rank + axis] = size - whole.dims()[axis] - pads[axis];
  }
  const Tensor y = Standard("Pad", {whole, Tensor::Int64s(pads)});
  Require(y.dims() == shape, "its output shape does not fit its operands");
  return y;
}

void TransposeConv(const Args& args, const Tensor& filter,
                   std::string_view axes) {
  Ints strides;
  for (size_t i = 0; i < axes.size(); ++i)
    strides.push_back(args.Int(absl::StrCat("stride_", axes.substr(i, 1)), 0));
  const Tensor y =
      Spread(args[2], filter, IntsOf(args[0]), strides, PadsToSame(args));
  args.Return(Activated(args, Biased(args, 3, y)));
}

void TransposeConvWithBias(Args& args) {
  const Node& node = args.context().node();
  args.context().attribute("custom_options");
  const Attributes options =
      OrThrow(graphir::circle::TransposeConvOptions(node));
  RequireRank(args[0], 4);
  RequireRank(args[1], 4);
  if (!node.output(0) || node.output(0)->declared_type().rank() != 4)
    Unsupported("a result of no declared size");
  const std::span<const Dim> stated = node.output(0)->declared_type().dims();
  const Tensor y = Spread(
      args[0], Transposed(args[1], {3, 0, 1, 2}),
      {args[0].dims()[0], stated[1].size(), stated[2].size(),
       args[1].dims()[0]},
      {*options.Get<int64_t>("stride_h"), *options.Get<int64_t>("stride_w")},
      *options.Get<std::string>("padding") == "SAME");
  args.Return(Biased(args, 2, y));
}

Tensor Pooled(const Args& args, std::string_view kind, const Tensor& x) {
  Attributes attributes = Geometry(args, "hw", false);
  attributes.Set("kernel_shape", Ints{args.Int("filter_height", 0),
                                      args.Int("filter_width", 0)});
  return ChannelsLast(Standard(kind, {ChannelsFirst(x)}, attributes));
}

void L2Pool(Args& args) {
  const Tensor mean =
      Pooled(args, "AveragePool", Standard("Mul", {args[0], args[0]}));
  args.Return(Activated(args, Standard("Sqrt", {mean})));
}

Ints NewSizes(const Args& args) {
  RequireRank(args[0], 4);
  Ints sizes = IntsOf(args[1]);
  Require(sizes.size() == 2 && sizes[0] > 0 && sizes[1] > 0,
          "expected two positive sizes");
  return sizes;
}

void ResizeBilinear(Args& args) {
  const bool corners = args.Flag("align_corners");
  const bool centres = args.Flag("half_pixel_centers");
  Require(!corners || !centres,
          "it has both align_corners and half_pixel_centers");
  args.Return(
      Standard("Resize", {args[0], {}, {}, Tensor::Int64s(NewSizes(args))},
               {{"mode", "linear"},
                {"axes", Ints{1, 2}},
                {"coordinate_transformation_mode", corners   ? "align_corners"
                                                   : centres ? "half_pixel"
                                                             : "asymmetric"}}));
}

// Positions are worked out in float32, as runtimes do: ties depend on that.
void ResizeNearest(Args& args) {
  const bool corners = args.Flag("align_corners");
  const float offset = args.Flag("half_pixel_centers") ? 0.5F : 0;
  const Ints sizes = NewSizes(args);
  Tensor x = args[0];
  for (const size_t axis : {1, 2}) {
    const int64_t from = x.dims()[axis];
    const int64_t to = sizes[axis - 1];
    const int64_t ends = corners && to > 1 ? 1 : 0;
    const float scale =
        static_cast<float>(from - ends) / static_cast<float>(to - ends);
    const Output<int64_t> positions({to});
    for (int64_t i = 0; i < to; ++i) {
      const float place = (static_cast<float>(i) + offset) * scale;
      positions[i] = std::min(
          static_cast<int64_t>(corners ? std::round(place) : place), from - 1);
    }
    x = Standard("Gather", {x, positions.Finish()}, {{"axis", axis}});
  }
  args.Return(x);
}

}  // namespace

void AddWindowKernels(KernelTable& table) {
  Define(table, "AVERAGE_POOL_2D", [](Args& args) {
    args.Return(Activated(args, Pooled(args, "AveragePool", args[0])));
  });
  Define(table, "CONV_2D",
         [](Args& args) { Convolve(args, ChannelsFirst(args[1]), "hw"); });
  Define(table, "CONV_3D", [](Args& args) {
    Convolve(args, Transposed(args[1], {4, 3, 0, 1, 2}), "dhw");
  });
  Define(table, "CONV_3D_TRANSPOSE", [](Args& args) {
    TransposeConv(args, Transposed(args[1], {4, 3, 0, 1, 2}), "dhw");
  });
  Define(table, "DEPTHWISE_CONV_2D", DepthwiseConv);
  Define(table, "L2_POOL_2D", L2Pool);
  Define(table, "MAX_POOL_2D", [](Args& args) {
    args.Return(Activated(args, Pooled(args, "MaxPool", args[0])));
  });
  Define(table, "RESIZE_BILINEAR", ResizeBilinear);
  Define(table, "RESIZE_NEAREST_NEIGHBOR", ResizeNearest);
  Define(table, "custom.Convolution2DTransposeBias", TransposeConvWithBias);
  Define(table, "TRANSPOSE_CONV", [](Args& args) {
    TransposeConv(args, Transposed(args[1], {3, 0, 1, 2}), "hw");
  });
}

}  // namespace graphir::cpu::circle
