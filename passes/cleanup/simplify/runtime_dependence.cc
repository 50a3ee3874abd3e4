// The results that depend on the runtime, which folding must leave to it.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>
#include <string>

#include "graphir/ops/circle.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"
#include "passes/cleanup/simplify/hazards.h"

namespace graphir::simplify {
namespace {

template <typename Predicate>
bool AnyFloat(const Tensor& data, Predicate holds) {
  if (!IsFloat(data.element_type())) return false;
  const bool is_single = data.element_type() == ElementType::kF32;
  const char* const bytes = data.bytes().data();
  const int64_t count = data.num_elements();
  for (int64_t i = 0; i < count; ++i) {
    float single = 0;
    if (is_single)
      std::memcpy(&single, bytes + i * sizeof single, sizeof single);
    if (holds(is_single ? single : data.DoubleAt(i))) return true;
  }
  return false;
}

bool HasSpecialNumber(const Tensor& data, bool counts_infinities) {
  return AnyFloat(data, [&](double number) {
    return std::isnan(number) || (counts_infinities && std::isinf(number));
  });
}

// ONNX leaves the result open, and runtimes differ.
bool CastsOutOfRange(const Node& node) {
  const std::optional<CastView> cast = ViewCast(node);
  const auto data = cast ? ViewConstant(*cast->input) : std::nullopt;
  if (!cast || !data || !IsInteger(cast->to)) return false;
  const bool is_signed = IsSignedInteger(cast->to);
  const double limit = std::ldexp(1, BitWidth(cast->to) - (is_signed ? 1 : 0));
  return AnyFloat(*data, [&](double number) {
    return !(number < limit && number >= (is_signed ? -limit : 0));
  });
}

// ONNX Runtime's NonZero treats a scalar as having one axis. Its Resize copies
// an input whose shape stays the same, whatever the scales.
bool OnnxRuntimeDeparts(const Node& node) {
  if (!node.op().domain().empty() || !node.input(0) || !node.output(0))
    return false;
  const Type& input = node.input(0)->type();
  const std::string& name = node.op().name();
  return (name == "NonZero" && input.rank() == 0) ||
         ((name == "Resize" || name == "Upsample") &&
          HaveSameShape(input, node.output(0)->type()));
}

// Kernels differ in whether a maximum or a clamp keeps NaN, and in whether an
// absent bound is the largest float or an infinity. In LiteRT, all arithmetic
// ends in such a clamp.
bool MeetsSpecialNumber(const Node& node, std::span<const Tensor> results) {
  // Its inputs, which are often large weights, need not be read.
  if (HasTrait(node, Trait::kNoArithmetic)) return false;
  const bool is_circle = node.op().domain() == circle::kDomain;
  const bool clamps = is_circle || node.op().name() == "Clip";
  for (const Tensor& result : results) {
    if (HasSpecialNumber(result, clamps)) return true;
  }
  return std::ranges::any_of(node.inputs(), [&](const Value* input) {
    const auto data = input ? ViewConstant(*input) : std::nullopt;
    return data && HasSpecialNumber(*data, is_circle);
  });
}

}  // namespace

bool DependsOnRuntime(const Node& node, std::span<const Tensor> results) {
  return OnnxRuntimeDeparts(node) || CastsOutOfRange(node) ||
         MeetsSpecialNumber(node, results);
}

}  // namespace graphir::simplify
