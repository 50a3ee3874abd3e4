// Reads the JSON of a target file.

#ifndef GRAPHIR_LIB_TARGETS_DESCRIPTION_H_
#define GRAPHIR_LIB_TARGETS_DESCRIPTION_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "graphir/pass/target.h"

namespace graphir {

struct TargetDescription {
  std::string name;
  std::string format;
  TargetOptions opsets = {};
  std::string rule_file = {};
  Legality legal = {};
};

// An error starts with the line.
absl::StatusOr<TargetDescription> ReadDescription(std::string_view text);

// Of a file that is part of graphir, and so cannot be wrong.
Legality BuiltinTable(std::string_view text);

}  // namespace graphir

#endif  // GRAPHIR_LIB_TARGETS_DESCRIPTION_H_
