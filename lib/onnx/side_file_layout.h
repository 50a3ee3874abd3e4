// Decides which tensors go into the side file, and where.

#ifndef GRAPHIR_LIB_ONNX_SIDE_FILE_LAYOUT_H_
#define GRAPHIR_LIB_ONNX_SIDE_FILE_LAYOUT_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "graphir/ir/tensor.h"
#include "lib/io/files/atomic_file.h"
#include "lib/support/hash_tables.h"

namespace graphir {

class SideFileLayout {
 public:
  // It takes the tensors that were external, and with `all` every large one.
  SideFileLayout(std::string location, bool all)
      : location_(std::move(location)), all_(all) {}

  // Tensors keep their places.
  void set_location(std::string location) { location_ = std::move(location); }
  const std::string& location() const { return location_; }

  bool Takes(const Tensor& tensor) const;
  // Returns the offset. Tensors that share their data share their place.
  uint64_t Place(const Buffer& data);

  bool empty() const { return entries_.empty(); }
  void WriteTo(AtomicFile& file) const;
  // Whether `path` already has each tensor at its offset, and is a regular file
  // with no other hard link.
  bool IsWrittenIn(const std::string& path) const;

 private:
  struct Entry {
    uint64_t offset;
    Buffer data;
  };

  std::string location_;
  bool all_;
  std::vector<Entry> entries_;
  HashMap<std::pair<const void*, size_t>, uint64_t> offsets_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_SIDE_FILE_LAYOUT_H_
