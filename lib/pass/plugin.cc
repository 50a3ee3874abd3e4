#include "graphir/pass/plugin.h"

#include <dlfcn.h>

#include <exception>
#include <string>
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

constexpr const char* kCoreMarker = "graphir_core_marker";

// It takes a copy, as the next call of the loader ends the life of `error`.
absl::Status CannotOpen(std::string error) {
  if (absl::StrContains(error, "undefined symbol")) {
    error += dlsym(RTLD_DEFAULT, kCoreMarker)
                 ? "; was it built for graphir " GRAPHIR_VERSION_STRING "?"
                 : "; this program does not export graphir's symbols: in "
                   "CMake, call graphir_export_to_plugins on it";
  }
  return Invalid(error);
}

absl::StatusOr<const PluginEntry*> Open(const std::string& path) {
  // Without a slash, the system's folders would be searched instead.
  const std::string file = absl::StrContains(path, '/') ? path : "./" + path;
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) return CannotOpen(dlerror());
  const auto* entry =
      static_cast<const PluginEntry*>(dlsym(library, "graphir_plugin"));
  if (!entry) {
    return Invalid(
        "it has no GRAPHIR_PLUGIN entry point; if it was built for another "
        "graphir, compile it again");
  }
  const PluginEntry own{};
  if (std::string_view(entry->version) != own.version ||
      std::string_view(entry->digest) != own.digest) {
    return Invalid("it was built for graphir ", entry->version, " (",
                   entry->digest, "), and this is ", own.version, " (",
                   own.digest, "); compile it again");
  }
  const void* marker = dlsym(library, kCoreMarker);
  if (marker && marker != &graphir_core_marker)
    return Invalid(
        "it has its own copy of graphir; link it with graphir::plugin alone");
  if (entry->size_of_pass != own.size_of_pass) {
    return Invalid(
        "it was built with another standard library, or another mode of it: a "
        "Pass takes ",
        entry->size_of_pass, " bytes there and ", own.size_of_pass, " here");
  }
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
  } catch (...) {
    return Invalid("its entry point threw an exception");
  }
  passes = std::move(extended);
  return absl::OkStatus();
}

}  // namespace

absl::Status LoadPlugin(const std::string& path, PassRegistry& passes) try {
  return Within(Load(path, passes), "cannot load the plugin ", path);
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
