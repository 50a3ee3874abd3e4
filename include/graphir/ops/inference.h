// Works out Value::type from the types of a module's inputs and constants.
//
// Inference never fails: what it cannot establish stays unknown. Where an
// operator's rule gives no element type, the declared type supplies it.
// For standard operators, declared shapes are trusted only on the module's
// inputs. In a format that states every tensor's type, that type supplies the
// sizes that no rule gives, unless a dynamic input puts them in doubt.
//
// It changes the module, and invalidates what Value::type and Value::elements
// returned before. It adds and erases nothing.
//
// Sizes are symbolic: one that cannot be worked out gets an anonymous symbol.
// The elements of shape tensors are followed too, so that a Reshape by
// `Concat(Gather(Shape(x), 0), -1)` is understood.
// The names "?", "*", "-1" and "None" in a file count as unknown sizes.
//
// It assumes that 32-bit arithmetic on sizes does not overflow, if it would not
// for sizes of 32,768. It also assumes that a size which is computed for a
// Reshape is not 0, which ONNX would read as "copy the input's size".
//
// Common operators have rules of graphir's own, and libonnx is asked about the
// rest. Its sizes are ignored where runtimes compute others, as for STFT.

#ifndef GRAPHIR_OPS_INFERENCE_H_
#define GRAPHIR_OPS_INFERENCE_H_

#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

struct InferenceOptions {
  // Whether two axes of the inputs that are declared with one symbol have one
  // size, as ONNX specifies. Runtimes do not enforce it, and some models rely
  // on that.
  bool trust_symbols = true;
};

// Sets the type of every value, in regions and functions too. A function's
// inputs get what all of its calls have in common. Linear in the module.
void InferTypes(Module& module, const InferenceOptions& options = {});

// Sets the types of one node's outputs, and within its regions, from the types
// that its operands have now. The outputs of a function call keep the types
// they have. An operand without an element type may get that of its fellows.
void InferTypes(Node& node);

// Inference leaves a size open where the specification or runtimes waver, as
// for a window that pads itself. From now on the module gets the sizes that the
// evaluator gives. It must be at opset 22 or later.
void SettleOpenSizes(Module& module);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_INFERENCE_H_
