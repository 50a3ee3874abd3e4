// split-concat: a wide Concat or Split becomes a tree of narrow ones.

#ifndef GRAPHIR_PASSES_SPLIT_CONCAT_H_
#define GRAPHIR_PASSES_SPLIT_CONCAT_H_

#include <cstdint>

#include "absl/status/status.h"
#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

struct SplitConcatOptions {
  // The most inputs of a Concat, and outputs of a Split. At least 2.
  int64_t limit = 7;

  absl::Status Validate() const;
};

// The tree has the fewest operators that obey the limit, and the smallest parts
// lie deepest. Results stay the same bit for bit. The pass fails if the options
// are invalid.
Pass SplitConcat(const SplitConcatOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_SPLIT_CONCAT_H_
