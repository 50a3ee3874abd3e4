// One attention, however it was spelt.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_SITE_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_SITE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/node.h"
#include "passes/fuse/attention/chain.h"
#include "passes/fuse/attention/layout.h"
#include "passes/fuse/attention/path.h"

namespace graphir::attention {

// Before this, Softmax flattens its input from its axis on.
inline constexpr int64_t kOneAxisSoftmaxOpset = 13;
inline constexpr int64_t kAttentionOpset = 23;

// A step that changes the scores.
struct Adjustment {
  Step step;
  Layout scores;
  // The layout of the step's operand, before it is broadcast to the scores.
  Layout operand;
};

// Keys or values that are appended to those of earlier runs.
struct Past {
  Value* earlier;
  Value* present;
  double scale;  // What the present is multiplied by.
};

struct Operand {
  Chain sources;
  // [batch][head][position][channel]
  Layout by_head;
  // If set, `sources` and `by_head` describe only the new keys or values.
  std::optional<Past> past;
};

struct Site {
  Operand queries;
  Operand keys;
  Operand values;
  Chain destinations;
  // [batch][head][query][channel]
  Layout result;
  // [batch][head][query][key]
  Layout scores;
  // What lies between the operands and the result.
  std::vector<const Node*> core;

  std::vector<Adjustment> adjustments;
  // Whether a query that sees no key gives 0, and not NaN.
  bool is_guarded = false;
  // An Einsum broadcasts the axis that it sums over, as a MatMul does not.
  bool may_broadcast_channels = false;
  bool may_broadcast_values = false;
  ElementType softmax_type = ElementType::kUnknown;
};

inline std::array<const Operand*, 3> OperandsOf(const Site& site) {
  return {&site.queries, &site.keys, &site.values};
}

// The attention that ends in `product`, one of whose operands is `weights`.
// Refuses, as in refuse.h, if the formula is not one that can be fused.
Site ReadFormula(const Node& product, const Value& weights, const Path& path);

// An Attention node whose operands have an axis for their heads. Its mask and
// attributes are not read.
std::optional<Site> ReadOperator(const Node& attention);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_SITE_H_
