// One node on the device. An operator reads its node through cpu::Args, and
// leaves the node to the CPU by calling cpu::Unsupported:
//
//   void Negate(Call& call) {
//     const Tensor& x = call.args[0];
//     const Result y = call.Make(x.dims());
//     Call::Check(Unary({UnaryOp::kNeg}, call.type(), x.num_elements(),
//                       call.Upload(x), y.data, call.stream()));
//     call.args.Return(call.Download(y));
//   }
//
// The CPU kernel has accepted the node by then, so its shapes and attributes
// are valid. No float input is empty, unless the operator takes such.

#ifndef GRAPHIR_KERNELS_CUDA_BACKEND_CALL_H_
#define GRAPHIR_KERNELS_CUDA_BACKEND_CALL_H_

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/cuda/device.h"
#include "lib/eval/cpu/layout.h"

namespace graphir::cuda {

using cpu::Ints;

// Calls Unsupported for what is not a float.
DataType DataTypeOf(ElementType element);

// A tensor on the device.
struct Result {
  void* data;
  ElementType element;
  Ints dims;
};

// It owns the device memory that it hands out.
class Call {
 public:
  Call(const Device& device, KernelContext& context, ElementType element)
      : args(context), device_(device), element_(element) {}

  // The node's type, which is that of its data.
  ElementType element() const { return element_; }
  DataType type() const { return DataTypeOf(element()); }
  Stream stream() const { return device_.stream(); }
  Blas blas() const { return device_.blas(); }

  void* Allocate(size_t bytes);
  void* UploadBytes(std::string_view bytes);
  // The tensor must be of the node's type.
  void* Upload(const Tensor& tensor);
  // Null if it is omitted.
  void* UploadOptional(size_t input);
  // Converted to T first.
  template <typename T>
  const T* UploadAs(ElementType element, const Tensor& tensor) {
    return static_cast<const T*>(
        UploadBytes(cpu::Convert(tensor, element).bytes()));
  }
  Result Make(const Ints& dims, std::optional<ElementType> of = {});
  Tensor Download(const Result& result) const;

  // For attributes that change nothing, or only repeat what the shapes say. One
  // that is neither read nor ignored sends the node to the CPU.
  void Ignore(std::initializer_list<std::string_view> attributes) const;

  // Ends the run, if the device failed.
  static void Check(const Status& status);

  const cpu::Args args;

 private:
  const Device& device_;
  ElementType element_;
  std::vector<Memory> memory_;
};

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_BACKEND_CALL_H_
