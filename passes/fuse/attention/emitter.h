// Writes a site as one Attention, with as few nodes round it as can be.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_EMITTER_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_EMITTER_H_

#include <span>

#include "graphir/pass/emitter.h"
#include "graphir/pass/pass.h"
#include "passes/fuse/attention/layout_writer.h"
#include "passes/fuse/attention/site.h"

namespace graphir::attention {

// Both return the replacement for the first of the site's destinations, which
// the caller must install. They replace a later destination themselves.
Value* EmitFormula(const Site& site, Emitter& emit);
Value* EmitOperator(const Site& site, Emitter& emit);

// For a site that is an operator already: whether emitting it saves nodes.
bool CanShorten(const Site& site);

// The type in which the operator must compute for the mask to mean the same.
ElementType TypeToComputeIn(const Site& site);

struct Mask {
  // Null, or [batch, head, query, key], any of which may be 1.
  Value* addend = nullptr;
  double scale = 1;
  // Whether each run must build it for every batch and head, out of operands
  // that the site broadcast.
  bool is_inflated = false;
  // Null without a Where. Else whether any query sees a key, along some factors
  // of the batch and the keys. The caller must set the other keys to 0.
  Value* is_seen = nullptr;
  Layout seen_layout = {};
};

Mask EmitMask(const Site& site, ElementType element, LayoutWriter& layouts);

// Expands `operands`, the queries, keys and values in one of the operator's two
// forms, to the sizes of each other and of `mask`, which may be null. Refuses
// if no Expand can do that.
void BroadcastOperands(const Site& site, std::span<Value*> operands,
                       Value* mask, Emitter& emit);

Pass::Result AbsorbBiases(Node& node, PassContext& context);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_EMITTER_H_
