// Writes Circle and TFLite models. The same module always gives the same bytes.
//
//   GRAPHIR_RETURN_IF_ERROR(SaveCircle(module, "out.circle"));

#ifndef GRAPHIR_CIRCLE_EXPORT_H_
#define GRAPHIR_CIRCLE_EXPORT_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "graphir/circle/format.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

struct CircleExportOptions {
  // By default Circle, or TFLite if the path ends in ".tflite".
  std::optional<CircleFormat> format = {};
  // If the FlatBuffer would be this large, or the module was read from a file
  // that does so, weights follow it in the file. More than the default counts
  // as the default.
  uint64_t max_flatbuffer_bytes = std::numeric_limits<int32_t>::max();
};

// Verifies the module and writes it. What the format cannot hold, such as an
// ONNX operator, is refused by name.
//
// A failure leaves what was at `path`, and `path` may be the module's source.
// Weights pass through memory a few megabytes at a time.
absl::Status SaveCircle(const Module& module, const std::string& path,
                        const CircleExportOptions& options = {});

// The same into memory.
absl::StatusOr<std::string> ExportCircle(
    const Module& module, const CircleExportOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_CIRCLE_EXPORT_H_
