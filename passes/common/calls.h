// What a conversion must know before it copies functions into their callers.

#ifndef GRAPHIR_PASSES_COMMON_CALLS_H_
#define GRAPHIR_PASSES_COMMON_CALLS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/module.h"

namespace graphir {

// The functions that an entry graph can reach, the nearest first.
std::vector<const Function*> CalledFunctions(const Module& module);

// The size of a graph once each call has a copy of its callee.
struct InlinedSize {
  // Doubles, as nested calls could overflow any integer. A call is a node too.
  double nodes = 0;
  double constants = 0;
  // The nodes and constants that come from a callee.
  double copies = 0;
  int64_t call_depth = 0;
  int64_t region_depth = 0;
};

// Each field is the maximum over the entry graphs. Nothing if functions
// recurse. The time is linear in the module's size before inlining.
std::optional<InlinedSize> SizeOnceInlined(const Module& module);

}  // namespace graphir

#endif  // GRAPHIR_PASSES_COMMON_CALLS_H_
