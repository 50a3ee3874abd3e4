// Writes counterexamples as files that `graphir verify` replays.

#ifndef GRAPHIR_IO_COUNTEREXAMPLE_FILES_H_
#define GRAPHIR_IO_COUNTEREXAMPLE_FILES_H_

#include <string>

#include "graphir/pass/counterexample.h"

#pragma GCC visibility push(default)
namespace graphir {

// The hook creates `folder` if need be, and in it a new folder such as
// "relu6-1" for each counterexample. That holds before.gir, after.gir and
// inputs.npz. A tensor that NumPy cannot hold is its input's default instead.
CounterexampleHook SaveCounterexamplesIn(std::string folder);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IO_COUNTEREXAMPLE_FILES_H_
