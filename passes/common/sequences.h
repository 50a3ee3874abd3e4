// Reads a sequence whose items the nodes that built it show.

#ifndef GRAPHIR_PASSES_COMMON_SEQUENCES_H_
#define GRAPHIR_PASSES_COMMON_SEQUENCES_H_

#include <cstdint>

#include "graphir/pass/emitter.h"

namespace graphir {

inline const Op kConcatFromSequence("ConcatFromSequence");
inline const Op kSequenceAt("SequenceAt");
inline const Op kSequenceLength("SequenceLength");

// Whether they are known, and cheap enough to list for each reader.
bool HasFewKnownItems(const Value& sequence);
// The insertions and erasures that lead to `sequence`.
int64_t CountEdits(const Value& sequence);

// Writes one of those three operators with no sequence, or refuses. For a
// SequenceAt it also replaces the others of that sequence, as listing the items
// for each of them would take quadratic time.
Value* WriteSequenceReader(const Node& reader, Emitter& emit);

}  // namespace graphir

#endif  // GRAPHIR_PASSES_COMMON_SEQUENCES_H_
