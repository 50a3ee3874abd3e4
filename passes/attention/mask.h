// Turns all that a site does to its scores into one scale and one added mask.

#ifndef GRAPHIR_PASSES_ATTENTION_MASK_H_
#define GRAPHIR_PASSES_ATTENTION_MASK_H_

#include "passes/attention/arranger.h"
#include "passes/attention/site.h"

namespace graphir::attention {

// The type in which the operator must compute for the mask to mean the same.
ElementType TypeToComputeIn(const Site& site);

struct Mask {
  // Null, or [batch, head, query, key], any of which may be 1.
  Value* addend = nullptr;
  double scale = 1;
  // Whether it may hold minus infinity, and so leave a query with no key.
  bool may_exclude = false;
  // Whether each run must build it for every batch and head, out of operands
  // that the site broadcast.
  bool is_inflated = false;
};

Mask EmitMask(const Site& site, ElementType element, Arranger& arranger);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_ATTENTION_MASK_H_
