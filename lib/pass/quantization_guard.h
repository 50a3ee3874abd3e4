// Keeps a quantised model as quantised, whichever pass or rule rewrites it. The
// numeric check cannot: a broken Q/DQ group computes the same numbers, only in
// floats, and in Circle a value's scale is not among its elements.

#ifndef GRAPHIR_LIB_PASS_QUANTIZATION_GUARD_H_
#define GRAPHIR_LIB_PASS_QUANTIZATION_GUARD_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "graphir/ir/graph.h"

namespace graphir {

// The reason to refuse a rewrite that has emitted the nodes of `emitted`, if
// there is one. A rewrite that covers a QuantizeLinear or a DequantizeLinear is
// about quantisation, so it may change the groups that it touches.
std::optional<std::string> HarmToQuantization(
    std::span<const uint32_t> covered, const Graph& emitted,
    std::span<const std::pair<Value*, Value*>> replacements);

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_QUANTIZATION_GUARD_H_
