// Reads and checks the tensors and operators of a subgraph, one by one.
// subgraph_importer.h connects them into a graph.

#ifndef GRAPHIR_LIB_CIRCLE_RECORD_READER_H_
#define GRAPHIR_LIB_CIRCLE_RECORD_READER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/ir/tensor.h"
#include "lib/circle/model_reader.h"

namespace graphir::circle {

// What a file means by a tensor that has no shape and does not say `has_rank`.
enum class EmptyShapes : uint8_t {
  kUnranked,  // The file says `has_rank` elsewhere.
  kScalar,    // It never does, and has no unknown size.
  kEither,    // It never does, so only an input is taken for a scalar.
};
EmptyShapes EmptyShapesOf(const fb::Model& model);

struct TensorRecord {
  std::string name;
  Type type;
  Notes notes;
  // One of these if it has data: the elements, or bytes that encode them.
  std::optional<Tensor> elements;
  std::optional<Tensor> encoded;
  bool is_variable = false;
  // Its data lies in another file.
  bool is_external = false;
  // Another tensor's quantisation refers to it by index.
  bool is_referenced = false;

  bool has_data() const { return elements || encoded || is_external; }
};

absl::StatusOr<std::vector<TensorRecord>> ReadTensors(
    ModelReader& reader, const fb::SubGraph& subgraph,
    EmptyShapes empty_shapes);

// For messages.
std::string DescribeTensor(size_t index, std::string_view name);

struct OperatorRecord {
  Op op;
  Attributes attributes = {};
  Notes notes = {};
};

// Reads all but its operands.
absl::StatusOr<OperatorRecord> ReadOperator(ModelReader& reader,
                                            const fb::Operator& source);

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_RECORD_READER_H_
