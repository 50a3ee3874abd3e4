#include "kernels/cuda/backend/call.h"

namespace graphir::cuda {

DataType DataTypeOf(ElementType element) {
  if (element == ElementType::kF32) return DataType::kF32;
  if (element == ElementType::kF16) return DataType::kF16;
  if (element == ElementType::kBF16) return DataType::kBF16;
  if (element == ElementType::kF64) return DataType::kF64;
  cpu::Unsupported("type ", ToString(element));
}

void Call::Check(const Status& status) {
  if (!status.ok())
    throw cpu::Failure{absl::UnavailableError("CUDA: " + status.message())};
}

void* Call::Allocate(size_t bytes) {
  Check(device_.Allocate(bytes, memory_.emplace_back()));
  return memory_.back().get();
}

void* Call::UploadBytes(std::string_view bytes) {
  void* data = Allocate(bytes.size());
  Check(device_.Upload(data, bytes.data(), bytes.size()));
  return data;
}

void* Call::Upload(const Tensor& tensor) {
  if (tensor.element_type() != element()) cpu::Unsupported("a mix of types");
  return UploadBytes(tensor.bytes());
}

void* Call::UploadOptional(size_t input) {
  const Tensor* tensor = args.Optional(input);
  return tensor ? Upload(*tensor) : nullptr;
}

Result Call::Make(const Ints& dims, std::optional<ElementType> of) {
  const ElementType result = of.value_or(element());
  return {Allocate(cpu::OrThrow(CountBytes(result, dims))), result, dims};
}

Tensor Call::Download(const Result& result) const {
  const cpu::Block block(result.element, result.dims);
  Check(device_.Download(block.bytes(), result.data,
                         block.size() * SizeOf(DataTypeOf(result.element))));
  return block.Finish();
}

void Call::Ignore(std::initializer_list<std::string_view> attributes) const {
  for (const std::string_view name : attributes) args.context().attribute(name);
}

}  // namespace graphir::cuda
