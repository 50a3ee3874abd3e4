// Encodes the ONNX messages that name no value: tensors, types, attributes.

#ifndef GRAPHIR_LIB_ONNX_ENCODER_H_
#define GRAPHIR_LIB_ONNX_ENCODER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "graphir/ir/attribute.h"
#include "lib/onnx/wire.h"

namespace graphir {

// Decides which tensors go into the side file, and where.
class SideFileLayout {
 public:
  struct Entry {
    uint64_t offset;
    Buffer data;
  };

  // It takes the tensors that were external, and with `all` every large one.
  SideFileLayout(std::string location, bool all)
      : location_(std::move(location)), all_(all) {}

  const std::string& location() const { return location_; }
  bool Takes(const Tensor& tensor) const;
  // Returns the offset. Tensors that share their data share their place.
  uint64_t Place(const Buffer& data);
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::string location_;
  bool all_;
  std::vector<Entry> entries_;
  absl::flat_hash_map<std::pair<const void*, size_t>, uint64_t> offsets_;
};

// The Encode functions write the fields of one message into `out`.
class Encoder {
 public:
  using GraphEncoder = absl::FunctionRef<void(const Graph&)>;

  // Without a layout every tensor is inline.
  explicit Encoder(WireWriter& out, SideFileLayout* layout = nullptr)
      : out_(out), layout_(layout) {}

  // An empty `name` stands for the one in the tensor's notes.
  void EncodeTensor(const Tensor& tensor, std::string_view name = "");
  void EncodeSparseTensor(const SparseTensor& tensor,
                          std::string_view name = "");
  void EncodeValueInfo(std::string_view name, const Type& type,
                       const Notes& notes);
  void EncodeAttribute(const NamedAttribute& attribute,
                       GraphEncoder encode_graph);

  template <typename Proto>
  void EncodeNotes(const Notes& notes) {
    EncodeNotes(notes, Proto::kDocStringFieldNumber,
                Proto::kMetadataPropsFieldNumber);
  }

  // The first error so far.
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& status) { status_.Update(status); }

 private:
  void EncodeNotes(const Notes& notes, int doc_field, int metadata_field);
  void WriteEntry(int field, std::string_view key, std::string_view value);
  void WriteType(int field, const Type& type);

  WireWriter& out_;
  SideFileLayout* layout_;
  absl::Status status_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_ENCODER_H_
