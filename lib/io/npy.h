// NumPy's format for one array.

#ifndef GRAPHIR_LIB_IO_NPY_H_
#define GRAPHIR_LIB_IO_NPY_H_

#include <string>

#include "absl/status/statusor.h"
#include "graphir/ir/tensor.h"

namespace graphir {

absl::StatusOr<Tensor> DecodeNpy(std::string bytes);
absl::StatusOr<std::string> EncodeNpy(const Tensor& tensor);

}  // namespace graphir

#endif  // GRAPHIR_LIB_IO_NPY_H_
