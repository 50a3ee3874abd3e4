// A branch that fails for the model's shapes is harmless while it is not taken.
// But runtimes infer shapes when they load a model, and refuse it if folding
// has made that failure plain to see.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_UNRUNNABLE_BRANCHES_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_UNRUNNABLE_BRANCHES_H_

#include <cstdint>

#include "graphir/pass/pass.h"
#include "lib/support/hash_tables.h"

namespace graphir::simplify {

// The ids of the nodes in regions that cannot run, and of all that they depend
// on. Each is reported as a refusal. Types must be current.
HashSet<uint32_t> NodesToSpare(PassContext& context);

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_UNRUNNABLE_BRANCHES_H_
