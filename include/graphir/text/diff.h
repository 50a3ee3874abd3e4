// What has changed between two modules, by structure.
//
//   - %scaled = Div(%x, f32[] {1.4142135})
//   - ...
//   + %y = Gelu(%x)

#ifndef GRAPHIR_TEXT_DIFF_H_
#define GRAPHIR_TEXT_DIFF_H_

#include <string>

#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// The nodes, inputs, outputs, functions and opsets that only one has, or that
// are connected otherwise, in groups that lead to the same place. Empty if
// there are none. The order of nodes and the names of inner values do not
// count, nor does metadata. It reads all weights, and is near linear in the
// modules.
std::string Diff(const Module& before, const Module& after);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_TEXT_DIFF_H_
