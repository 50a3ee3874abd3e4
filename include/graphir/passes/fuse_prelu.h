// fuse-prelu: the formulas of a ReLU with a learnt slope become PRelu.

#ifndef GRAPHIR_PASSES_FUSE_PRELU_H_
#define GRAPHIR_PASSES_FUSE_PRELU_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

Pass FusePRelu();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_FUSE_PRELU_H_
