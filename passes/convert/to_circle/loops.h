// Loops are unrolled or become WHILE, and If becomes IF.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_LOOPS_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_LOOPS_H_

#include <optional>
#include <string_view>

#include "graphir/pass/pass.h"

namespace graphir::to_circle {

// Unrolls a Loop or Scan whose trips are known, unless that would be long and a
// WHILE can do it. Fails if only a limit stands in the way.
Pass::Result Unroll(Node& node, PassContext& context);

// Why `node`, which has regions, cannot become a WHILE or an IF.
std::optional<std::string_view> WhyNoSubgraphs(const Node& node);
// Moves the regions of the others into functions, with their operators as they
// are. The module must import Circle's domain.
Pass OutlineControlFlow();

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_LOOPS_H_
