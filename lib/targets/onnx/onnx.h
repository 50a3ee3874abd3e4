// What ONNX asks of a pipeline.

#ifndef GRAPHIR_LIB_TARGETS_ONNX_ONNX_H_
#define GRAPHIR_LIB_TARGETS_ONNX_ONNX_H_

#include <optional>
#include <string>

#include "lib/pass/format.h"

namespace graphir {

const Format& OnnxFormat();

// The pass list that the targets for ONNX share. `more` may add to the passes
// that wait until the main fusions are done, as in ",fuse-prelu".
std::string DefaultOnnxPasses(std::string_view more);
// Appends `more`, which starts with a comma, but keeps record-types last.
void AddDefaultPasses(Target& target, std::string_view more);

// raise-opset: takes a model to its target's opset, or fails where ONNX Runtime
// could then no longer load it.
Pass RaiseToTarget();

// Why a rewrite would break a Q/DQ group, if it would. The numeric check cannot
// tell: a broken group computes the same numbers, only in floats. A rewrite
// that covers a QuantizeLinear or a DequantizeLinear is about quantisation, so
// it may change the groups that it touches.
std::optional<std::string> HarmToQdqGroups(
    const check::PendingRewrite& rewrite);

// How Resize rounds at opset 10 depends on its scales, so it can be raised only
// if they are constant. This computes those that depend on static shapes alone,
// and returns their number.
int64_t FoldResizeScales(Module& module,
                         const std::shared_ptr<const Backend>& backend);

}  // namespace graphir

#endif  // GRAPHIR_LIB_TARGETS_ONNX_ONNX_H_
