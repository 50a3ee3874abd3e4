// Reads ONNX models.
//
//   GRAPHIR_ASSIGN_OR_RETURN(Module module, LoadOnnx("model.onnx"));
//
// Weights are not read: tensors share the mapped file, or the given buffer.
// They keep it alive, and nobody may change it; see Buffer.
//
// Weights in `int32_data`, `int64_data` or `uint64_data` cannot be mapped, and
// are decoded into memory.

#ifndef GRAPHIR_ONNX_IMPORT_H_
#define GRAPHIR_ONNX_IMPORT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "graphir/ir/buffer.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

struct OnnxImportOptions {
  // A pipeline infers types itself, so a caller that runs one may save the
  // time.
  bool infer_types = true;
  // Where the bytes given to ImportOnnx came from. Side files are looked for
  // beside it, and refused if it is empty. LoadOnnx ignores it.
  std::string source_path = {};
  // They become the module's.
  Limits limits = {};
};

// Both return a verified module whose nodes are sorted. An error names the
// cause, and from LoadOnnx the file too.
absl::StatusOr<Module> LoadOnnx(const std::string& path,
                                const OnnxImportOptions& options = {});
absl::StatusOr<Module> ImportOnnx(const Buffer& bytes,
                                  const OnnxImportOptions& options = {});

// The built-in registry with libonnx's schemas behind it. Imported modules have
// it; give it to a module that is built or parsed. Each call returns the same
// one, which threads may share.
std::shared_ptr<const OpRegistry> OnnxOpRegistry();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_ONNX_IMPORT_H_
