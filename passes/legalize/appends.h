// Resolves reads of long sequences that are built by appending, in constant
// time for each read.

#ifndef GRAPHIR_PASSES_LEGALIZE_APPENDS_H_
#define GRAPHIR_PASSES_LEGALIZE_APPENDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/pass/pass.h"
#include "lib/support/hash_tables.h"

namespace graphir::legalize {

// The item that `position` names among `count`, counted from the front. Nothing
// unless the position is constant and in range.
std::optional<int64_t> ConstantIndex(const Value& position, int64_t count);

// Valid for one sweep over a module. Its changes get no numeric check, which
// would run every insertion again for each read. So it leaves short sequences
// to the checked rewrites in decompositions/sequence.cc.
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
  // The node input that holds an item. The item's value may be replaced later.
  struct Slot {
    uint32_t node;
    size_t input;
  };

  std::optional<Prefix> PrefixOf(const Value& sequence);
  std::optional<Prefix> StartList(const Node* node);

  std::vector<std::vector<Slot>> lists_;
  HashMap<uint32_t, std::optional<Prefix>> prefixes_;  // By value.
};

}  // namespace graphir::legalize

#endif  // GRAPHIR_PASSES_LEGALIZE_APPENDS_H_
