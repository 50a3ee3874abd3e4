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
//
// It replaces Softmax along any axis; the GELU operators that add no bias,
// including Swish and QuickGelu with alpha = 1.702; and LayerNormalization over
// the last axis, if its mean and deviation are unused and gamma is a constant
// with no zero. A 16-bit site is computed in float32, between Casts. A site
// stays if the calibration inputs never reach it, or give it only zeros and
// NaN.
//
// It starts from the finest scale at which a site's largest input fits. For
// ShiftMax and ShiftGELU it also tries up to 14 coarser ones, and takes the
// least RMS error within the bounds. It ignores masked scores: those 20 or more
// below their row's maximum, and rows wholly below -1000. A site's error is
// measured on the inputs that it has in the exact model, and hardware that
// clips to `input_bits` adds its own.
Pass ApproximateIvit(ApproximateIvitOptions options);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_APPROXIMATE_IVIT_H_
