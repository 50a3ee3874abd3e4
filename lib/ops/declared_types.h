// Mends declared types where ONNX's checker would refuse the model.

#ifndef GRAPHIR_LIB_OPS_DECLARED_TYPES_H_
#define GRAPHIR_LIB_OPS_DECLARED_TYPES_H_

#include "graphir/ir/module.h"

namespace graphir {

void CorrectDeclaredType(GraphOutput& output);
// All but those of the main graph's outputs.
void CorrectDeclaredTypes(Module& module);

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_DECLARED_TYPES_H_
