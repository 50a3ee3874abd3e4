// Works out Value::type from the types of a module's inputs and constants.
//
// Inference never fails: what it cannot establish stays unknown. Where an
// operator's rule gives no element type, the declared type supplies it.
// Declared shapes are never trusted, except on the module's inputs.

#ifndef GRAPHIR_OPS_INFERENCE_H_
#define GRAPHIR_OPS_INFERENCE_H_

#include "graphir/ir/module.h"

namespace graphir {

// Sets the type of every value, in regions and functions too. A function's
// inputs get what all of its calls have in common. Linear in the module.
void InferTypes(Module& module);

// Sets the types of one node's outputs, and within its regions, from the types
// that its operands have now. The outputs of a function call stay unknown.
void InferTypes(Node& node);

}  // namespace graphir

#endif  // GRAPHIR_OPS_INFERENCE_H_
