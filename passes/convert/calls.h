// What a conversion must know before it copies functions into their callers.

#ifndef GRAPHIR_PASSES_CONVERT_CALLS_H_
#define GRAPHIR_PASSES_CONVERT_CALLS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/module.h"

namespace graphir {

// Those that an entry graph can reach, the nearest first.
std::vector<const Function*> CalledFunctions(const Module& module);

// What a graph amounts to once each call has a copy of its callee.
struct InlinedSize {
  // The calls count too. Nested ones multiply beyond any integer.
  double nodes = 0;
  double constants = 0;
  // Of both, those that come from a callee.
  double copies = 0;
  int64_t call_depth = 0;
  int64_t region_depth = 0;
};

// The most of any entry graph; nothing if functions recurse. Linear in the
// module as it is now.
std::optional<InlinedSize> SizeOnceInlined(const Module& module);

}  // namespace graphir

#endif  // GRAPHIR_PASSES_CONVERT_CALLS_H_
