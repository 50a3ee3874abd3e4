// The terms that the formulas of normalisation are written in, and what a match
// of them must meet. They bind "x", "axes", "epsilon", "scale" and "bias".

#ifndef GRAPHIR_PASSES_FUSE_NORM_FORMULA_H_
#define GRAPHIR_PASSES_FUSE_NORM_FORMULA_H_

#include <string>

#include "graphir/pattern/rule.h"
#include "passes/fuse/norm/emitter.h"

namespace graphir::norm {

// An input of f32, f16 or bf16.
pattern::Pattern Operand(std::string name);
// Both reduce over "axes".
pattern::Pattern Mean(const pattern::Pattern& x, bool keeps_axes = true);
pattern::Pattern MeanSquare(const pattern::Pattern& x);
// MeanSquare(x - mean), or the one-pass form Mean(x * x) - Mean(x)^2.
pattern::Pattern Variance(const pattern::Pattern& x,
                          const pattern::Pattern& mean);
// Sqrt(square + epsilon).
pattern::Pattern GuardedRoot(const pattern::Pattern& square);
pattern::Pattern Scaled(const pattern::Pattern& y);
pattern::Pattern Shifted(const pattern::Pattern& y);

// A rule for `formula`, with the condition that MeanSquare relies on.
Rule RuleFor(std::string name, const pattern::Pattern& formula);
// What such a rule has found, but for the bias.
Norm NormOf(const MatchResult& match);
// The condition that Variance relies on.
bool RestoresAxes(const MatchResult& match);

// Whether `share` is 1 / `count`, as nearly as `element` holds that.
bool IsShareOf(double share, double count, ElementType element);

// The rule for a layer normalisation that Keras and tf2onnx write as a
// BatchNormalization.
Rule BatchForm();

}  // namespace graphir::norm

#endif  // GRAPHIR_PASSES_FUSE_NORM_FORMULA_H_
