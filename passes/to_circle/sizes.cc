#include "passes/to_circle/sizes.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"
#include "passes/to_circle/site.h"

namespace graphir::to_circle {
namespace {

// Doubles, so that no bad number in a file overflows.
using Sizes = std::vector<double>;
// It throws as a decomposition does, and the usual rule then applies.
using SizeRule = Sizes (*)(const Node&);

Sizes InputSizes(const Node& node, size_t index) {
  Require(node.input(index) != nullptr);
  const Ints sizes = SizesOf(node.input(index));
  return {sizes.begin(), sizes.end()};
}

Sizes Known(const Node& node, size_t index) {
  constexpr int64_t kMostNumbers = 64;
  const Value* input = node.input(index);
  const std::optional<Tensor> data = input ? ViewKnown(*input) : std::nullopt;
  if (!data || !data->is_numeric() || data->num_elements() > kMostNumbers)
    throw Abandoned();
  Sizes numbers(data->num_elements());
  for (int64_t i = 0; i < data->num_elements(); ++i)
    numbers[i] = data->DoubleAt(i);
  return numbers;
}

template <typename T>
T Get(const Node& node, std::string_view name, const T& fallback) {
  return node.attributes().GetOr(name, fallback).value_or(fallback);
}

double Entry(const Node& node, std::string_view name, size_t index,
             int64_t fallback) {
  const auto* list = node.attributes().Get<Ints>(name);
  return static_cast<double>(list ? list->at(index) : fallback);
}

size_t AxisIn(const Sizes& sizes, double axis) {
  const auto rank = static_cast<double>(sizes.size());
  Require(axis >= -rank && axis < rank);
  return static_cast<size_t>(axis < 0 ? axis + rank : axis);
}

// For windows that pad themselves.
Sizes WindowSizes(const Node& node) {
  const auto mode = Get<std::string>(node, "auto_pad", "NOTSET");
  Require(mode.starts_with("SAME") ||
          (mode == "VALID" && Get<int64_t>(node, "ceil_mode", 0) == 0));
  Sizes sizes = InputSizes(node, 0);
  const Sizes filter = node.input(1) ? InputSizes(node, 1) : Sizes();
  if (!filter.empty()) sizes.at(1) = filter[0];
  for (size_t i = 2; i < sizes.size(); ++i) {
    const double taps =
        filter.empty() ? Entry(node, "kernel_shape", i - 2, 1) : filter.at(i);
    if (mode == "VALID")
      sizes[i] -= (taps - 1) * Entry(node, "dilations", i - 2, 1);
    sizes[i] = std::ceil(sizes[i] / Entry(node, "strides", i - 2, 1));
  }
  return sizes;
}

Sizes ConvTransposeSizes(const Node& node) {
  const auto mode = Get<std::string>(node, "auto_pad", "NOTSET");
  const Ints wanted = Get<Ints>(node, "output_shape", {});
  Require(mode != "NOTSET" || !wanted.empty());
  Sizes sizes = InputSizes(node, 0);
  const Sizes filter = InputSizes(node, 1);
  sizes.at(1) =
      filter.at(1) * static_cast<double>(Get<int64_t>(node, "group", 1));
  for (size_t i = 2; i < sizes.size(); ++i) {
    const double stride = Entry(node, "strides", i - 2, 1);
    const double whole =
        (sizes[i] - 1) * stride + 1 + Entry(node, "output_padding", i - 2, 0) +
        (filter.at(i) - 1) * Entry(node, "dilations", i - 2, 1);
    if (!wanted.empty()) {
      sizes[i] =
          static_cast<double>(wanted.at(wanted.size() + i - sizes.size()));
    } else {
      sizes[i] = mode == "VALID" ? whole : std::min(whole, sizes[i] * stride);
    }
  }
  return sizes;
}

Sizes ResizeSizes(const Node& node) {
  Sizes sizes = InputSizes(node, 0);
  const bool by_sizes = node.input(3) != nullptr;
  const Sizes given = Known(node, by_sizes ? 3 : 2);
  const Ints axes = Get(node, "axes", Counting(0, std::ssize(sizes)));
  Require(!axes.empty() && axes.size() == given.size());
  const auto size = [&](size_t i) -> double& {
    return sizes[AxisIn(sizes, static_cast<double>(axes[i]))];
  };
  Sizes ratios = given;
  for (size_t i = 0; i < axes.size(); ++i) ratios[i] /= size(i);
  const auto policy =
      Get<std::string>(node, "keep_aspect_ratio_policy", "stretch");
  const double ratio = policy == "not_larger" ? std::ranges::min(ratios)
                                              : std::ranges::max(ratios);
  for (size_t i = 0; i < axes.size(); ++i) {
    size(i) = !by_sizes
                  ? std::floor(RoundTo(ElementType::kF32, size(i) * given[i]))
              : policy == "stretch" ? given[i]
                                    : std::round(size(i) * ratio);
  }
  return sizes;
}

Sizes RangeSizes(const Node& node) {
  Require(node.input(0) &&
          node.input(0)->type().element_type() == ElementType::kF32);
  const double span = Known(node, 1).at(0) - Known(node, 0).at(0);
  return {std::max(std::ceil(span / Known(node, 2).at(0)), 0.0)};
}

double NumBins(const Node& node, double length, int64_t usually_onesided) {
  return Get(node, "onesided", usually_onesided) != 0
             ? std::floor(length / 2) + 1
             : length;
}

Sizes DftSizes(const Node& node) {
  Sizes sizes = InputSizes(node, 0);
  double& length =
      sizes[AxisIn(sizes, node.input(2) ? Known(node, 2).at(0) : -2)];
  Require(Get<int64_t>(node, "inverse", 0) == 0 ||
          Get<int64_t>(node, "onesided", 0) == 0);
  length = NumBins(node, node.input(1) ? Known(node, 1).at(0) : length, 0);
  sizes.back() = 2;
  return sizes;
}

Sizes StftSizes(const Node& node) {
  const Sizes signal = InputSizes(node, 0);
  const double length =
      (node.input(2) ? InputSizes(node, 2) : Known(node, 3)).at(0);
  return {signal.at(0),
          std::floor((signal.at(1) - length) / Known(node, 1).at(0)) + 1,
          NumBins(node, length, 1), 2};
}

std::optional<Type> TypeBy(SizeRule rule, const TypeContext& context) {
  std::vector<Dim> dims;
  try {
    for (const double size : rule(context.node())) {
      Require(size >= 0 && size <= INT32_MAX);
      dims.emplace_back(static_cast<int64_t>(size));
    }
  } catch (const Abandoned&) {
    return std::nullopt;
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
  return Type::Tensor(context.input(0).element_type(), std::move(dims));
}

}  // namespace

void SettleOpenSizes(Module& module) {
  const SizeRule unchanged = [](const Node& node) {
    return InputSizes(node, 0);
  };
  const std::pair<std::string_view, SizeRule> rules[] = {
      {"AveragePool", WindowSizes},
      {"Conv", WindowSizes},
      {"ConvTranspose", ConvTransposeSizes},
      {"DFT", DftSizes},
      {"GroupNormalization", unchanged},
      {"MaxPool", WindowSizes},
      {"MeanVarianceNormalization", unchanged},
      {"Range", RangeSizes},
      {"Resize", ResizeSizes},
      {"STFT", StftSizes}};
  auto registry = std::make_shared<OpRegistry>(OpRegistry::Of(module));
  for (const auto& [name, rule] : rules) {
    const OpInfo* known = registry->Find(Op(name));
    if (!known) continue;
    OpInfo info = *known;
    info.infer_types = [rule, usual = known->infer_types](TypeContext& c) {
      if (std::optional<Type> type = TypeBy(rule, c)) {
        c.set_result(0, *std::move(type));
      } else if (usual) {
        usual(c);
      }
    };
    registry->Register(Op(name), std::move(info));
  }
  module.set_op_registry(std::move(registry));
}

}  // namespace graphir::to_circle
