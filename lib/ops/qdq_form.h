// Finds Q/DQ groups as a runtime's optimiser does, in a graph as it is or as
// a rewrite will leave it. See graphir/ops/quantization.h.

#ifndef GRAPHIR_LIB_OPS_QDQ_FORM_H_
#define GRAPHIR_LIB_OPS_QDQ_FORM_H_

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graphir/ir/node.h"
#include "lib/support/hash_tables.h"

namespace graphir {

// Whether a runtime drops it before it looks for groups, as it does an
// Identity.
bool IsCopy(const Node& node);
// Whether a runtime moves quantisation across it, as across a Transpose.
bool CarriesQuantization(const Node& node);
// The DequantizeLinear that `value` comes from, through such nodes only. Null
// if there is none, or no value.
const Node* FindDequantize(const Value* value);

class QdqForm {
 public:
  // The graph as it is.
  QdqForm() = default;
  // The graph without the nodes with the ids `removed`, and with the second
  // value of each pair used in place of the first.
  QdqForm(std::span<const uint32_t> removed,
          std::span<const std::pair<Value*, Value*>> replacements);

  // Whether a runtime can compute `node` in integers.
  bool IsKernel(const Node& node) const;
  // Whether a result of `node` goes on to a QuantizeLinear.
  bool IsQuantizedAfter(const Node& node) const;
  // Whether `node` is a kernel, or lies after one, on the way to a
  // QuantizeLinear.
  bool EndsKernel(const Node& node) const;
  // Whether `value` goes on to a kernel or a QuantizeLinear.
  bool FeedsGroup(const Value& value) const;

 private:
  bool Reaches(const Value& value,
               absl::FunctionRef<bool(const Node&)> is_goal) const;

  HashSet<uint32_t> removed_;
  HashMap<const Value*, std::vector<const Value*>> replaced_by_;
};

// If not, the module has no group. O(operators).
bool HasQdqOperators(const Module& module);

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_QDQ_FORM_H_
