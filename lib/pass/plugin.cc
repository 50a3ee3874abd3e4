#include "graphir/pass/plugin.h"

#include <dlfcn.h>

#include <exception>
#include <string_view>
#include <utility>

#include "absl/strings/match.h"
#include "graphir/pass/plugin_loader.h"
#include "graphir/support/status.h"
#include "lib/ir/core_marker.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using internal::PluginEntry;

absl::StatusOr<const PluginEntry*> Open(const std::string& path) {
  // Without a slash, the system's folders would be searched instead.
  const std::string file = absl::StrContains(path, '/') ? path : "./" + path;
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    const std::string_view error = dlerror();
    return Invalid(
        error, absl::StrContains(error, "undefined symbol")
                   ? "; was it built for graphir " GRAPHIR_VERSION_STRING "?"
                   : "");
  }
  const auto* entry =
      static_cast<const PluginEntry*>(dlsym(library, "graphir_plugin_entry"));
  if (!entry) return Invalid("it has no GRAPHIR_PLUGIN entry point");
  const PluginEntry own{};
  if (entry->layout != own.layout ||
      std::string_view(entry->version) != own.version ||
      std::string_view(entry->digest) != own.digest) {
    return Invalid("it was built for graphir ", entry->version, " (",
                   entry->digest, "), and this is ", own.version, " (",
                   own.digest, "); compile it again");
  }
  const void* marker = dlsym(library, "graphir_core_marker");
  if (marker && marker != &graphir_core_marker)
    return Invalid(
        "it has its own copy of graphir; link it with graphir::plugin alone");
  return entry;
}

absl::Status Load(const std::string& path, PassRegistry& passes) {
  GRAPHIR_ASSIGN_OR_RETURN(const PluginEntry* entry, Open(path));
  PassRegistry extended = passes;
  PluginHost host{extended};
  try {
    GRAPHIR_RETURN_IF_ERROR(entry->load(host));
  } catch (const std::exception& error) {
    return Invalid(error.what());
  }
  passes = std::move(extended);
  return absl::OkStatus();
}

}  // namespace

absl::Status LoadPlugin(const std::string& path, PassRegistry& passes) {
  return Within(Load(path, passes), "cannot load the plugin ", path);
}

}  // namespace graphir
