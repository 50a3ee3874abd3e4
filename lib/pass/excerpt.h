// Both sides of one rewrite, cut out of their graph as a module that can be
// run.

#ifndef GRAPHIR_LIB_PASS_EXCERPT_H_
#define GRAPHIR_LIB_PASS_EXCERPT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/eval/datum.h"
#include "graphir/ir/module.h"
#include "lib/support/hash_tables.h"

namespace graphir {

struct PendingRewrite {
  const Graph& graph;
  std::span<const uint32_t> covered;
  const Graph& replacement;
  std::span<const std::pair<Value*, Value*>> values;  // Old and new.
};

class Excerpt {
 public:
  enum class Detail : uint8_t {
    // Only the covered nodes. Float weights become inputs unless the
    // replacement has new ones, and large sizes that no constant has become
    // symbols. That is a stronger claim, a cheaper one, and one that many sites
    // share.
    kGeneral,
    // True sizes and weights.
    kExact,
    // Also the nodes that connect the inputs to each other.
    kConnected,
  };

  Excerpt(const PendingRewrite& rewrite, Detail detail);

  // Equal for excerpts that compute the same. Nothing if it cannot be told.
  std::optional<std::string> Key() const;

  // The coarsest type among the replacement's own float weights, if it has any.
  std::optional<ElementType> new_weight_type() const {
    return new_weight_type_;
  }

  // If so, every other trial's masks have padding and rows that hide all keys.
  bool has_attention() const;

  // The old nodes, then the new. Its outputs are "old0", "new0", "old1" and so
  // on. Fails if a node cannot be taken out of its graph, or is too large to
  // run.
  //
  // A constant that went through a narrower type keeps that type, which shows
  // how exact it is but lets the module run only in float64, unless
  // `well_typed`.
  absl::StatusOr<Module> Build(bool well_typed = false) const;
  // Inputs for that module which agree with all that inference has established
  // of their sizes and elements. Symbols get distinct sizes if `distinct`.
  absl::StatusOr<NamedData> MakeInputs(const Module& module, int trial,
                                       bool distinct) const;
  // How many values of that module the old nodes compute.
  size_t num_old_values() const { return num_old_values_; }

 private:
  struct Leaf {
    const Value* value;
    std::optional<Tensor> data;
  };

  void Collect(std::vector<const Node*> old_nodes);
  void AddLeaf(const Value& value);
  std::vector<const Node*> WithConnections() const;
  int64_t NumInputElements(bool shrink) const;
  Dim Implied(Dim size) const;
  Type InputType(const Type& type, bool shrink) const;
  bool Shrinks() const;
  // Calls `visit` with the sizes and elements of each input.
  void ForEachInputDim(const std::function<void(Dim)>& visit) const;

  const PendingRewrite& rewrite_;
  const Detail detail_;
  const std::optional<ElementType> new_weight_type_;
  HashSet<int64_t> kept_sizes_;
  std::vector<const Node*> nodes_;
  size_t num_old_nodes_ = 0;
  size_t num_old_values_ = 0;
  std::vector<Leaf> leaves_;
  std::vector<const Value*> masks_;  // Among the leaves.
  HashMap<Dim, Dim> implied_sizes_;
  // In order of appearance.
  HashMap<const Value*, size_t> numbers_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_EXCERPT_H_
