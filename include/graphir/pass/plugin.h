// Makes a shared library a plugin, for `graphir opt --plugin` and LoadPlugin.
// Link it with graphir::plugin, and with no other part of graphir.
//
//   GRAPHIR_PLUGIN(host) {
//     return host.passes.Register({.name = "mine", .create = CreateMine});
//   }

#ifndef GRAPHIR_PASS_PLUGIN_H_
#define GRAPHIR_PASS_PLUGIN_H_

#include <cstddef>

#include "absl/status/status.h"
#include "graphir/pass/registry.h"
#include "graphir/version.h"

#pragma GCC visibility push(default)
namespace graphir {

// What a plugin may add to. It lasts for the call.
struct PluginHost {
  PassRegistry& passes;
};

namespace internal {

// Every graphir reads the members before `load`, so they never change.
struct PluginEntry {
  const char* version = GRAPHIR_VERSION_STRING;
  const char* digest = GRAPHIR_HEADERS_DIGEST;
  absl::Status (*load)(PluginHost&);
  // Tells standard libraries apart, and their debug modes.
  size_t size_of_pass = sizeof(Pass);
};

}  // namespace internal
}  // namespace graphir
#pragma GCC visibility pop

// Opens the function that a host calls once for each registry. An error or an
// exception from it refuses the plugin.
#define GRAPHIR_PLUGIN(host)                                        \
  static absl::Status GraphirLoadPlugin(graphir::PluginHost& host); \
  extern "C" __attribute__((visibility("default")))                 \
  const graphir::internal::PluginEntry graphir_plugin = {           \
      .load = GraphirLoadPlugin};                                   \
  static absl::Status GraphirLoadPlugin(graphir::PluginHost& host)

#endif  // GRAPHIR_PASS_PLUGIN_H_
