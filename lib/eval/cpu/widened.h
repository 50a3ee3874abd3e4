// The float64 form of what a value holds.

#ifndef GRAPHIR_LIB_EVAL_CPU_WIDENED_H_
#define GRAPHIR_LIB_EVAL_CPU_WIDENED_H_

#include "lib/eval/cpu/array.h"

namespace graphir::cpu {

// What is not a float stays as it is.
inline Datum Widened(const Datum& datum) {
  const auto widen = [](const Tensor& tensor) {
    return IsFloat(tensor.element_type()) ? Convert(tensor, ElementType::kF64)
                                          : tensor;
  };
  if (datum.tensor()) return widen(*datum.tensor());
  if (!datum.sequence()) return datum;
  Datum::Sequence items;
  for (const Tensor& item : *datum.sequence()) items.push_back(widen(item));
  return items;
}

}  // namespace graphir::cpu

#endif  // GRAPHIR_LIB_EVAL_CPU_WIDENED_H_
