// The lists of a model that its subgraphs share: buffers and operator codes.

#ifndef GRAPHIR_LIB_CIRCLE_MODEL_TABLES_H_
#define GRAPHIR_LIB_CIRCLE_MODEL_TABLES_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/circle/table_writer.h"
#include "lib/support/hash_tables.h"

namespace graphir::circle {

class ModelTables {
 public:
  explicit ModelTables(Output& output);

  // Each returns an index. Tensors that share their bytes share a buffer.
  absl::StatusOr<int64_t> AddWeights(const Buffer& data);
  // Runtimes look for metadata only within the FlatBuffer.
  int64_t AddMetadata(const Buffer& data) { return AddBuffer(data, false); }
  int64_t AddCode(Op op, const Choice& builtin, int32_t version);

  const std::vector<TableOffset>& buffers() const { return buffers_; }
  const std::vector<TableOffset>& codes() const { return codes_; }

 private:
  int64_t AddBuffer(const Buffer& data, bool outside);

  Output& output_;
  std::vector<TableOffset> buffers_;
  std::vector<TableOffset> codes_;
  HashMap<std::pair<const void*, size_t>, int64_t> buffer_indices_;
  HashMap<std::pair<Op, int32_t>, int64_t> code_indices_;
};

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_MODEL_TABLES_H_
