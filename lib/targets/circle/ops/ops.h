// What the registry and the views know of Circle's operators and tensors.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_OPS_OPS_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_OPS_OPS_H_

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"
#include "lib/ops/builtin_ops.h"
#include "lib/ops/dialect.h"

namespace graphir::circle {

inline const Op kExpandDims(kDomain, "EXPAND_DIMS");
inline const Op kGather(kDomain, "GATHER");
inline const Op kPack(kDomain, "PACK");
inline const Op kReshape(kDomain, "RESHAPE");
inline const Op kSqueeze(kDomain, "SQUEEZE");
inline const Op kTranspose(kDomain, "TRANSPOSE");
inline const Op kUnpack(kDomain, "UNPACK");

void AddOps(OpTable& table);
const Dialect& CircleDialect();

using Options = std::initializer_list<std::string_view>;
// Whether `node` has no options but these.
bool HasOnly(const Node& node, Options options);
// Whether it has that many inputs, or any number for 0, and one output, and all
// are plain. Those of a CONCATENATION may be quantised alike.
bool IsOrdinary(const Node& node, size_t num_inputs);
// Defined in stated_types.cc; see Dialect::WithStated.
Type WithStatedType(const Value& value, const Type& inferred);

// Defined in descriptions.cc; see Dialect::StripMetadata.
bool StripDescriptions(Module& module);

// Defined in shape_rules.cc and operation_rules.cc.
void AddShapeRules(OpTable& table);
void AddBuiltinOperationRules(OpTable& table);

// One entry of a STRIDED_SLICE's lists as a range, once the node's masks are
// applied. Nothing if no range takes the same elements. Defined in dialect.cc.
std::optional<SliceView::Range> MaskedRange(const Node& node, size_t entry,
                                            SliceView::Range range);

// Defined in standard_calls.cc.
std::optional<StandardCall> StandardCallOf(const Node& node);

// The rest is defined in tensors.cc.
std::optional<Quantization> QuantizationOf(const Value& value);
// Whether elements copied from `a` to `b` keep their meaning: both are plain,
// or both have the same single scale and zero point.
bool HaveSameEncoding(const Value& a, const Value& b);
bool AreEncodedLike(const Value& whole, std::span<Value* const> parts);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_OPS_OPS_H_
