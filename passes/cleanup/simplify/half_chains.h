// Folds float16 arithmetic as ONNX Runtime's CPU provider runs it: in float32,
// and with no rounding from one node to the next. Rounding at each node would
// turn w / sqrt(sum(w * w)) into 0, as the squares overflow.

#ifndef GRAPHIR_PASSES_CLEANUP_SIMPLIFY_HALF_CHAINS_H_
#define GRAPHIR_PASSES_CLEANUP_SIMPLIFY_HALF_CHAINS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/node.h"
#include "lib/support/hash_tables.h"

namespace graphir::simplify {

// The data of a node's inputs. An omitted one has none.
using OperandData = std::vector<std::optional<Tensor>>;

// Serves one sweep.
class HalfChains {
 public:
  // What to compute `node` from, if all of its inputs are known.
  std::optional<OperandData> OperandsOf(const Node& node) const;

  // Rounds the results of `node` to its own types. Nothing if float16 cannot
  // hold them: the node then stays, but those that use it may still fold.
  std::optional<std::vector<Tensor>> Round(const Node& node,
                                           const std::vector<Tensor>& results);

  // `constant` is about to take the place of `result`.
  void Transfer(const Value& result, const Value& constant);

 private:
  HashMap<uint32_t, Tensor> unrounded_;  // By the id of a value.
};

}  // namespace graphir::simplify

#endif  // GRAPHIR_PASSES_CLEANUP_SIMPLIFY_HALF_CHAINS_H_
