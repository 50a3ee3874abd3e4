// What two models must share before their results can be compared.

#ifndef GRAPHIR_LIB_CHECK_INTERFACE_H_
#define GRAPHIR_LIB_CHECK_INTERFACE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

namespace graphir {

// Signatures of the main graph only give its inputs and outputs other names, so
// they are not run again, and one model may lack them.
struct Interface {
  std::vector<std::string> keys;  // Of the entries to run.
  std::string names;              // With the inputs' types.
  std::vector<ElementType> output_types;
  std::string aliases;
  std::string text;  // Names and all types, for messages.
};

// Of all entries, or only of `signature` if that is not empty.
absl::StatusOr<Interface> InterfaceOf(const Module& module,
                                      const std::string& signature);

// Empty if they agree. An output of unknown type agrees with any, as a pass may
// have made its type known.
std::string Mismatch(const Interface& a, const Interface& b);

// A copy of `module` that is as on its first run, if it shows state that
// `other` does not.
std::optional<Module> WithStateHidden(const Module& module,
                                      const Module& other);

}  // namespace graphir

#endif  // GRAPHIR_LIB_CHECK_INTERFACE_H_
