// quantize: layers get integer weights, and integer products. This changes what
// the model computes; see docs/compress.md.
//
//   Pipeline pipeline({.target = OnnxRuntimeTarget(), .model_inputs =
//   {typical}}); pipeline.Add(Quantize({.max_output_error = 0.02}));

#ifndef GRAPHIR_PASSES_QUANTIZE_H_
#define GRAPHIR_PASSES_QUANTIZE_H_

#include <cstdint>
#include <limits>

#include "absl/status/status.h"
#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

struct QuantizeOptions {
  enum class Mode : uint8_t {
    // Dense layers multiply in int8, at the scale that fits each run's input.
    kDynamic,
    // Only weights are stored as integers.
    kWeights,
    // Layers, and what lies between them, compute in int8 at calibrated scales.
    // The only mode for Circle and TFLite.
    kStatic,
  };
  Mode mode = Mode::kDynamic;
  // Of dense layers' weights: 8, or 4 with Mode::kWeights.
  int64_t bits = 8;
  // How many of those weights share a scale: a power of two from 16 to 256.
  int64_t block_size = 32;
  // The most relative L2 error of any output on the calibration inputs. The
  // layers that cost most stay wider until it is met.
  double max_output_error = std::numeric_limits<double>::infinity();

  absl::Status Validate() const;
};

// It calibrates on PipelineOptions::model_inputs. Without any it warns that the
// error is unmeasured, or fails if it has a budget or is static. It runs the
// model three times on each set of inputs, and about 80 times more to fit a
// budget. New weights lie in temporary files; see Buffer::Spill.
//
// An embedding table gets a scale for each row and each column. Static steps
// span the least and the greatest number that calibration saw, and half as much
// again after smoothing. A value that fell below -1000, or was 0 throughout,
// may hold an attention mask, and stays in floats. onert quantises by way of
// uint8.
//
// ONNX Runtime turns DequantizeLinear and MatMul into MatMulNBits by itself,
// which rounds the input to 8 bits too. The reported error counts that only for
// its own targets.
Pass Quantize(const QuantizeOptions& options = {});

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_QUANTIZE_H_
