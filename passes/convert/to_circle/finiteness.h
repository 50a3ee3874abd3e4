// Which values are finite whenever the model's inputs and weights are.
//
//   if (Finiteness(module).Of(*scores) <= Numbers::kFinite) ...

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_FINITENESS_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_FINITENESS_H_

#include <cstdint>

#include "graphir/ir/module.h"
#include "lib/support/hash_tables.h"

namespace graphir::to_circle {

// Each set includes the ones before it.
enum class Numbers : uint8_t {
  kPositive,
  kNeverNegative,
  kFinite,
  kWithMinusInfinity,
  kAny
};

// It takes linear time. An overflow counts as rounding, so sums and products of
// finite numbers are finite.
class Finiteness {
 public:
  explicit Finiteness(const Module& module);

  // kAny for a float that was computed since.
  Numbers Of(const Value& value);

 private:
  Numbers OfResults(const Node& node);
  Numbers OfFunction(const Node& node);

  HashMap<uint32_t, Numbers> known_;
};

// The Softmax in PyTorch's guard, Where(IsNaN(s), 0, s). Null for other nodes.
const Node* GuardedSoftmax(const Node& node);

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_FINITENESS_H_
