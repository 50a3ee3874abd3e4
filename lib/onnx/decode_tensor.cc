#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "graphir/support/status.h"
#include "lib/onnx/conventions.h"
#include "lib/onnx/decoder.h"
#include "lib/onnx/type_proto.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

using onnx::TensorProto;

// Where a tensor of this type keeps its data if not in `raw_data`.
int TypedField(ElementType element) {
  using enum ElementType;
  switch (element) {
    case kF32:
    case kC64:
      return TensorProto::kFloatDataFieldNumber;
    case kF64:
    case kC128:
      return TensorProto::kDoubleDataFieldNumber;
    case kI64:
      return TensorProto::kInt64DataFieldNumber;
    case kU32:
    case kU64:
      return TensorProto::kUint64DataFieldNumber;
    default:
      return TensorProto::kInt32DataFieldNumber;
  }
}

// `int32_data` has one six-bit float in each entry; a Tensor packs four of them
// into three bytes.
std::string PackSixBits(std::string_view entries) {
  std::string packed((entries.size() * 6 + 7) / 8, '\0');
  for (size_t i = 0; i < entries.size(); ++i) {
    const unsigned bits = (entries[i] & 0x3fU) << (i * 6 % 8);
    char* at = &packed[i * 6 / 8];
    at[0] = static_cast<char>(at[0] | bits);
    if (bits > 0xff) at[1] = static_cast<char>(bits >> 8);
  }
  return packed;
}

}  // namespace

struct Decoder::TensorFields {
  std::string_view message;
  std::string_view name;
  std::vector<int64_t> dims;
  int64_t data_type = 0;
  std::string_view raw;
  std::vector<std::string> strings;
  bool segmented = false;
  bool external = false;
  std::string_view location, offset, length;
  Notes notes;
};

Decoder::TensorFields Decoder::ReadTensorFields(std::string_view message) {
  TensorFields fields{message};
  for (WireReader in = Read(message); in.Next();) {
    switch (in.field()) {
      case TensorProto::kNameFieldNumber:
        fields.name = in.Bytes();
        break;
      case TensorProto::kDimsFieldNumber:
        in.ForEachInt([&](int64_t size) { fields.dims.push_back(size); });
        break;
      case TensorProto::kDataTypeFieldNumber:
        fields.data_type = in.Int();
        break;
      case TensorProto::kRawDataFieldNumber:
        fields.raw = in.Bytes();
        break;
      case TensorProto::kStringDataFieldNumber:
        fields.strings.emplace_back(in.Bytes());
        break;
      case TensorProto::kSegmentFieldNumber:
        fields.segmented = true;
        break;
      case TensorProto::kDataLocationFieldNumber:
        fields.external = in.Int() == TensorProto::EXTERNAL;
        break;
      case TensorProto::kExternalDataFieldNumber: {
        const auto [key, value] = DecodeEntry(Read(in.Bytes()));
        if (key == "location") fields.location = value;
        if (key == "offset") fields.offset = value;
        if (key == "length") fields.length = value;
        break;
      }
      case TensorProto::kFloatDataFieldNumber:
      case TensorProto::kDoubleDataFieldNumber:
      case TensorProto::kInt32DataFieldNumber:
      case TensorProto::kInt64DataFieldNumber:
      case TensorProto::kUint64DataFieldNumber:
        break;  // JoinTypedData reads these, once the type is known.
      default:
        DecodeNote<TensorProto>(in, fields.notes);
    }
  }
  return fields;
}

Buffer Decoder::JoinTypedData(const TensorFields& fields, ElementType element) {
  const int field = TypedField(element);
  const size_t fixed_width = field == TensorProto::kFloatDataFieldNumber    ? 4
                             : field == TensorProto::kDoubleDataFieldNumber ? 8
                                                                            : 0;
  // An entry holds one element, or one byte of narrower ones.
  const int entry_bytes = std::max(BitWidth(element) / 8, 1);
  std::vector<std::string_view> runs;
  std::string bytes;
  for (WireReader in = Read(fields.message); in.Next();) {
    if (in.field() != field) continue;
    if (fixed_width > 0) {
      runs.push_back(in.FixedWidth(fixed_width));
    } else {
      in.ForEachInt([&](int64_t entry) {
        // As raw data, a bool must be 0 or 1.
        if (element == ElementType::kBool) entry = entry != 0;
        bytes.append(reinterpret_cast<const char*>(&entry), entry_bytes);
      });
    }
  }
  if (runs.size() == 1) return source_.file.Slice(runs.front());
  for (const std::string_view run : runs) bytes += run;
  return Buffer(BitWidth(element) == 6 ? PackSixBits(bytes) : std::move(bytes));
}

absl::StatusOr<Buffer> Decoder::ReadExternal(const TensorFields& fields,
                                             uint64_t size) {
  uint64_t offset = 0;
  uint64_t length = 0;
  if ((!fields.offset.empty() && !absl::SimpleAtoi(fields.offset, &offset)) ||
      (!fields.length.empty() && !absl::SimpleAtoi(fields.length, &length))) {
    return Invalid("its offset or length in side file ", Quote(fields.location),
                   " is not a whole number");
  }
  // ONNX Runtime reads a length of 0 as none given.
  return side_files_.Read(fields.location, offset, length > 0 ? length : size);
}

absl::StatusOr<Tensor> Decoder::BuildTensor(TensorFields& fields) {
  if (fields.segmented) return Invalid("tensors in segments are not supported");
  GRAPHIR_ASSIGN_OR_RETURN(const ElementType element,
                           ElementTypeFromOnnx(fields.data_type));
  if (element == ElementType::kUnknown)
    return Invalid("it has no element type");
  if (element == ElementType::kString) {
    if (fields.external) return Invalid("a side file cannot hold strings");
    return Tensor::FromStrings(std::move(fields.dims),
                               std::move(fields.strings));
  }
  Buffer data;
  if (fields.external) {
    GRAPHIR_ASSIGN_OR_RETURN(const int64_t size,
                             CountBytes(element, fields.dims));
    GRAPHIR_ASSIGN_OR_RETURN(data, ReadExternal(fields, size));
    fields.notes.format_fields.emplace_back(kExternalKey, "");
  } else {
    data = fields.raw.empty() ? JoinTypedData(fields, element)
                              : source_.file.Slice(fields.raw);
  }
  return Tensor::FromBytes(element, std::move(fields.dims), std::move(data));
}

absl::StatusOr<Tensor> Decoder::DecodeTensor(std::string_view message,
                                             std::string_view* name) {
  TensorFields fields = ReadTensorFields(message);
  const absl::StatusOr<Tensor> tensor = BuildTensor(fields);
  if (!tensor.ok())
    return Within(tensor.status(), "tensor ", Quote(fields.name));
  if (name) {
    *name = fields.name;
  } else if (!fields.name.empty()) {
    fields.notes.format_fields.emplace_back(kTensorNameKey, fields.name);
  }
  return tensor->WithNotes(std::move(fields.notes));
}

absl::StatusOr<SparseTensor> Decoder::DecodeSparseTensor(
    std::string_view message, std::string_view* name) {
  using Proto = onnx::SparseTensorProto;
  std::string_view values_message;
  std::string_view indices_message;
  std::vector<int64_t> dims;
  for (WireReader in = Read(message); in.Next();) {
    if (in.field() == Proto::kValuesFieldNumber) in.Message(values_message);
    if (in.field() == Proto::kIndicesFieldNumber) in.Message(indices_message);
    if (in.field() == Proto::kDimsFieldNumber) {
      in.ForEachInt([&](int64_t size) { dims.push_back(size); });
    }
  }
  GRAPHIR_RETURN_IF_ERROR(CountElements(dims).status());
  GRAPHIR_ASSIGN_OR_RETURN(Tensor values, DecodeTensor(values_message, name));
  // A tensor that is all zeros needs no indices.
  Tensor indices = Tensor::Int64s({});
  if (indices_message.data() || values.num_elements() > 0) {
    GRAPHIR_ASSIGN_OR_RETURN(indices, DecodeTensor(indices_message));
  }
  return SparseTensor{std::move(values), std::move(indices), std::move(dims)};
}

}  // namespace graphir
