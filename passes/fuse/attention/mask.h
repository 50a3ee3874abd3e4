// Turns all that a site does to its scores into one scale and one added mask.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_MASK_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_MASK_H_

#include "passes/fuse/attention/layout_writer.h"
#include "passes/fuse/attention/site.h"

namespace graphir::attention {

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

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_MASK_H_
