// A model's metadata, kept as attributes of the module. Some entries describe
// operators or tensors by position, and go stale when the graphs change.
//
// min_runtime_version goes if a pass adds a kind or version of operator. These
// go if operators, wiring or types change: ONE_op_table, ONE_source_table,
// ONE_execution_plan_table, CIRCLE_TRAINING, model_control_dependencies and
// OfflineMemoryAllocation.

#ifndef GRAPHIR_LIB_CIRCLE_METADATA_H_
#define GRAPHIR_LIB_CIRCLE_METADATA_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"
#include "lib/circle/conventions.h"

namespace graphir::circle {

struct Metadata {
  std::vector<std::string> names;
  std::vector<Tensor> entries;  // One for each name.
  std::vector<Tensor> unnamed;  // The retired `metadata_buffer`.
};

// Adds the metadata, and what tells whether it is still true of the module.
// `tensors` has the value or null for each tensor of the file, subgraph after
// subgraph. If `reordered`, the module already differs from the file.
void AddMetadata(Metadata metadata, const Module& module,
                 std::span<Value* const> tensors, bool reordered,
                 Fields& attributes);

// The entries that are still true.
absl::StatusOr<Metadata> MetadataOf(const Module& module);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_METADATA_H_
