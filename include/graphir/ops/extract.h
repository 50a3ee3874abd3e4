// Cuts a model of its own out of another.
//
//   absl::StatusOr<Module> head = Extract(module, {.to = {"features"}});
//   absl::StatusOr<Module> tail = Extract(module, {.from = {"features"}});
//
// The module's types must be inferred. The result shares its weights, and has
// its types inferred too.

#ifndef GRAPHIR_OPS_EXTRACT_H_
#define GRAPHIR_OPS_EXTRACT_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// Each is a list of names of values or outputs of the main graph.
struct ExtractOptions {
  // They become inputs, after those of the model's own that are still needed.
  std::vector<std::string> from = {};
  // They become the outputs. If there are none, the model's own stay.
  std::vector<std::string> to = {};
};

absl::StatusOr<Module> Extract(const Module& module,
                               const ExtractOptions& options);

// The body of the function called `name`, with or without its domain, such as a
// part that Partition has made. It has the names, types and constants of the
// function's first call.
absl::StatusOr<Module> ExtractPart(const Module& module, std::string_view name);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_EXTRACT_H_
