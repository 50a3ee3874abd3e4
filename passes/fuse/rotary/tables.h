// `x * cos + rotate(x) * sin` has an entry of each table for each channel, and
// RotaryEmbedding has one for each pair. That is the same only if both channels
// of every pair have equal entries, which this proves.

#ifndef GRAPHIR_PASSES_FUSE_ROTARY_TABLES_H_
#define GRAPHIR_PASSES_FUSE_ROTARY_TABLES_H_

#include <cstddef>
#include <cstdint>
#include <tuple>

#include "graphir/pass/emitter.h"
#include "lib/support/hash_tables.h"

namespace graphir::rotary {

// The claim that along `axis` of `value`, each block of `2 * distance` entries
// has two equal halves. [a, a, b, b] has distance 1, and [a, b, a, b] has
// distance 2. The size of that axis is a multiple of the block's.
struct Repetition {
  Value* value;
  size_t axis;
  int64_t distance;
};

// It serves one run of the pass.
class Tables {
 public:
  // Emits `table` with one entry for each pair of its last axis, and covers the
  // nodes that the proof rests on. Refuses if there is no proof.
  Value* Narrow(Value& table, bool interleaved, Emitter& emit);

 private:
  bool Prove(const Repetition& claim, Emitter& emit);
  bool HoldsInData(const Repetition& claim, const Tensor& data);

  // By value id, axis and distance, so that a shared constant is read once.
  HashMap<std::tuple<uint32_t, size_t, int64_t>, bool> constants_;
};

}  // namespace graphir::rotary

#endif  // GRAPHIR_PASSES_FUSE_ROTARY_TABLES_H_
