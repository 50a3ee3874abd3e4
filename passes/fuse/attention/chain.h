// The chains of Reshapes, Transposes and the like that lead to an operand of an
// attention, or away from its result.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_CHAIN_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_CHAIN_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/node.h"
#include "passes/common/values.h"
#include "passes/fuse/attention/layout.h"

namespace graphir::attention {

// One of several equal parts of a tensor, as the keys are of packed QKV.
struct Part {
  Factor among;
  int64_t index;
};

// A value of a chain. It lacks the factors that an Expand adds later.
struct Link {
  Value* value;
  Layout layout;

  // What happens to it on its way to the operand, besides moving.
  std::optional<Part> part = {};
  double scale = 1;
  const Node* rotary = nullptr;
  Layout rotary_layout = {};
};

// The first link is next to the attention. The fused operator may be connected
// at any link, which bypasses those before it.
using Chain = std::vector<Link>;

enum class Scaling : uint8_t { kAbsorb, kKeep };

// What `operand` is made from.
Chain ReadSources(Value& operand, Layout layout, Scaling scaling,
                  Factors& factors);
// What is made from `result`, as far as nothing else needs the values between.
Chain ReadDestinations(Value& result, Layout layout, Factors& factors);
void Refine(Chain& chain, const Factors& factors);

// Whether it is a Reshape, a Transpose or the like.
bool OnlyMoves(const Node& node);
// The layout of the output of such a node.
std::optional<Layout> LayoutAfter(const Node& node, const Layout& input,
                                  Factors& factors);

// A product with a positive constant, or a quotient by one.
struct ScaleView {
  Value* input;
  double scale;
};
std::optional<ScaleView> ViewScale(const Node& node);

// Whether `value` is computed from an output of `node`. Also true if a bounded
// search cannot tell.
bool DependsOn(const Value& value, const Node& node);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_CHAIN_H_
