// Reads long sequences that grow at their end, in constant time for each read.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_APPENDS_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_APPENDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/pass/pass.h"
#include "lib/support/hash_tables.h"

namespace graphir::to_circle {

// Serves one sweep. A Rewrite would run every insertion to check each read, so
// like inlining this is not checked, and leaves short sequences to one that is.
class Appends {
 public:
  // Replaces a SequenceAt or SequenceLength. Returns whether it did.
  bool Resolve(Node& node, PassContext& context);

 private:
  // The first `length` entries of a list.
  struct Prefix {
    size_t list;
    size_t length;
  };
  // Where an item is an input. The item itself may come to be replaced.
  struct Slot {
    uint32_t node;
    size_t input;
  };

  std::optional<Prefix> PrefixOf(const Value& sequence);
  std::optional<Prefix> Start(const Node* node);

  std::vector<std::vector<Slot>> lists_;
  HashMap<uint32_t, std::optional<Prefix>> prefixes_;  // By value.
};

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_APPENDS_H_
