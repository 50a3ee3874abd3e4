#include "lib/circle/model_reader.h"

#include <bit>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"

namespace graphir::circle {
namespace {

using flatbuffers::uoffset_t;
using Role = FieldInfo::Role;

// A vector is aligned only for its 32-bit length, so an element may be
// unaligned.
int64_t IntegerAt(const uint8_t* data, const FieldInfo& field) {
  alignas(int64_t) uint8_t aligned[sizeof(int64_t)];
  std::memcpy(aligned, data, field.width());
  return flatbuffers::GetAnyValueI(field.type, aligned);
}

const uint8_t* Follow(const uint8_t* from) {
  return from + flatbuffers::ReadScalar<uoffset_t>(from);
}

}  // namespace

absl::Status CheckIndex(std::string_view what, int64_t index, size_t count) {
  if (index >= 0 && std::cmp_less(index, count)) return absl::OkStatus();
  return Invalid(what, " index ", index, " is out of range, as there are ",
                 count);
}

Member MemberOf(const void* table, const FieldInfo& field) {
  const auto& fields = *static_cast<const flatbuffers::Table*>(table);
  const Choice* member =
      field.choices->Find(fields.GetField<uint8_t>(field.tag_offset(), 0));
  if (!member || !fields.CheckField(field.offset)) return {};
  return {member->table, fields.GetPointer<const void*>(field.offset)};
}

ModelReader::ModelReader(Buffer file, const Schema& schema)
    : file_(std::move(file)),
      schema_(schema),
      model_(*fb::GetModel(file_.bytes().data())),
      referred_to_(SizeOf(model_.subgraphs())) {}

absl::StatusOr<Buffer> ModelReader::BufferAt(int64_t index) {
  // Buffer 0 is empty, so a model without data need not list it.
  if (index == 0 && SizeOf(model_.buffers()) == 0) return Buffer();
  GRAPHIR_RETURN_IF_ERROR(
      CheckIndex("buffer", index, SizeOf(model_.buffers())));
  const fb::Buffer& buffer = *model_.buffers()->Get(index);
  trail_.MoveTo(&buffer);
  if (buffer.data()) trail_.MoveTo(buffer.data());
  return Within(Data(buffer.data(), buffer.offset(), buffer.size()), "buffer ",
                index);
}

absl::StatusOr<Buffer> ModelReader::Data(
    const flatbuffers::Vector<uint8_t>* inside, uint64_t offset,
    uint64_t size) {
  if (offset < kLeastOutsideOffset) {
    if (!inside) return Buffer();
    return file_.Slice(
        {reinterpret_cast<const char*>(inside->data()), inside->size()});
  }
  if (SizeOf(inside) > 0)
    return Invalid("it has data both in and after the FlatBuffer");
  if (offset > file_.size() || size > file_.size() - offset) {
    return Invalid("its ", size, " bytes at offset ", offset,
                   " are not within the file's ", file_.size(),
                   "; the file is cut short or damaged");
  }
  has_outside_data_ = true;
  return file_.Slice(file_.bytes().substr(offset, size));
}

absl::StatusOr<FunctionRef> ModelReader::ReferTo(int64_t subgraph) {
  GRAPHIR_RETURN_IF_ERROR(
      CheckIndex("subgraph", subgraph, referred_to_.size()));
  referred_to_[subgraph] = true;
  return FunctionRef{SubgraphOp(subgraph)};
}

absl::Status ModelReader::Read(const TableInfo& info, const void* table,
                               const std::string& prefix, Record& record) {
  for (const FieldInfo& field : info.fields) {
    const uint8_t* data =
        static_cast<const flatbuffers::Table*>(table)->GetAddressOf(
            field.offset);
    // An absent tensor or subgraph index means index 0, so it is not skipped.
    if (field.role == Role::kStructural ||
        (!data && (field.role == Role::kData || field.is_vector)))
      continue;
    const std::string name = absl::StrCat(prefix, field.name);
    const auto add = [&](Attribute value) {
      record.fields.push_back({name, std::move(value)});
    };
    if (field.role != Role::kData && !field.is_vector) {
      const int64_t index = data ? IntegerAt(data, field) : 0;
      if (field.role == Role::kTensor) {
        if (index != -1) record.tensors.push_back(index);
        add(index);
        continue;
      }
      GRAPHIR_ASSIGN_OR_RETURN(const FunctionRef callee, ReferTo(index));
      add(callee);
    } else if (field.is_vector) {
      GRAPHIR_RETURN_IF_ERROR(ReadVector(field, Follow(data), name, record));
    } else if (field.table) {
      GRAPHIR_RETURN_IF_ERROR(
          Read(*field.table, Follow(data), name + ".", record));
    } else if (field.type == reflection::Union) {
      const Member member = MemberOf(table, field);
      if (!member.info) continue;
      add(std::string(member.info->name));
      GRAPHIR_RETURN_IF_ERROR(
          Read(*member.info, member.table, name + ".", record));
    } else if (field.type == reflection::String) {
      add(reinterpret_cast<const flatbuffers::String*>(Follow(data))->str());
    } else if (field.type == reflection::Float) {
      const auto number = flatbuffers::ReadScalar<float>(data);
      if (std::bit_cast<uint32_t>(number) != 0) add(number);
    } else if (const int64_t number = IntegerAt(data, field);
               number != field.default_integer) {
      const Choice* choice =
          field.choices ? field.choices->Find(number) : nullptr;
      if (field.choices && !choice)
        return schema_.Undefined(name + " is", number);
      add(choice ? Attribute(std::string(choice->name)) : Attribute(number));
    }
  }
  return absl::OkStatus();
}

absl::Status ModelReader::ReadVector(const FieldInfo& field,
                                     const uint8_t* vector,
                                     const std::string& name, Record& record) {
  const size_t count = flatbuffers::ReadScalar<uoffset_t>(vector);
  const auto item = [&](size_t i) {
    return vector + sizeof(uoffset_t) + i * field.width();
  };
  const auto add = [&](Attribute value) {
    record.fields.push_back({name, std::move(value)});
  };
  if (field.table) {
    if (count > 0) add(count);
    for (size_t i = 0; i < count; ++i) {
      GRAPHIR_RETURN_IF_ERROR(Read(*field.table, Follow(item(i)),
                                   absl::StrCat(name, ".", i, "."), record));
    }
  } else if (field.type == reflection::UByte) {
    add(BytesTensor(
        file_.Slice({reinterpret_cast<const char*>(item(0)), count})));
  } else if (field.type == reflection::Float) {
    const auto* first = reinterpret_cast<const float*>(item(0));
    add(std::vector<float>(first, first + count));
  } else if (field.role == Role::kSubgraph) {
    std::vector<FunctionRef> callees;
    for (size_t i = 0; i < count; ++i) {
      GRAPHIR_ASSIGN_OR_RETURN(const FunctionRef callee,
                               ReferTo(IntegerAt(item(i), field)));
      callees.push_back(callee);
    }
    add(std::move(callees));
  } else {
    std::vector<int64_t> numbers(count);
    for (size_t i = 0; i < count; ++i) numbers[i] = IntegerAt(item(i), field);
    add(std::move(numbers));
  }
  return absl::OkStatus();
}

}  // namespace graphir::circle
