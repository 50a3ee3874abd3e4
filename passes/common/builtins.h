// What the passes that serve both formats must know of Circle's builtins, and
// no view tells: which are layers, and which apply an activation themselves.

#ifndef GRAPHIR_PASSES_COMMON_BUILTINS_H_
#define GRAPHIR_PASSES_COMMON_BUILTINS_H_

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "graphir/ops/circle.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"

namespace graphir::builtins {

inline constexpr std::string_view kActivation = "fused_activation_function";

// No runtime transposes more axes with one operator.
inline constexpr size_t kMostTransposedAxes = 5;

inline Op Named(std::string_view name) { return {circle::kDomain, name}; }

inline bool IsBuiltin(const Node& node) {
  return node.op().domain() == circle::kDomain;
}

// XNNPACK and onert take slices, but no split into unequal or many parts.
inline bool IsBetterAsSplit(const Ints& sizes) {
  constexpr size_t kMostParts = 4;
  return !sizes.empty() && sizes.size() <= kMostParts &&
         std::ranges::count(sizes, sizes.front()) == std::ssize(sizes);
}

// Whether no operand or result is quantised, sparse or a variable.
bool IsAllPlain(const Node& node);

// The sizes with which one RESHAPE gives `type`: -1 stands for a dynamic one.
std::optional<Ints> ShapeOperandFor(const Type& type);

// A float32 builtin that can still take on an activation. Its channels are the
// last axis of its result, and its weights are its second input.
struct Layer {
  const Node* node;
  // Where its bias is or could be. None for a pool, or for arithmetic.
  std::optional<size_t> bias;
  bool has_channels_last_in_weights = false;
  // Between it and its only user. May be null.
  const Node* reshape = nullptr;

  // Writes `spec` in place of the node, and the reshape after it.
  Value* Emit(Emitter& emit, NodeSpec spec) const;
};
// Whether it is a plain builtin of that kind, with an activation or without.
bool CanActivate(const Node& node);
// The layer that computes `value`, if nothing else needs it.
std::optional<Layer> LayerBefore(const Value& value);

// Those whose padding SAME may stand for a Pad before them. AVERAGE_POOL_2D
// leaves its own padding out of the count.
std::vector<Op> PaddingLayers();

// Whether it is the name of a builtin that a layer can apply instead.
bool IsFusedActivation(std::string_view name);

// Like ViewArithmetic, for a builtin that then applies such an activation.
std::optional<ArithmeticView> ViewActivatedArithmetic(const Node& node);

// Writes `spec`, which is `node` with other operands or options. A builtin
// keeps its version, or gets `least_version` if that is higher.
Value* Reissue(Emitter& emit, const Node& node, NodeSpec spec,
               int least_version = 1);

}  // namespace graphir::builtins

#endif  // GRAPHIR_PASSES_COMMON_BUILTINS_H_
