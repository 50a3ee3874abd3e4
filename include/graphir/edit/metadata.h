// Removes what a file says about a model without changing how it runs.
//
//   StripMetadata(module);  // After the passes, which add some of their own.

#ifndef GRAPHIR_EDIT_METADATA_H_
#define GRAPHIR_EDIT_METADATA_H_

#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// Removes doc strings and key-value pairs at every level, and a format's
// descriptions and associated files. Names stay, as do the entries that a
// runtime reads and those that mark state. Returns whether anything went.
// Linear in the module; it reads no weights.
bool StripMetadata(Module& module);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_EDIT_METADATA_H_
