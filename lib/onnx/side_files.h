// Finds and maps the files that hold a model's external data.

#ifndef GRAPHIR_LIB_ONNX_SIDE_FILES_H_
#define GRAPHIR_LIB_ONNX_SIDE_FILES_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/buffer.h"
#include "lib/support/hash_tables.h"

namespace graphir {

class SideFiles {
 public:
  // With an empty path, every side file is refused.
  explicit SideFiles(std::string model_path);

  // A model may only name files in or below its folder: otherwise it could have
  // any file of the machine copied into the output. Links may also lead into
  // the folder that the model file itself links to, as in a model hub's cache.
  absl::StatusOr<Buffer> Read(std::string_view location, uint64_t offset,
                              uint64_t size);

  // The absolute paths of the model and of the side files opened so far.
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  absl::StatusOr<Buffer> Open(std::string_view location);

  std::vector<std::string> paths_;
  HashMap<std::string, Buffer> by_location_;
  HashMap<std::string, Buffer> by_real_path_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_SIDE_FILES_H_
