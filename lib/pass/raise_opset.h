// raise-opset: takes a model to its target's opset.

#ifndef GRAPHIR_LIB_PASS_RAISE_OPSET_H_
#define GRAPHIR_LIB_PASS_RAISE_OPSET_H_

#include "graphir/pass/pass.h"

namespace graphir {

// Where ONNX Runtime could then no longer load the model, it fails if the
// target writes for that runtime, and otherwise leaves a note.
Pass RaiseToTarget();

}  // namespace graphir

#endif  // GRAPHIR_LIB_PASS_RAISE_OPSET_H_
