// Puts the body of a function where it is called. What comes of that is the
// same by construction, so it is no Rewrite.

#ifndef GRAPHIR_PASSES_CONVERT_TO_CIRCLE_INLINING_H_
#define GRAPHIR_PASSES_CONVERT_TO_CIRCLE_INLINING_H_

#include <span>
#include <vector>

#include "graphir/ir/clone.h"
#include "graphir/pass/pass.h"

namespace graphir::to_circle {

// Copies the nodes of `body`, and returns its results. `arguments` has a value
// for each of its inputs. Copies by one `cloner` share their constants, and
// their values have no names, which would repeat.
std::vector<Value*> CopyBody(const Graph& body,
                             std::span<Value* const> arguments,
                             const Builder& builder, Cloner& cloner);

// Hands the uses and names of the outputs of `node` to `results`, which has a
// value for each, and erases it.
void ReplaceNode(Node& node, std::span<Value* const> results);

// All of the module's opsets must agree. A call that passes a graph stays.
Pass InlineFunctions();

// Inlines the definition that ONNX gives for the operator of `node`, if that is
// ready and there is one.
bool InlineDefinition(Node& node, PassContext& context);

}  // namespace graphir::to_circle

#endif  // GRAPHIR_PASSES_CONVERT_TO_CIRCLE_INLINING_H_
