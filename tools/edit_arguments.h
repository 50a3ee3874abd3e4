// Reads the NAME=VALUE arguments that edit a model.

#ifndef GRAPHIR_TOOLS_EDIT_ARGUMENTS_H_
#define GRAPHIR_TOOLS_EDIT_ARGUMENTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/edit/edits.h"

namespace graphir::tool {

struct EditArguments {
  std::vector<std::string> dims;
  std::vector<std::string> input_shapes;
  std::vector<std::string> input_values;
  bool freeze_defaults = false;
  std::vector<std::string> drop_outputs;
  std::vector<std::string> rename_outputs;
  std::vector<std::string> nhwc;
};

absl::StatusOr<InputShapes> ParseShapes(const std::vector<std::string>& texts);
absl::StatusOr<Edits> ParseEdits(const EditArguments& arguments);

}  // namespace graphir::tool

#endif  // GRAPHIR_TOOLS_EDIT_ARGUMENTS_H_
