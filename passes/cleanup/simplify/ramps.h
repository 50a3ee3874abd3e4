// Integer tensors whose elements are a linear function of their indices, such
// as a Range that is broadcast.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RAMPS_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RAMPS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/graph.h"

namespace graphir::simplify {

// Each element is the sum of its indices, each times the step of its axis.
struct Ramp {
  struct Axis {
    Dim size = 1;
    Dim step = 0;            // 0 where the size is 1.
    Value* limit = nullptr;  // A scalar that holds the size, if one is known.
  };

  std::vector<Axis> axes;
  // What it was read from.
  std::vector<const Node*> nodes;
};

// Both look at a bounded number of nodes of the value's own graph, and at small
// constants.
std::optional<Ramp> ViewRamp(const Value& value);
// One for each place on the last axis, whose size is `count`. That axis is left
// with size 1.
std::optional<std::vector<Ramp>> ViewStackedRamps(const Value& value,
                                                  int64_t count);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_RAMPS_H_
