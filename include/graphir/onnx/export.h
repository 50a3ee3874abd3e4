// Writes ONNX models. The same module always gives the same bytes. Operators
// are written as they stand, so after adding one of a new domain with a
// Builder, import that domain in Module::opsets.
//
//   GRAPHIR_RETURN_IF_ERROR(SaveOnnx(module, "out.onnx"));
//
// A graph without a name is called "graph", and the recorded shape of a value
// that does not exist is dropped. A model from `.gir` or Circle gets the lowest
// IR version that suits it, from 8. A side file that holds the right weights
// already is used as it is, so reruns add no files.

#ifndef GRAPHIR_ONNX_EXPORT_H_
#define GRAPHIR_ONNX_EXPORT_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

struct OnnxExportOptions {
  // If the model file would be larger, all tensors of 1 KiB or more go into the
  // side file. The default is the most that Protocol Buffers can read.
  uint64_t max_model_bytes = std::numeric_limits<int32_t>::max();
  // True moves those tensors there at any size. False keeps every tensor in the
  // model file, and fails if that would pass 2 GB.
  std::optional<bool> side_file = {};
};

// Verifies the module and writes it. Tensors that were loaded from side files
// go into one beside `path`, named like it with ".data" added; or ".1.data" and
// so on, if that is not the replaced model's alone. Side files that only the
// replaced model named are deleted.
//
// A failure leaves a whole model at `path`: what was there, unless the error
// says otherwise. `path` may be the module's source. Weights pass through
// memory a few megabytes at a time.
absl::Status SaveOnnx(const Module& module, const std::string& path,
                      const OnnxExportOptions& options = {});

// Verifies the module and returns it as a ModelProto with all tensors inline.
// Fails above 2 GB.
absl::StatusOr<std::string> ExportOnnx(const Module& module);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_ONNX_EXPORT_H_
