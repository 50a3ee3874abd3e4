// fuse-gelu: GELU's erf, tanh and sigmoid formulas become one operator each.

#ifndef GRAPHIR_PASSES_FUSE_GELU_H_
#define GRAPHIR_PASSES_FUSE_GELU_H_

#include <vector>

#include "graphir/pass/pass.h"
#include "graphir/pattern/rule.h"

#pragma GCC visibility push(default)
namespace graphir {

// gelu.erf, gelu.tanh and gelu.sigmoid, for f32, f16 and bf16.
std::vector<Rule> GeluRules();

Pass FuseGelu();

// fuse-silu: x * Sigmoid(x), the sigmoid form with a slope of 1, becomes Swish.
std::vector<Rule> SiluRules();

Pass FuseSilu();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_GELU_H_
