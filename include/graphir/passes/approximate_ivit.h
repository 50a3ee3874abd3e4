// approximate-ivit: Softmax, GELU and LayerNormalization become I-ViT's integer
// operators. This changes what the model computes; see docs/ivit.md.
//
//   GRAPHIR_ASSIGN_OR_RETURN(NamedData inputs, LoadNpz("calibration.npz"));
//   pipeline.Add(ApproximateIvit({.calibration = {inputs}, .max_error = 0.3}));

#ifndef GRAPHIR_PASSES_APPROXIMATE_IVIT_H_
#define GRAPHIR_PASSES_APPROXIMATE_IVIT_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/status.h"
#include "graphir/eval/datum.h"
#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

struct ApproximateIvitOptions {
  // Typical inputs of the model: a set for each run. If there are none, it
  // takes PipelineOptions::model_inputs.
  std::vector<NamedData> calibration = {};
  // A site stays as it is if its Deviation on those inputs passes either bound.
  double max_error = std::numeric_limits<double>::infinity();
  double max_relative_error = 0.1;
  // The widths of signed integers, from 2 to 16: what ShiftMax and ShiftGELU
  // take, what ShiftMax gives, and the gate by which ShiftGELU multiplies its
  // input. ILayerNorm takes 16 bits.
  int64_t input_bits = 8;
  int64_t softmax_bits = 16;
  int64_t gelu_bits = 8;

  absl::Status Validate() const;
};

// Runs the model three times on each set of inputs. The pass fails if the
// options are invalid or the model cannot be run.
Pass ApproximateIvit(ApproximateIvitOptions options);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_APPROXIMATE_IVIT_H_
