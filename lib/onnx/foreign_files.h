// Recognises the files that people take for models by mistake.

#ifndef GRAPHIR_LIB_ONNX_FOREIGN_FILES_H_
#define GRAPHIR_LIB_ONNX_FOREIGN_FILES_H_

#include <optional>
#include <string_view>

namespace graphir {

// What `bytes`, which are not an ONNX model, look like, and what to do.
std::optional<std::string_view> DescribeForeignFile(std::string_view bytes);

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_FOREIGN_FILES_H_
