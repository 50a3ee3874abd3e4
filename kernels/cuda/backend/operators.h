// From nodes to kernels. Tensors are on the host between nodes, so the host
// also moves axes and repeats operands where a kernel wants another layout.

#ifndef GRAPHIR_KERNELS_CUDA_BACKEND_OPERATORS_H_
#define GRAPHIR_KERNELS_CUDA_BACKEND_OPERATORS_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <unordered_map>

#include "graphir/targets/onnxruntime.h"
#include "kernels/cuda/backend/call.h"

namespace graphir::cuda {

// What an operator computes in, and so how near the reference it must come.
enum class Arithmetic : uint8_t { kFloat32, kFloat64, kExact };

struct Operator {
  std::function<void(Call&)> run;
  // Only the last two take float64 tensors.
  Arithmetic arithmetic = Arithmetic::kFloat32;
  // The input that has the node's type.
  size_t data_operand = 0;
  // Whether `run` is given empty tensors, rather than the CPU.
  bool takes_empty = false;
};

using OperatorTable = std::unordered_map<Op, Operator>;

// Each is defined in the file of its name.
OperatorTable AttentionOperators();
OperatorTable ElementwiseOperators();
OperatorTable IvitOperators();
OperatorTable LayoutOperators();
OperatorTable ProductOperators();
OperatorTable RecurrentOperators();
OperatorTable RowOperators();

OperatorTable AllOperators();

// `run`, with `choice` for its second argument.
template <typename Choice>
std::function<void(Call&)> With(void (*run)(Call&, Choice), Choice choice) {
  return [=](Call& call) { run(call, choice); };
}

inline Rows RowsFrom(const Ints& dims, size_t axis) {
  return {cpu::Product(dims, 0, axis), cpu::Product(dims, axis)};
}

inline Rows LastAxisOf(const Tensor& x) {
  return RowsFrom(x.dims(), std::max<size_t>(x.rank(), 1) - 1);
}

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_BACKEND_OPERATORS_H_
