// What the registry and the views know of Circle's operators.

#ifndef GRAPHIR_LIB_OPS_CIRCLE_OPS_H_
#define GRAPHIR_LIB_OPS_CIRCLE_OPS_H_

#include <functional>
#include <optional>
#include <vector>

#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"

namespace graphir::circle {

void RegisterOps(OpRegistry& registry);

// Whether elements copied from `a` to `b` keep their meaning: both are plain,
// or both have the same single scale and zero point.
bool HaveSameEncoding(const Value& a, const Value& b);

// One for the whole tensor or for each channel; none if it is not quantised.
std::vector<double> ScalesOf(const Value& value);
std::vector<double> ZeroPointsOf(const Value& value);
// The notes of a tensor with one scale, which is a float.
Notes QuantizationNotes(double scale, int64_t zero_point);

// `stated`, without the sizes that `other` does not share. Old files write rank
// 0 for an unknown one, so another rank changes nothing.
Type WithCommonSizes(const Type& stated, const Type& other);

// Visits each type that `node` may give to an input of a subgraph.
using ArgumentVisitor =
    std::function<void(const Function& callee, size_t input, const Type&)>;
void ForEachArgument(const Node& node, const ArgumentVisitor& visit);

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
