// to-float16: float32 weights and arithmetic become float16, where that neither
// overflows nor loses much. This changes what the model computes, but not the
// types of its inputs and outputs; see docs/compress.md.
//
//   pipeline.Add(ToFloat16());

#ifndef GRAPHIR_PASSES_TO_FLOAT16_H_
#define GRAPHIR_PASSES_TO_FLOAT16_H_

#include <limits>

#include "absl/status/status.h"
#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

struct ToFloat16Options {
  // As in QuantizeOptions.
  double max_output_error = std::numeric_limits<double>::infinity();

  absl::Status Validate() const;
};

// It finds what would overflow on PipelineOptions::model_inputs. Without any it
// makes them up, and warns that the error is unmeasured. In Circle and TFLite
// only the weights change, as those formats compute in float32.
Pass ToFloat16(const ToFloat16Options& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_TO_FLOAT16_H_
