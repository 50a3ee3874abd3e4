// The CPU kernels of Circle's operators. Most rearrange their operands and run
// the kernel of a standard operator:
//
//   Define(table, "RSQRT", [](Args& args) {
//     args.Return(Standard("Reciprocal", {Standard("Sqrt", {args[0]})}));
//   });
//
// Besides the plain builtins, they run WHILE, IF, STABLEHLO_COMPOSITE, DENSIFY,
// SVDF, UNIDIRECTIONAL_SEQUENCE_LSTM, variables with CALL_ONCE, custom Erf,
// MediaPipe's Convolution2DTransposeBias, and Circle's GRU, INSTANCE_NORM and
// RMS_NORM. Tests compare them with LiteRT, and Circle's own with their
// formulas. They refuse:
// - string and complex data, random operators, hash tables and the other
//   recurrent builtins;
// - a variable tensor that is read again after an operator has changed it;
// - ATTENTION, ROPE, NON_MAX_SUPPRESSION_*, BITCAST, DILATE, REDUCE_WINDOW and
//   the other STABLEHLO_*;
// - a quantised operator for which LiteRT has no such kernel, such as SIN;
// - a pool, a resize or a move whose result has another scale than its input,
//   as runtimes differ there;
// - 4-bit and block-wise weights, and an integer LSTM with a projection or
//   normalisation.
//
// The check draws a quantised input from its whole range. Two sides agree if
// they give the same integers in float64, so a result next to a tie may take
// either step.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_KERNELS_KERNELS_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_KERNELS_KERNELS_H_

#include <cstddef>
#include <functional>
#include <string_view>

#include "lib/eval/cpu/layout.h"
#include "lib/eval/cpu/standard.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir::cpu::circle {

void AddKernels(KernelTable& table);

// Each is defined in the file of its name.
void AddControlFlowKernels(KernelTable& table);
void AddElementwiseKernels(KernelTable& table);
void AddIndexingKernels(KernelTable& table);
void AddLayerKernels(KernelTable& table);
void AddRecurrentKernels(KernelTable& table);
void AddReductionKernels(KernelTable& table);
void AddShapeKernels(KernelTable& table);
void AddStorageKernels(KernelTable& table);
void AddWindowKernels(KernelTable& table);

// The kernel sees quantised operands as floats, unless it only moves them.
void Define(KernelTable& table, std::string_view names,
            const std::function<void(Args&)>& kernel);

Tensor Clipped(const Tensor& x, double low, double high);
// `x` after the node's fused activation.
Tensor Activated(const Args& args, const Tensor& x);
// For an operator whose runtimes apply none.
void RequireNoActivation(const Args& args);
// `x` plus input `index`, a bias along the last axis, if the node has that.
Tensor Biased(const Args& args, size_t index, const Tensor& x);

// From Circle's order of axes to ONNX's, and back. The rank is 4 or 5.
Tensor ChannelsFirst(const Tensor& x, size_t rank = 4);
Tensor ChannelsLast(const Tensor& x);

Tensor ScalarLike(const Tensor& like, double number);
// The integers as the option `name` asks: INT32 or INT64.
Tensor AsIndexType(const Args& args, std::string_view name,
                   const Tensor& integers, const char* absent = "FLOAT32");
void RequireRank(const Tensor& tensor, size_t rank);

}  // namespace graphir::cpu::circle
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_KERNELS_KERNELS_H_
