// Loads passes from a shared library; graphir/pass/plugin.h says how to write
// one. The program must export graphir's symbols: in CMake, call
// graphir_export_to_plugins(program).

#ifndef GRAPHIR_PASS_PLUGIN_LOADER_H_
#define GRAPHIR_PASS_PLUGIN_LOADER_H_

#include <string>

#include "absl/status/status.h"
#include "graphir/pass/registry.h"

#pragma GCC visibility push(default)
namespace graphir {

// Runs the library's code, so load only what you trust. It stays loaded until
// the process ends, so its passes may outlive `passes`. One that was compiled
// against other headers than this graphir is refused, but only after its static
// initializers have run. A failure leaves `passes` as it was.
//
// A plugin that brings its own copy of the core is refused too. A pass with the
// name of an earlier one replaces it.
absl::Status LoadPlugin(const std::string& path, PassRegistry& passes);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_PLUGIN_LOADER_H_
