// Decodes the ONNX messages that name no value: tensors, types, attributes.

#ifndef GRAPHIR_LIB_ONNX_DECODER_H_
#define GRAPHIR_LIB_ONNX_DECODER_H_

#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "graphir/ir/attribute.h"
#include "lib/onnx/proto_arena.h"
#include "lib/onnx/side_files.h"
#include "lib/onnx/wire.h"
#include "lib/support/hash_tables.h"

namespace graphir {

struct ValueInfo {
  std::string_view name;
  Type type;
  Notes notes;
};

// The key and value of a StringStringEntryProto.
std::pair<std::string_view, std::string_view> DecodeEntry(WireReader in);

// Every message must be a part of `file`. Tensors refer to it without a copy.
class Decoder {
 public:
  using GraphDecoder =
      absl::FunctionRef<absl::StatusOr<Graph*>(std::string_view)>;

  Decoder(Buffer file, SideFiles& side_files)
      : source_{std::move(file)}, side_files_(side_files) {}

  WireReader Read(std::string_view message) { return {message, source_}; }
  // Whether the wire format was invalid, which explains any other error.
  bool damaged() const { return source_.damaged; }

  // With `name`, the tensor's name goes there and not into its notes.
  absl::StatusOr<Tensor> DecodeTensor(std::string_view message,
                                      std::string_view* name = nullptr);
  absl::StatusOr<SparseTensor> DecodeSparseTensor(
      std::string_view message, std::string_view* name = nullptr);
  absl::StatusOr<Type> DecodeType(std::string_view message);
  absl::StatusOr<ValueInfo> DecodeValueInfo(std::string_view message);
  absl::StatusOr<NamedAttribute> DecodeAttribute(std::string_view message,
                                                 GraphDecoder decode_graph);

  // For a field that the caller has no use for: puts a Proto's doc string or
  // metadata into `notes`, and keeps any other field there as it is.
  template <typename Proto>
  void DecodeNote(WireReader& in, Notes& notes) {
    if (in.field() == Proto::kDocStringFieldNumber) {
      notes.doc = in.Bytes();
    } else if (in.field() == Proto::kMetadataPropsFieldNumber) {
      notes.metadata.emplace_back(DecodeEntry(Read(in.Bytes())));
    } else {
      KeepField(in, notes);
    }
  }

  // Parses with the generated code, which suits small and rare messages.
  template <typename Proto>
  const Proto& Parse(std::string_view message, ProtoArena& arena) {
    auto& proto = arena.New<Proto>();
    source_.damaged |= !proto.ParseFromString(message);
    return proto;
  }

 private:
  struct TensorFields;

  static void KeepField(const WireReader& in, Notes& notes);
  TensorFields ReadTensorFields(std::string_view message);
  absl::StatusOr<Tensor> BuildTensor(TensorFields& fields);
  absl::StatusOr<Buffer> ReadExternal(const TensorFields& fields,
                                      uint64_t size);
  Buffer JoinTypedData(const TensorFields& fields, ElementType element);
  absl::StatusOr<Attribute> DecodeList(std::string_view message,
                                       AttributeKind kind, int field,
                                       GraphDecoder decode_graph);

  WireSource source_;
  SideFiles& side_files_;
  // Most values of a model share a few types.
  HashMap<std::string_view, Type> types_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_DECODER_H_
