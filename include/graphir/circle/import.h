// Reads Circle and TFLite models; docs/formats.md says how they look in the IR.
//
//   GRAPHIR_ASSIGN_OR_RETURN(Module module, LoadCircle("model.tflite"));
//
// Weights are not read: tensors share the mapped file, or the given buffer.
// They keep it alive, and nobody may change it; see Buffer. A buffer that is
// not aligned to 8 bytes is copied first.
//
// Refused are a tensor with data in the reserved buffer 0, associated files in
// ZIP64, and a subgraph with variable tensors that is both called and an entry
// point. Other bytes after the model are dropped.
//
// Inference follows sizes through SHAPE and the arithmetic on it, and through
// WHILE and IF. Where no rule gives a size, as after a custom operator, SVDF or
// NON_MAX_SUPPRESSION_*, the file's own stands, unless it follows from a
// dynamic size. Older files, in which no tensor has `has_rank`, write a scalar
// for an unknown rank and may hold one example's sizes. There a rule has the
// last word, even if it leaves a size open.

#ifndef GRAPHIR_CIRCLE_IMPORT_H_
#define GRAPHIR_CIRCLE_IMPORT_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "graphir/ir/buffer.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

struct CircleImportOptions {
  // Both become the module's. Null stands for the built-in registry; a
  // conversion to ONNX needs OnnxOpRegistry().
  std::shared_ptr<const OpRegistry> registry = {};
  Limits limits = {};
};

// Both tell the format from the content, and return a verified module whose
// nodes are sorted and whose values have types. An error names the cause, and
// from LoadCircle the file too.
absl::StatusOr<Module> LoadCircle(const std::string& path,
                                  const CircleImportOptions& options = {});
absl::StatusOr<Module> ImportCircle(const Buffer& bytes,
                                    const CircleImportOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_CIRCLE_IMPORT_H_
