// Draws a module for Graphviz.

#ifndef GRAPHIR_TEXT_DOT_H_
#define GRAPHIR_TEXT_DOT_H_

#include <string>

#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// Regions and functions are clusters. An edge carries its inferred type, and at
// its head which operand it is. Constants are listed in the nodes that read
// them, to keep the picture small.
std::string ToDot(const Module& module);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_TEXT_DOT_H_
