#include "passes/approximate/quantize/static_layer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "passes/approximate/quantize/smoothing.h"

namespace graphir::approximate {
namespace {

using enum ElementType;

// Of an int32, half is left for the products.
constexpr double kMostBiasSteps = 0x1p29;
// Kernels cannot scale their sums down by more.
constexpr double kLeastRescaling = 0x1p-30;

// A number for each channel.
std::vector<double> BiasOf(const Layer& layer) {
  std::vector<double> bias(layer.num_channels());
  const Value* given = layer.node->input(2);
  if (!given) return bias;
  const Tensor data = KnownData(given, "bias");
  const int64_t count = data.num_elements();
  Require(count == 1 ||
              (count == layer.num_channels() && data.dims().back() == count),
          "needs one bias for each channel");
  for (int64_t n = 0; n < layer.num_channels(); ++n) {
    bias[n] = layer.bias_scale * data.DoubleAt(n % count);
    Require(std::isfinite(bias[n]), "needs a finite bias");
  }
  return bias;
}

// A channel with next to no weights gets coarser steps than they would need.
void WidenToFit(Grid& grid, const Layer& layer, const LayerScales& scales) {
  const std::vector<double> bias = BiasOf(layer);
  const double least_product =
      scales.result ? scales.result->scales[0] * kLeastRescaling : 0;
  grid.least_scales.resize(bias.size());
  for (size_t n = 0; n < bias.size(); ++n) {
    const double product =
        std::max(std::abs(bias[n]) / kMostBiasSteps, least_product);
    grid.least_scales[n] =
        std::max(grid.least_scales[n], product / scales.input.scales[0]);
  }
}

std::pair<Tensor, Quantization> IntegerBias(const Layer& layer,
                                            Quantization weights,
                                            const Quantization& input) {
  weights.axis = 0;
  for (double& scale : weights.scales)
    scale = RoundTo(kF32, scale * input.scales[0]);
  std::vector<double> steps = BiasOf(layer);
  for (size_t n = 0; n < steps.size(); ++n)
    steps[n] = std::round(steps[n] / weights.scales[n % weights.scales.size()]);
  return {Tensor::FromDoubles(kI32, {std::ssize(steps)}, steps),
          std::move(weights)};
}

}  // namespace

Quantization Covering(const Range& range) {
  constexpr double kLeastScale = 0x1p-40;
  const double width = static_cast<double>(range.high) - range.low;
  Require(width < 0x1p60, "needs numbers that are finite and not huge");
  const double scale = RoundTo(kF32, std::max(width / 255, kLeastScale));
  return {{scale}, {std::llround(-range.low / scale) - 128}};
}

StaticLayers WriteStaticLayers(
    const LayerGroup& group, std::vector<LayerScales> scales, DenseInput& input,
    Grid grid, bool reads_floats,
    const std::shared_ptr<const IntegerFormat>& format) {
  const Layer& first = group.front();
  Require(first.weights.element_type() == kF32,
          "needs float32 for int8 products");
  const Activations& seen = input.seen();
  Smoothing smoothing;
  // A builtin may cut its rows out of any shape.
  const bool has_rows = std::ranges::all_of(group, [](const Layer& layer) {
    const auto dims = layer.node->input(0)->type().dims();
    return layer.node->op().domain().empty() ||
           (!dims.empty() && dims.back() == Dim(layer.channel_size()));
  });
  if (reads_floats && has_rows && !seen.empty()) {
    smoothing = input.SmoothingFor(grid, InputRounding::kWhole);
    for (LayerScales& each : scales)
      each.input = Covering(smoothing.RangeOf(seen));
  }
  for (size_t i = 0; i < group.size(); ++i)
    WidenToFit(grid, group[i], scales[i]);
  const Rounded rounded = smoothing.Round(first.ReadWeights(), seen, grid);

  const auto [steps, axis] = format->LayOut(first, rounded);
  const int64_t count = grid.is_per_tensor ? 1 : rounded.rows;
  const Quantization by{
      {rounded.scales.begin(), rounded.scales.begin() + count},
      Ints(count),
      count > 1 ? axis : 0};
  StaticLayers layers{.bytes = static_cast<double>(steps.bytes().size())};
  for (size_t i = 0; i < group.size(); ++i) {
    const auto write =
        [format, smoothing, steps, by, layer = group[i], own = scales[i],
         bias = IntegerBias(group[i], by, scales[i].input)](
            Emitter& emit, const Node& node, const Values& operands) -> Values {
      Values integers = {
          format->Quantize(emit, smoothing.Apply(emit, operands[0]), own.input),
          format->Constant(emit, steps, by),
          format->Constant(emit, bias.first, bias.second)};
      return {
          format->Apply(emit, node, &layer, std::move(integers), own.result)};
    };
    layers.writers.emplace_back(write);
  }
  return layers;
}

}  // namespace graphir::approximate
