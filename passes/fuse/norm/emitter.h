// Writes a normalisation as one operator, in the form that every runtime takes:
// over the last axes, with a scale and a bias of exactly their sizes.

#ifndef GRAPHIR_PASSES_FUSE_NORM_EMITTER_H_
#define GRAPHIR_PASSES_FUSE_NORM_EMITTER_H_

#include "graphir/pass/emitter.h"

namespace graphir::norm {

// `x`, standardised over `axes`, times `scale`, plus `bias`.
struct Norm {
  Value* x;
  Ints axes;  // Counted from the end, in ascending order.
  double epsilon;
  Value* scale;  // Either may be null.
  Value* bias;

  bool IsOverLastAxes() const;
  // Over axis 1 alone, of [batch, channel, ...].
  bool IsOverChannels() const;
  // Whether the scale and the bias have the sizes of `x` on `axes`, which
  // cannot be 0, and 1 on any other of its axes.
  bool ParametersFit() const;
  // Whether the number of channels, on axis 1, is known, and the scale and the
  // bias have a number for each, or are absent.
  bool ParametersAreByChannel() const;
  // Over all axes after the channels, with such a scale or bias.
  bool IsOfInstances() const;
};

// `op` is LayerNormalization or RMSNormalization, and `norm` is over the last
// axes or the channels, with parameters that fit. The result is float16 if the
// formula only passed through float32 between two Casts.
Value* Emit(Op op, Norm norm, Emitter& emit);

// The same for InstanceNormalization or GroupNormalization, with parameters by
// channel.
Value* EmitByChannel(Op op, const Norm& norm, Attributes attributes,
                     Emitter& emit);

}  // namespace graphir::norm

#endif  // GRAPHIR_PASSES_FUSE_NORM_EMITTER_H_
