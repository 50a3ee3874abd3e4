#ifndef GRAPHIR_LIB_OPS_EFFECTIVE_ATTRIBUTE_H_
#define GRAPHIR_LIB_OPS_EFFECTIVE_ATTRIBUTE_H_

#include <optional>
#include <string_view>

#include "graphir/ir/node.h"

namespace graphir {

// What the node states, or else what leaving it out stands for. That may follow
// from the operands, as a Conv's kernel_shape does. Nothing if it is not known.
std::optional<Attribute> EffectiveAttribute(const Node& node,
                                            std::string_view name);

// What leaving it out would stand for, where the schema gives no default.
std::optional<Attribute> ImpliedAttribute(const Node& node,
                                          std::string_view name);

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_EFFECTIVE_ATTRIBUTE_H_
