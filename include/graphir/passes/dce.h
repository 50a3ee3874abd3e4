// dce: removes what no output needs.

#ifndef GRAPHIR_PASSES_DCE_H_
#define GRAPHIR_PASSES_DCE_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

// Removes dead nodes and constants in every graph, unused optional outputs,
// unused results of If and scan outputs of Loop, and uncalled functions. Inputs
// stay, and so do random and unknown operators.
//
// In Circle and TFLite it also removes unused subgraphs, unless a custom
// operator's options might hold their index or name. It keeps CALL_ONCE, and
// whatever touches a variable or a resource.
Pass EliminateDeadCode();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_DCE_H_
