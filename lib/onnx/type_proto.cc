#include "lib/onnx/type_proto.h"

#include <string>
#include <utility>
#include <vector>

#include "graphir/support/status.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

template <typename TensorType>
absl::StatusOr<Type> TensorFromProto(const TensorType& proto) {
  GRAPHIR_ASSIGN_OR_RETURN(const ElementType element,
                           ElementTypeFromOnnx(proto.elem_type()));
  if (!proto.has_shape()) return Type::UnrankedTensor(element);
  std::vector<Dim> dims;
  std::vector<std::string> denotations;
  for (const auto& dim : proto.shape().dim()) {
    if (!dim.denotation().empty()) {
      denotations.resize(dims.size());
      denotations.push_back(dim.denotation());
    }
    dims.push_back(dim.has_dim_value() ? Dim(dim.dim_value())
                                       : Dim::Symbol(dim.dim_param()));
  }
  return Type::Tensor(element, std::move(dims))
      .WithDenotations("", std::move(denotations));
}

template <typename TensorType>
void TensorToProto(const Type& type, TensorType& proto) {
  proto.set_elem_type(static_cast<int>(type.element_type()));
  if (!type.rank()) return;
  onnx::TensorShapeProto& shape = *proto.mutable_shape();
  for (const Dim& dim : type.dims()) {
    const std::string_view denotation = type.dim_denotation(shape.dim_size());
    auto& out = *shape.add_dim();
    if (dim.has_size()) out.set_dim_value(dim.size());
    if (dim.is_symbol()) out.set_dim_param(std::string(dim.symbol()));
    if (!denotation.empty()) out.set_denotation(std::string(denotation));
  }
}

absl::StatusOr<Type> KindFromProto(const onnx::TypeProto& proto) {
  Type inner;
  switch (proto.value_case()) {
    case onnx::TypeProto::kTensorType:
      return TensorFromProto(proto.tensor_type());
    case onnx::TypeProto::kSparseTensorType: {
      GRAPHIR_ASSIGN_OR_RETURN(inner,
                               TensorFromProto(proto.sparse_tensor_type()));
      return Type::SparseTensor(inner);
    }
    case onnx::TypeProto::kSequenceType: {
      GRAPHIR_ASSIGN_OR_RETURN(
          inner, TypeFromProto(proto.sequence_type().elem_type()));
      return Type::Sequence(inner);
    }
    case onnx::TypeProto::kOptionalType: {
      GRAPHIR_ASSIGN_OR_RETURN(
          inner, TypeFromProto(proto.optional_type().elem_type()));
      return Type::Optional(inner);
    }
    case onnx::TypeProto::kMapType: {
      GRAPHIR_ASSIGN_OR_RETURN(
          const ElementType key,
          ElementTypeFromOnnx(proto.map_type().key_type()));
      GRAPHIR_ASSIGN_OR_RETURN(inner,
                               TypeFromProto(proto.map_type().value_type()));
      return Type::Map(key, inner);
    }
    case onnx::TypeProto::kOpaqueType:
      return Type::Opaque(proto.opaque_type().domain(),
                          proto.opaque_type().name());
    default:
      return Type();
  }
}

}  // namespace

absl::StatusOr<ElementType> ElementTypeFromOnnx(int64_t number) {
  if (const auto element = ElementTypeFromNumber(number)) return *element;
  return Invalid("element type ", number, " is not one that graphir knows");
}

absl::StatusOr<Type> TypeFromProto(const onnx::TypeProto& proto) {
  GRAPHIR_ASSIGN_OR_RETURN(Type type, KindFromProto(proto));
  if (proto.denotation().empty()) return type;
  std::vector<std::string> per_dim;
  for (size_t axis = 0; axis < type.dims().size(); ++axis) {
    per_dim.emplace_back(type.dim_denotation(axis));
  }
  return type.WithDenotations(proto.denotation(), std::move(per_dim));
}

void TypeToProto(const Type& type, onnx::TypeProto& proto) {
  if (!type.denotation().empty()) proto.set_denotation(type.denotation());
  switch (type.kind()) {
    case Type::Kind::kUnknown:
      return;
    case Type::Kind::kTensor:
      return TensorToProto(type, *proto.mutable_tensor_type());
    case Type::Kind::kSparseTensor:
      return TensorToProto(type, *proto.mutable_sparse_tensor_type());
    case Type::Kind::kSequence:
      return TypeToProto(type.item(),
                         *proto.mutable_sequence_type()->mutable_elem_type());
    case Type::Kind::kOptional:
      return TypeToProto(type.item(),
                         *proto.mutable_optional_type()->mutable_elem_type());
    case Type::Kind::kMap:
      proto.mutable_map_type()->set_key_type(static_cast<int>(type.key_type()));
      return TypeToProto(type.item(),
                         *proto.mutable_map_type()->mutable_value_type());
    case Type::Kind::kOpaque:
      proto.mutable_opaque_type()->set_domain(type.opaque_domain());
      proto.mutable_opaque_type()->set_name(type.opaque_name());
  }
}

}  // namespace graphir
