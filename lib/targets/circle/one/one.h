// What is known of onert and onert-micro, the runtimes of Samsung's ONE.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_ONE_ONE_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_ONE_ONE_H_

#include <cstdint>
#include <vector>

#include "graphir/pass/pass.h"

namespace graphir::circle {

enum class Runtimes : uint8_t { kOnert, kMicro, kEither };

// Rewrites what those runtimes would compute wrongly; see faults.h. It fails
// where no form is right. For kEither, a model that only onert-micro would get
// wrong is instead made so that it does not load there.
Pass::Result AvoidFaults(Runtimes runtimes, PassContext& context);

// A Target::finish: AvoidFaults, and a note on each operator that either lacks.
Pass::Result FinishForEither(PassContext& context);

// For the builtins that are no twins of standard operators.
std::vector<Decomposition> BuiltinDecompositions();

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_ONE_ONE_H_
