// What the registry and the views know of Circle's operators.

#ifndef GRAPHIR_LIB_OPS_CIRCLE_OPS_H_
#define GRAPHIR_LIB_OPS_CIRCLE_OPS_H_

#include <optional>

#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"

namespace graphir::circle {

void RegisterOps(OpRegistry& registry);

// Whether elements copied from `a` to `b` keep their meaning: both are plain,
// or both have the same single scale and zero point.
bool HaveSameEncoding(const Value& a, const Value& b);

// The rest is defined in circle_views.cc.

// A standard operator that computes the same from the same inputs.
struct Meaning {
  Op op;
  Attributes attributes = {};
};
std::optional<Meaning> MeaningOf(const Node& node);

bool IsSquare(const Node& node);
std::optional<SplitView> ViewSplit(const Node& node);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_OPS_CIRCLE_OPS_H_
