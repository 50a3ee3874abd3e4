// Finds the nodes that must go on computing in float32.

#ifndef GRAPHIR_PASSES_APPROXIMATE_FLOAT16_WIDTHS_H_
#define GRAPHIR_PASSES_APPROXIMATE_FLOAT16_WIDTHS_H_

#include <string_view>
#include <utility>
#include <vector>

#include "lib/support/hash_tables.h"
#include "passes/approximate/calibration.h"

namespace graphir::approximate {

// Whether float16 holds `data` with no more than its usual error.
bool FitsFloat16(const Tensor& data);

// Whether the node has a float16 form, in which all of its float32 results and
// these operands have that type.
bool CanHalve(const Node& node);
bool HalvesOperand(const Node& node, size_t index);

// The values that came near the end of float16's range on the calibration
// inputs.
absl::StatusOr<HashSet<const Value*>> FindLargeValues(Calibration& calibration,
                                                      const Module& module);

struct Widths {
  HashSet<const Node*> halved;
  // Why others that could be halved are not, where that is worth reporting.
  std::vector<std::pair<const Node*, std::string_view>> reasons;
};
// Goes by what operators can give, and not only by `large`: other inputs may be
// longer or larger than those that calibrated. Linear in the nodes.
Widths ChooseWidths(const Module& module, const HashSet<const Value*>& large);

}  // namespace graphir::approximate

#endif  // GRAPHIR_PASSES_APPROXIMATE_FLOAT16_WIDTHS_H_
