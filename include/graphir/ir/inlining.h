// Puts the body of a function where it is called. What comes of that is the
// same by construction, so it is no Rewrite. No types are inferred.

#ifndef GRAPHIR_IR_INLINING_H_
#define GRAPHIR_IR_INLINING_H_

#include <span>
#include <vector>

#include "graphir/ir/clone.h"

#pragma GCC visibility push(default)
namespace graphir {

// Copies the nodes of `body`, and returns its results. `arguments` has a value
// for each of its inputs. Copies by one `cloner` share their constants, and
// their results have no names, which would repeat.
std::vector<Value*> CopyBody(const Graph& body,
                             std::span<Value* const> arguments,
                             const Builder& builder, Cloner& cloner);

// Hands the uses and names of the outputs of `node` to `results`, which has a
// value for each, and erases it. No output may be pinned.
void ReplaceNode(Node& node, std::span<Value* const> results);

// False for a call that passes a graph, has a pinned output, or has operands
// that `callee` lacks.
bool CanInline(const Node& call, const Function& callee);
// Requires CanInline. Erases `call`, and returns the new nodes, those in their
// regions too. The caller gains the domains that only `callee` imports. Their
// other versions must mean the same, as they do after RaiseOpset.
std::vector<Node*> Inline(Node& call, const Function& callee);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_INLINING_H_
