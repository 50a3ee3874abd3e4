// Loads and saves a model in any format that graphir has.
//
//   GRAPHIR_ASSIGN_OR_RETURN(Module module, LoadModel("model.onnx"));
//   GRAPHIR_RETURN_IF_ERROR(SaveModel(module, "model.gir"));

#ifndef GRAPHIR_IO_MODEL_FILE_H_
#define GRAPHIR_IO_MODEL_FILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "graphir/ir/buffer.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

enum class ModelFormat : uint8_t { kOnnx, kCircle, kTflite, kText };

struct LoadOptions {
  // A pipeline infers types itself, so a caller that runs one may save the
  // time.
  bool infer_types = true;
  // They become the module's.
  Limits limits = {};
};

// Tells the format from the content. An error names the file and the cause.
// Weights share the mapped file and its side files; see Buffer::MapFile for
// what may be done to those while any tensor lives.
absl::StatusOr<Module> LoadModel(const std::string& path,
                                 const LoadOptions& options = {});

// The same from memory, which the weights share. An ONNX model with side files
// is refused.
absl::StatusOr<Module> ImportModel(const Buffer& bytes,
                                   const LoadOptions& options = {});

// The format that SaveModel would choose: by the extension, in any letter case.
absl::StatusOr<ModelFormat> FormatForPath(std::string_view path);

struct SaveOptions {
  // Whether the weights go into a side file, as in OnnxExportOptions. By
  // default those do that came from one. Other formats refuse it.
  std::optional<bool> side_file = {};
};

// A failure leaves what was at `path`, as SaveOnnx describes. `path` may be the
// module's source. It converts nothing between ONNX and Circle or TFLite; see
// ConversionFor.
absl::Status SaveModel(const Module& module, const std::string& path,
                       const SaveOptions& options = {});

// Replaces a file, such as a report, with the same care.
absl::Status SaveFile(std::string_view contents, const std::string& path);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IO_MODEL_FILE_H_
