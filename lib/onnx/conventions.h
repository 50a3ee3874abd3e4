// What the importer and the exporter must agree on.

#ifndef GRAPHIR_LIB_ONNX_CONVENTIONS_H_
#define GRAPHIR_LIB_ONNX_CONVENTIONS_H_

#include <string_view>

#include "graphir/ir/attribute.h"
#include "onnx/onnx_pb.h"

namespace graphir {

// Keys of Notes::format_fields. They are part of the `.gir` format.
// Encoded fields that the IR has no place for, written back as they came.
inline constexpr std::string_view kOtherFieldsKey = "onnx.fields";
// The same, for training graphs.
inline constexpr std::string_view kTrainingKey = "onnx.training_info";
// The name of a tensor that is not an initializer.
inline constexpr std::string_view kTensorNameKey = "onnx.name";
// Present on a tensor that was in a side file.
inline constexpr std::string_view kExternalKey = "onnx.external";

// The fields of ModelProto that Module::attributes holds, in the file's order.
struct ModelField {
  std::string_view name;
  int field;
  AttributeKind kind;
};
inline constexpr ModelField kModelFields[] = {
    {"ir_version", onnx::ModelProto::kIrVersionFieldNumber,
     AttributeKind::kInt},
    {"producer_name", onnx::ModelProto::kProducerNameFieldNumber,
     AttributeKind::kString},
    {"producer_version", onnx::ModelProto::kProducerVersionFieldNumber,
     AttributeKind::kString},
    {"domain", onnx::ModelProto::kDomainFieldNumber, AttributeKind::kString},
    {"model_version", onnx::ModelProto::kModelVersionFieldNumber,
     AttributeKind::kInt},
};

// How AttributeProto holds each AttributeKind, in that enumeration's order.
struct AttributeCoding {
  onnx::AttributeProto::AttributeType type;
  int field;
};
inline constexpr AttributeCoding kAttributeCodings[] = {
    {onnx::AttributeProto::INT, onnx::AttributeProto::kIFieldNumber},
    {onnx::AttributeProto::FLOAT, onnx::AttributeProto::kFFieldNumber},
    {onnx::AttributeProto::STRING, onnx::AttributeProto::kSFieldNumber},
    {onnx::AttributeProto::TENSOR, onnx::AttributeProto::kTFieldNumber},
    {onnx::AttributeProto::SPARSE_TENSOR,
     onnx::AttributeProto::kSparseTensorFieldNumber},
    {onnx::AttributeProto::TYPE_PROTO, onnx::AttributeProto::kTpFieldNumber},
    {onnx::AttributeProto::GRAPH, onnx::AttributeProto::kGFieldNumber},
    {onnx::AttributeProto::INTS, onnx::AttributeProto::kIntsFieldNumber},
    {onnx::AttributeProto::FLOATS, onnx::AttributeProto::kFloatsFieldNumber},
    {onnx::AttributeProto::STRINGS, onnx::AttributeProto::kStringsFieldNumber},
    {onnx::AttributeProto::TENSORS, onnx::AttributeProto::kTensorsFieldNumber},
    {onnx::AttributeProto::SPARSE_TENSORS,
     onnx::AttributeProto::kSparseTensorsFieldNumber},
    {onnx::AttributeProto::TYPE_PROTOS,
     onnx::AttributeProto::kTypeProtosFieldNumber},
    {onnx::AttributeProto::GRAPHS, onnx::AttributeProto::kGraphsFieldNumber},
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_CONVENTIONS_H_
