// The format of a module that a binding holds: "onnx", "circle" or "tflite".
// Each is also the name of that format's target, and its files' extension.
// Circle and TFLite share their operators, so a module alone does not tell.

#ifndef GRAPHIR_LIB_DRIVER_FORMATS_H_
#define GRAPHIR_LIB_DRIVER_FORMATS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "graphir/ir/module.h"
#include "graphir/pass/target.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir::driver {

// Of a module that was read from `bytes`.
std::string FormatOfImported(const Module& module, std::string_view bytes);
// Of one that LoadModel has read from `path`.
std::string FormatOfLoaded(const Module& module, const std::string& path);
// Of one that a pipeline for `target` has run on.
std::string FormatOfOptimized(const Module& module, const Target& target);

// The bytes of a file in `format`.
absl::StatusOr<std::string> ExportAs(const Module& module,
                                     std::string_view format);

}  // namespace graphir::driver
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_DRIVER_FORMATS_H_
