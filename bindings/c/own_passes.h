// Passes that are written in C.

#ifndef GRAPHIR_BINDINGS_C_OWN_PASSES_H_
#define GRAPHIR_BINDINGS_C_OWN_PASSES_H_

#include "graphir/c_api.h"
#include "graphir/pass/pass.h"

namespace graphir::c {

Pass ReadPass(const graphir_pass& pass);

}  // namespace graphir::c

#endif  // GRAPHIR_BINDINGS_C_OWN_PASSES_H_
