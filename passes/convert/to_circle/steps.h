// The steps of a conversion to Circle.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_STEPS_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_STEPS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "graphir/pass/decomposer.h"
#include "graphir/pass/pass.h"
#include "lib/support/hash_tables.h"

namespace graphir::to_circle {

// An ONNX target whose legal nodes are those that `destination` can lower to
// legal builtins.
Target StandardOperatorsFor(const Target& destination);
// Legalises for that target, and simplifies, until nothing changes.
Pass Decompose(const Target& destination);

// Why `node`, which has regions, cannot become a WHILE or an IF.
std::optional<std::string_view> WhyNoSubgraphs(const Node& node);
// Turns each other Loop into a WHILE, and each other If into an IF. The nodes
// in their regions are not lowered yet. The module must import Circle's domain.
Pass OutlineControlFlow();

// Lowers the operators that have a layout, and leaves standard Transposes round
// them. From here on the module imports Circle's domain besides ONNX's.
Pass LowerToChannelsLast();

// Lets `pass` write standard operators in such a module.
Pass InStandardOperators(const Pass& pass);

// Respells the standard operators whose builtins would cut the graph that
// XNNPACK runs, or that copy what broadcasting would read in place.
Pass PreferDelegatedForms();

// Replaces the results of `node` by those that `write` gives, if any.
Pass::Result Respell(Node& node, PassContext& context,
                     const std::function<Values(Decomposer&)>& write);

// As SpecOf, without the last results if they are omitted.
NodeSpec SpecToLower(const Node& node);

// Requires a node that IsReady, in a module that imports Circle's domain. The
// size of its new tables is added to `added_bytes`, which has a limit.
Pass::Result Lower(Node& node, PassContext& context, int64_t& added_bytes);

// For TFLite. The first lowers QuantizeLinear and DequantizeLinear, and the
// second fuses those builtins with the ones between them.
Pass LowerQuantization();
Pass FuseIntegerKernels();

// Lowers all that is left, or fails with a list of the obstacles. The passes
// before it leave alone what they cannot handle, so that this list is whole.
Pass LowerOrRefuse();

// Operators that leave no trace once shapes are static, and control flow.
std::vector<Op> ResolvedOperators();

// LiteRT's own ADD, SUB, MUL and DIV turn an infinite result into the largest
// float, which IsInf, IsNaN and a comparison with infinity would notice. So the
// arithmetic that leads to one of those is spelt with reductions and Pow, whose
// kernels do not. Only builtins may be simplified from then on.
Pass KeepInfinities();
// The ids of the nodes through which an infinity can reach such a test.
HashSet<uint32_t> NodesBeforeTests(const Module& module);

// These three are for attention, and what they write may be simplified. The
// first replaces a Where that hides scores by Min and Max. The second replaces
// PyTorch's NaN guard by a factor for each row. Both need finite scores. The
// third is a cheaper way than KeepInfinities for a guard that has to stay.
Pass MaskByArithmetic();
Pass RemoveNanGuards();
Pass FindMaskedRows();

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_STEPS_H_
