// Finds where a model still has an input's old size, once that has changed.
//
// An exporter that knew the size folded it into constants. Mostly the model
// then fails, which a run shows. But a Reshape to [-1, 512] or a Slice up to
// 224 takes any size, and gives other results than were meant. Those are found
// by comparing each node's sizes with what they were, and by testing that the
// outputs read what an input has gained.

#ifndef GRAPHIR_LIB_EDIT_OLD_SIZES_H_
#define GRAPHIR_LIB_EDIT_OLD_SIZES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lib/edit/size_runs.h"
#include "lib/edit/size_traces.h"
#include "lib/edit/steps.h"
#include "lib/eval/entry.h"
#include "lib/support/hash_tables.h"

namespace graphir::edit {

class OldSizes {
 public:
  // Remembers the inferred types of `module`, before Resize. It borrows that.
  OldSizes(const Module& module, const std::vector<Resizing>& resizings);

  // For the module with its new types inferred. `source` is as it was before
  // any edit.
  absl::Status Check(const Module& source, const EditOptions& options) const;

 private:
  // With a number in place of each size that stays dynamic.
  std::optional<SizeChange> ChangeOf(const Value* value) const;

  // Fails if the new size is certainly wrong. A mere suspicion goes to `doubt`.
  absl::Status CheckRuns(const Entry& entry, const Module& source,
                         const EditOptions& options, absl::Status& doubt) const;
  std::vector<Growth> GrowthsOf(const Entry& entry) const;
  // Each is empty, or says what is wrong with the node.
  std::string FailureOf(const Node& node) const;
  std::string DoubtOf(const Node& node) const;
  bool ShowsOldSize(const Node& node, const Value* operand,
                    const Value* result) const;

  const Module& module_;
  std::vector<Type> types_;  // By the id of a value.
  HashSet<Dim> input_symbols_;
  std::vector<Type> resized_types_;
  HashSet<const Graph*> resized_graphs_;
  HashSet<uint32_t> invalid_nodes_;
};

}  // namespace graphir::edit

#endif  // GRAPHIR_LIB_EDIT_OLD_SIZES_H_
