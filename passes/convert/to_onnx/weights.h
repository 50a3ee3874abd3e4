// Brings weights into ONNX's order of axes.

#ifndef GRAPHIR_PASSES_CONVERT_TO_ONNX_WEIGHTS_H_
#define GRAPHIR_PASSES_CONVERT_TO_ONNX_WEIGHTS_H_

#include <cstdint>
#include <utility>

#include "graphir/ir/value.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/layout/order.h"

namespace graphir::to_onnx {

// The thousand steps of an unrolled layer share one copy of its weights.
class TransposedWeights {
 public:
  // `data` is that of the constant `weights`.
  Tensor Of(const Value& weights, const Tensor& data,
            const layout::Order& order) {
    const Key key = {weights.id(), order};
    if (const auto known = copies_.find(key); known != copies_.end())
      return known->second;
    Tensor copy = layout::Transposed(data, order);
    if (!weights.has_one_use()) copies_.emplace(key, copy);
    return copy;
  }

 private:
  using Key = std::pair<uint32_t, layout::Order>;  // By the value's id.

  HashMap<Key, Tensor> copies_;
};

}  // namespace graphir::to_onnx

#endif  // GRAPHIR_PASSES_CONVERT_TO_ONNX_WEIGHTS_H_
