// Custom options are opaque, and may refer to other parts of the file. They may
// hold any number at all, unless they are a FlexBuffer, whose integers can be
// listed.

#ifndef GRAPHIR_LIB_CIRCLE_HIDDEN_REFERENCES_H_
#define GRAPHIR_LIB_CIRCLE_HIDDEN_REFERENCES_H_

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "graphir/ir/module.h"
#include "lib/circle/loose_bytes.h"

namespace graphir::circle {

// The highest index of a subgraph that an unknown operator's options may refer
// to, by index or by name. `names` has one for each subgraph. Subgraphs up to
// that one must keep their indices.
size_t HighestHiddenSubgraph(const Module& module,
                             std::span<const std::string_view> names);

// Fails if such options may hold an offset into one of the sorted `ranges`.
absl::Status CheckHiddenOffsets(const Module& module,
                                std::span<const ByteRange> ranges);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_HIDDEN_REFERENCES_H_
