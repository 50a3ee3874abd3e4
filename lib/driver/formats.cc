#include "lib/driver/formats.h"

#include "graphir/circle/export.h"
#include "graphir/onnx/export.h"
#include "graphir/ops/circle.h"

namespace graphir::driver {

std::string FormatOfImported(const Module& module, std::string_view bytes) {
  if (IdentifyCircle(bytes) == CircleFormat::kTflite) return "tflite";
  return circle::IsCircle(module) ? "circle" : "onnx";
}

std::string FormatOfLoaded(const Module& module, const std::string& path) {
  if (!circle::IsCircle(module)) return "onnx";
  const Buffer file = Buffer::MapFile(path).value_or(Buffer());
  return FormatOfImported(module, file.bytes());
}

std::string FormatOfOptimized(const Module& module, const Target& target) {
  return circle::IsCircle(module) ? target.format : "onnx";
}

absl::StatusOr<std::string> ExportAs(const Module& module,
                                     std::string_view format) {
  if (format == "onnx") return ExportOnnx(module);
  return ExportCircle(module,
                      {.format = format == "tflite" ? CircleFormat::kTflite
                                                    : CircleFormat::kCircle});
}

}  // namespace graphir::driver
