// Moves a model to a later version of the standard ONNX operators.
//
// It does not use libonnx's converter. In 1.22 that drops local functions,
// copies weights, changes what Resize (10 to 11) and Hardmax (12 to 13)
// compute, and gives a float16 Clip or Pad float32 bounds.

#ifndef GRAPHIR_OPS_OPSET_H_
#define GRAPHIR_OPS_OPSET_H_

#include <cstdint>

#include "absl/status/status.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// The newest opset whose operators graphir knows. Newer models still load and
// save, and their new operators pass through.
inline constexpr int64_t kNewestOpset = 28;

// Raises the opset of the module and of its functions to at least `opset`,
// respelling each node whose operator changed on the way so that it computes
// what it did. Weights are not read. Types are inferred, before and
// afterwards; a declared type that contradicts them is corrected.
//
// Nodes stay, but may get other operators, inputs and attributes, and lose
// unused outputs.
//
// Fails, naming the node, where the new opset cannot say the same. The module
// is then half converted, and only fit to be destroyed.
//
// The IR version rises to match. An old Softmax, LogSoftmax or Hardmax over
// several axes gets a Flatten and a Reshape. OneHot is left unchanged at opset
// 11, where negative indices begin to wrap, because ONNX Runtime always wraps
// them.
absl::Status RaiseOpset(Module& module, int64_t opset);

// The oldest opset that LowerOpset writes. Before it, no axis or index could
// count from the end.
inline constexpr int64_t kOldestLoweredOpset = 11;

// OK if `opset` has an operator that computes what `node` does. An error is a
// refusal, as in "needs Gelu, which opset 19 lacks". The module must have
// schemas, and its types must be inferred.
absl::Status CheckLowerable(const Node& node, int64_t opset);

// Respells each node for the earlier `opset`. Fails, with nothing changed, if
// the module has a function, or a node that fails CheckLowerable. The pass
// LowerOpset rewrites those first.
absl::Status RespellForOpset(Module& module, int64_t opset);

// Replaces `node` by the definition that the specification gives for its
// operator, at its graph's opset. False, with nothing changed, if there is
// none.
bool InlineDefinition(Node& node);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_OPSET_H_
