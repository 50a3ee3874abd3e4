// Both sides of one rewrite, cut out of their graph as modules that can be run.

#ifndef GRAPHIR_LIB_CHECK_EXCERPT_H_
#define GRAPHIR_LIB_CHECK_EXCERPT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"
#include "lib/check/input_space.h"
#include "lib/check/stand_ins.h"
#include "lib/support/hash_tables.h"

namespace graphir::check {

struct PendingRewrite {
  const std::string& rule;
  const Graph& graph;
  std::span<const uint32_t> covered;
  const Graph& replacement;
  std::span<const std::pair<Value*, Value*>> values;  // Old and new.
};

// Two modules with the same inputs and outputs, and their types inferred.
struct Sides {
  Module before;
  Module after;
  InputSpace space;
};

// It borrows the rewrite.
class Excerpt {
 public:
  // How much of the site's particulars it keeps. The fewer, the stronger the
  // claim that is tested, the cheaper the test, and the more sites share it.
  struct Detail {
    // If false, float weights become inputs, unless the replacement has new
    // ones.
    bool keeps_weights = false;
    // Takes in the nodes that compute some of the inputs from others.
    bool keeps_connections = false;
    // Static sizes that small ones stand in for.
    std::vector<int64_t> shrunk_sizes = {};
    // For an input whose rank is not known.
    size_t assumed_rank = 3;
  };

  Excerpt(const PendingRewrite& rewrite, Detail detail);

  // An estimate of the elements in all inputs and constants, or in the largest
  // computed value if that is more.
  double CountElements() const;
  // The static sizes that make it costly to run and that no weight has, those
  // likeliest to count positions first. Empty if it is cheap as it is.
  std::vector<int64_t> SizesWorthShrinking() const;
  bool has_weights_as_inputs() const;
  bool has_connections() const { return has_connections_; }
  bool has_unranked_input() const;

  // Equal for excerpts that compute the same, on weights of like magnitude.
  // Nothing if that cannot be told.
  std::optional<std::string> Key() const;

  // The inputs are named after the values that they stand for.
  std::vector<std::string> InputNames() const;

  // Fails if a node cannot be taken out of its graph.
  absl::StatusOr<Sides> Build() const;

 private:
  // A value that the excerpt reads but does not compute.
  struct Leaf {
    const Value* value;
    std::optional<Tensor> data;
    // Whether it is an input even though it has data.
    bool varies = false;
    // Whether that data is float weights, and not a list of sizes.
    bool is_weight_input = false;

    bool is_input() const { return !data || varies; }
  };

  // The narrower float to which every use casts `value`, so that digits beyond
  // that type do not matter. kUnknown if there is none.
  static ElementType NarrowedTo(const Value& value);

  void Collect(std::vector<const Node*> old_nodes);
  void AddLeaf(const Value& value);
  std::vector<const Node*> WithConnections() const;
  InputSpace MakeSpace() const;
  bool IsUsedAsSizes(const Value& value) const;
  Type InputType(const Leaf& leaf) const;
  Module BuildSide(const InputSpace& space, bool is_after) const;

  const PendingRewrite& rewrite_;
  const Detail detail_;
  const StandIns stand_ins_;
  const bool keeps_weights_;
  bool has_connections_ = false;
  // The old nodes, then the new.
  std::vector<const Node*> nodes_;
  size_t num_old_nodes_ = 0;
  std::vector<Leaf> leaves_;
  // Numbers the values in the order of their appearance.
  HashMap<const Value*, size_t> numbers_;
};

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_EXCERPT_H_
