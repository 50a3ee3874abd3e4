// record-types: declares what inference knows of an ONNX model's inner values,
// which viewers show and quantisers need. Runtimes act on declared shapes, so
// it declares only what holds in every run. It changes no node, and so reports
// no change.

#ifndef GRAPHIR_PASSES_RECORD_TYPES_H_
#define GRAPHIR_PASSES_RECORD_TYPES_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// ONNX Runtime's quantiser needs the types after a com.microsoft operator.
// Where a shape is in doubt, the pass declares less:
// - A size is unknown if it is a formula, such as 2 * n, or if a Reshape would
//   copy another in place of a 0. So is a symbol that is on several axes of the
//   inputs, or that the model gives to a size that inference does not.
// - A value that leads to a branch that cannot run gets only its element type.
//   So do all values, if a loop with a scan output may make no trips or an
//   output's declared shape is false.
// - A shape that the model declares stays, unless inference refutes it. Values
//   in functions get nothing new.
Pass RecordTypes();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_RECORD_TYPES_H_
