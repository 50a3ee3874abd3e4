#include "bindings/c/arguments.h"

namespace graphir::c {
namespace {

// No struct will grow to this, so a larger size was never set.
constexpr size_t kMostStructBytes = 4096;

std::vector<int64_t> ReadDims(const int64_t* dims, size_t rank) {
  const std::span<const int64_t> sizes = Items(dims, rank, "dims");
  return {sizes.begin(), sizes.end()};
}

}  // namespace

void CheckIndex(size_t index, size_t count, std::string_view what) {
  if (index >= count)
    FailInvalid("there is no ", what, " ", index, " among ", count);
}

std::string ReadText(const char* text, std::string_view name) {
  return &NotNull(text, name);
}

std::vector<std::string> ReadTexts(const char* const* texts, size_t count,
                                   std::string_view name) {
  std::vector<std::string> copies;
  for (const char* text : Items(texts, count, name))
    copies.push_back(ReadText(text, absl::StrCat(name, "[i]")));
  return copies;
}

size_t CheckedSize(size_t struct_size, std::string_view name) {
  // Any other size would cut a member in two.
  if (struct_size == 0 || struct_size % sizeof(size_t) != 0 ||
      struct_size > kMostStructBytes) {
    FailInvalid("`", name, "` has the struct_size ", struct_size,
                ": set that to the size of the struct");
  }
  return struct_size;
}

Tensor ReadTensor(const graphir_tensor& tensor) {
  const std::optional<ElementType> element =
      ElementTypeFromNumber(tensor.element_type);
  if (!element) FailInvalid("there is no element type ", tensor.element_type);
  const std::span<const char> bytes =
      Items(static_cast<const char*>(tensor.data), tensor.num_bytes, "data");
  return Unwrap(
      Tensor::FromBytes(*element, ReadDims(tensor.dims, tensor.rank),
                        Buffer(std::string(bytes.begin(), bytes.end()))));
}

graphir_tensor ViewOf(const Tensor& tensor) {
  return {.element_type = static_cast<int32_t>(tensor.element_type()),
          .rank = tensor.rank(),
          .dims = tensor.dims().data(),
          .data = tensor.buffer().bytes().data(),
          .num_bytes = tensor.buffer().size()};
}

std::vector<NamedData> ReadTrials(const graphir_named_tensor* inputs,
                                  size_t count) {
  if (count == 0) return {};
  NamedData trial;
  for (const auto& [name, tensor] : Items(inputs, count, "inputs"))
    trial[ReadText(name, "inputs[i].name")] = ReadTensor(tensor);
  return {trial};
}

InputShapes ReadShapes(const graphir_input_shape* shapes, size_t count) {
  InputShapes copies;
  for (const auto& [name, rank, dims] : Items(shapes, count, "input_shapes"))
    copies[ReadText(name, "input_shapes[i].name")] = ReadDims(dims, rank);
  return copies;
}

}  // namespace graphir::c
