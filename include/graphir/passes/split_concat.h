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
//
// A Split whose sizes are known only at run time needs opset 13. In a Q/DQ
// group, each node of the tree gets a group. CONCATENATION, SPLIT and SPLIT_V
// are narrowed too; quantised ones only if all parts have the scale and zero
// point of the whole.
Pass SplitConcat(const SplitConcatOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_SPLIT_CONCAT_H_
