// The rules behind SettleOpenSizes. They compute with Dims, so a size that is
// missing or that overflows comes out unknown.

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "graphir/ops/inference.h"
#include "graphir/ops/layout_views.h"
#include "lib/ops/builtin_ops.h"
#include "lib/ops/dims.h"

namespace graphir {
namespace {

template <typename T>
T AttributeOr(const TypeContext& c, std::string_view name, const T& fallback) {
  return c.node().attributes().GetOr(name, fallback).value_or(fallback);
}

// An entry of a list attribute, or `fallback` if there is no such list.
Dim EntryOf(const TypeContext& c, std::string_view name, size_t index,
            int64_t fallback) {
  const auto* list = c.node().attributes().Get<Ints>(name);
  return !list ? fallback : index < list->size() ? Dim((*list)[index]) : Dim();
}

// Empty unless the operand is a short list that is known.
std::vector<double> KnownNumbers(const TypeContext& c, size_t index) {
  constexpr int64_t kMostNumbers = 64;
  const Value* input = c.node().input(index);
  const std::optional<Tensor> data = input ? ViewKnown(*input) : std::nullopt;
  if (!data || !data->is_numeric() || data->num_elements() > kMostNumbers)
    return {};
  return data->ToDoubles();
}

double KnownNumber(const TypeContext& c, size_t index) {
  const std::vector<double> numbers = KnownNumbers(c, index);
  return numbers.empty() ? NAN : numbers.front();
}

Dim AsSize(double number) {
  return number >= 0 && number <= INT32_MAX ? static_cast<int64_t>(number)
                                            : Dim();
}

// How many windows there are, if one may start anywhere from 0 to `last`.
Dim NumWindows(Dim last, Dim stride) {
  return last.is_static() && stride.size() > 0 ? FloorDiv(last, stride) + 1
                                               : Dim();
}

Dims AutoPaddedDims(const TypeContext& c) {
  const auto mode = AttributeOr<std::string>(c, "auto_pad", "NOTSET");
  return mode.starts_with("SAME") ||
                 (mode == "VALID" &&
                  AttributeOr<int64_t>(c, "ceil_mode", 0) == 0)
             ? WindowDims(c)
             : Dims();
}

Dims ConvTransposeDims(const TypeContext& c) {
  const auto mode = AttributeOr<std::string>(c, "auto_pad", "NOTSET");
  const Ints wanted = AttributeOr<Ints>(c, "output_shape", {});
  Dims dims = DimsOf(c.input(0));
  const Dims filter = DimsOf(c.input(1));
  if ((mode == "NOTSET" && wanted.empty()) || dims.size() < 2 ||
      filter.size() != dims.size())
    return {};
  dims[1] = filter[1] * AttributeOr<int64_t>(c, "group", 1);
  for (size_t i = 2; i < dims.size(); ++i) {
    const Dim stride = EntryOf(c, "strides", i - 2, 1);
    const Dim whole = (dims[i] - 1) * stride + 1 +
                      EntryOf(c, "output_padding", i - 2, 0) +
                      (filter[i] - 1) * EntryOf(c, "dilations", i - 2, 1);
    dims[i] = !wanted.empty()   ? EntryOf(c, "output_shape",
                                          wanted.size() + i - dims.size(), 0)
              : mode == "VALID" ? whole
                                : Min(whole, dims[i] * stride);
  }
  return dims;
}

Dims ResizeDims(const TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  const bool by_sizes = c.node().input(3) != nullptr;
  const std::vector<double> given = KnownNumbers(c, by_sizes ? 3 : 2);
  const Ints axes = AttributeOr(c, "axes", Iota(std::ssize(dims)));
  if (axes.empty() || axes.size() != given.size()) return {};
  std::vector<Dim*> resized;
  std::vector<double> ratios;
  for (size_t i = 0; i < axes.size(); ++i) {
    const std::optional<size_t> axis = NormalizeAxis(axes[i], c.input(0));
    if (!axis) return {};
    resized.push_back(&dims[*axis]);
    ratios.push_back(given[i] / static_cast<double>(dims[*axis].size()));
  }
  const auto policy =
      AttributeOr<std::string>(c, "keep_aspect_ratio_policy", "stretch");
  const double ratio = policy == "not_larger" ? std::ranges::min(ratios)
                                              : std::ranges::max(ratios);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (!by_sizes && given[i] == 1) continue;
    const auto size = static_cast<double>(resized[i]->size());
    *resized[i] = AsSize(!by_sizes ? RoundTo(ElementType::kF32, size * given[i])
                         : policy == "stretch" ? given[i]
                                               : std::round(size * ratio));
  }
  return dims;
}

Dims RangeDims(const TypeContext& c) {
  if (c.input(0).element_type() != ElementType::kF32) return {};
  const double steps =
      (KnownNumber(c, 1) - KnownNumber(c, 0)) / KnownNumber(c, 2);
  return {AsSize(std::max(std::ceil(steps), 0.0))};
}

Dim NumBins(const TypeContext& c, Dim length, int64_t usually_onesided) {
  return AttributeOr(c, "onesided", usually_onesided) != 0
             ? FloorDiv(length, 2) + 1
             : length;
}

Dims DftDims(const TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  const double given = c.node().input(2) ? KnownNumber(c, 2) : -2;
  const Dim axis = AsSize(given < 0 ? given + dims.size() : given);
  if (!axis.is_static() || axis.size() >= std::ssize(dims) ||
      (AttributeOr<int64_t>(c, "inverse", 0) != 0 &&
       AttributeOr<int64_t>(c, "onesided", 0) != 0))
    return {};
  Dim& length = dims[axis.size()];
  length =
      NumBins(c, c.node().input(1) ? AsSize(KnownNumber(c, 1)) : length, 0);
  dims.back() = 2;
  return dims;
}

Dims StftDims(const TypeContext& c) {
  const Dims signal = DimsOf(c.input(0));
  const Dims window = DimsOf(c.input(2));
  if (signal.size() < 2 || (c.node().input(2) && window.empty())) return {};
  const Dim length = window.empty() ? AsSize(KnownNumber(c, 3)) : window[0];
  return {signal[0], NumWindows(signal[1] - length, AsSize(KnownNumber(c, 1))),
          NumBins(c, length, 1), 2};
}

// Whether both are static, apart from a batch that passes through.
bool IsSettled(const Type& input, const Type& result) {
  if (result.dims().empty()) return false;
  if (input.is_static()) return result.is_static();
  return !input.dims().empty() && input.dims()[0] == result.dims()[0] &&
         std::ranges::all_of(input.dims().subspan(1), &Dim::is_static) &&
         std::ranges::all_of(result.dims().subspan(1), &Dim::is_static);
}

}  // namespace

Dims WindowDims(const TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  const Dims filter = DimsOf(c.input(1));
  if (dims.size() < 3 || (c.node().input(1) && filter.size() != dims.size()))
    return {};
  const auto mode = AttributeOr<std::string>(c, "auto_pad", "NOTSET");
  const size_t rank = dims.size() - 2;
  if (!filter.empty()) dims[1] = filter[0];
  for (size_t i = 0; i < rank; ++i) {
    const Dim taps =
        filter.empty() ? EntryOf(c, "kernel_shape", i, 1) : filter[i + 2];
    const Dim pads = EntryOf(c, "pads", i, 0) + EntryOf(c, "pads", rank + i, 0);
    Dim last = dims[i + 2] - 1;
    if (!mode.starts_with("SAME"))
      last = last + pads - (taps - 1) * EntryOf(c, "dilations", i, 1);
    dims[i + 2] = mode == "NOTSET" || pads == 0
                      ? NumWindows(last, EntryOf(c, "strides", i, 1))
                      : Dim();
  }
  return dims;
}

void SettleOpenSizes(Module& module) {
  const std::pair<std::string_view, Dims (*)(const TypeContext&)> rules[] = {
      {"AveragePool", AutoPaddedDims},
      {"Conv", AutoPaddedDims},
      {"ConvTranspose", ConvTransposeDims},
      {"DFT", DftDims},
      {"MaxPool", AutoPaddedDims},
      {"Range", RangeDims},
      {"Resize", ResizeDims},
      {"STFT", StftDims}};
  auto registry = std::make_shared<OpRegistry>(OpRegistry::Of(module));
  for (const auto& [name, rule] : rules) {
    const OpInfo* known = registry->Find(Op(name));
    if (!known) continue;
    OpInfo info = *known;
    info.infer_types = [rule, usual = known->infer_types](TypeContext& c) {
      const Type type = Type::Tensor(c.input(0).element_type(), rule(c));
      if (IsSettled(c.input(0), type)) {
        c.set_result(0, type);
      } else if (usual) {
        usual(c);
      }
    };
    registry->Register(Op(name), std::move(info));
  }
  module.set_op_registry(std::move(registry));
}

}  // namespace graphir
