// A backend's own target, from a table or from a JSON file. docs/backends.md
// has the format.
//
//   absl::StatusOr<Target> npu = ParseTarget(R"(
//     {"version": 1, "name": "npu", "format": "onnx",
//      "operators": {"Conv": {"types": ["f32"]}, "Relu": {}}})");

#ifndef GRAPHIR_TARGETS_TARGET_FILE_H_
#define GRAPHIR_TARGETS_TARGET_FILE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "graphir/pass/target.h"

#pragma GCC visibility push(default)
namespace graphir {

// A target that runs only what `legal` allows, in the format "onnx", "circle"
// or "tflite". It may write the domains of those operators, at version 1. Its
// default passes are the format's, and then `legalize`.
absl::StatusOr<Target> TargetFromTable(std::string name, Legality legal,
                                       std::string_view format = "onnx",
                                       const TargetOptions& options = {});

// An error starts with the line. An opset in `options` overrides the text's.
// The text may name no rule file.
absl::StatusOr<Target> ParseTarget(std::string_view text,
                                   const TargetOptions& options = {});
// The same for a file, whose path then starts the error. A rule file that it
// names is found from its folder.
absl::StatusOr<Target> LoadTarget(const std::string& path,
                                  const TargetOptions& options = {});

// LoadTarget for a name that ends in ".json", and else FindBuiltinTarget.
absl::StatusOr<Target> FindTarget(const std::string& name,
                                  const TargetOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_TARGETS_TARGET_FILE_H_
