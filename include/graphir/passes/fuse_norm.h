// fuse-norm: the formulas of layer and RMS normalisation become
// LayerNormalization and RMSNormalization. docs/norms.md lists the spellings.

#ifndef GRAPHIR_PASSES_FUSE_NORM_H_
#define GRAPHIR_PASSES_FUSE_NORM_H_

#include <vector>

#include "graphir/pass/pass.h"
#include "graphir/pattern/rule.h"

#pragma GCC visibility push(default)
namespace graphir {

// norm.layer, norm.layer-expanded, norm.layer-as-batch and norm.rms, for f32,
// f16 and bf16.
std::vector<Rule> NormRules();

Pass FuseNorm();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_NORM_H_
