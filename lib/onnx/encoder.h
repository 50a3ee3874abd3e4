// Encodes the ONNX messages that name no value: tensors, types, attributes.

#ifndef GRAPHIR_LIB_ONNX_ENCODER_H_
#define GRAPHIR_LIB_ONNX_ENCODER_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "graphir/ir/attribute.h"
#include "lib/onnx/side_file_layout.h"
#include "lib/onnx/wire.h"

namespace graphir {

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
                Proto::kMetadataPropsFieldNumber,
                [](const std::string& fields) {
                  return Proto().ParseFromString(fields);
                });
  }

  // The first error so far.
  const absl::Status& status() const { return status_; }
  void Fail(const absl::Status& status) { status_.Update(status); }

 private:
  void EncodeNotes(const Notes& notes, int doc_field, int metadata_field,
                   bool (*parses)(const std::string&));
  void WriteEntry(int field, std::string_view key, std::string_view value);
  void WriteType(int field, const Type& type);

  WireWriter& out_;
  SideFileLayout* layout_;
  absl::Status status_;
  // Most values have the type of the one before.
  Type last_type_;
  std::string last_type_bytes_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_ENCODER_H_
