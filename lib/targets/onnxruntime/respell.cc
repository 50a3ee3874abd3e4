// Other spellings for the nodes whose kernels a later opset loses.
//
// ONNX Runtime 1.32 does not load:
// - GlobalLpPool from opset 22. It gets its formula, which needs a known rank.
// - From opset 19: int64 Relu; integer PRelu; ReduceLogSumExp of unsigned
//   integers or bfloat16; and float64 Elu, HardSigmoid, HardSwish, LeakyRelu,
//   Mish, PRelu, Selu, Softplus, Softsign and ThresholdedRelu. These get ONNX's
//   definition of the operator, and so does Swish from opset 25.
// - Float16 MeanVarianceNormalization at opsets 13 and 18. It is computed in
//   float32.
// - RoiAlign, MaxRoiPool and the random operators from opset 22. They have no
//   other spelling.
//
// int8_moves.h has one more case. A test probes the installed runtime again.

#include <string>

#include "graphir/ir/inlining.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

// The runtime has no float16 kernel for it either, and does the same.
Value* InFloat32(Node& node) {
  Emitter emit{Builder(node)};
  Value* wide = emit.Cast(node.input(0), ElementType::kF32);
  return emit.Cast(emit.Call(node.op(), {wide}, node.attributes()),
                   ElementType::kF16);
}

// sum(|x| ^ p) ^ (1 / p), over the axes after the channels.
Value* ByNorm(Node& pool) {
  Value* x = pool.input(0);
  const ElementType element = ElementOf(x);
  const auto p =
      static_cast<double>(pool.attributes().GetOr<int64_t>("p", 2).value_or(0));
  if (p < 1 || x->type().dims().size() < 3 || !IsFloat(element)) return nullptr;
  Emitter emit{Builder(pool)};
  // The powers of float16 would overflow.
  if (element == ElementType::kF16) x = emit.Cast(x, ElementType::kF32);
  Value* powers = emit.Call(ops::kPow, {emit.Call("Abs", {x}), p});
  Value* sum = emit.Reduce("ReduceSum", powers, Iota(2, RankOf(x)));
  return emit.Cast(emit.Call(ops::kPow, {sum, 1 / p}), element);
}

}  // namespace

bool Respell(Node& node) {
  Value* old = node.output(0);
  if (!node.input(0) || !old || old->is_pinned() || node.outputs().size() > 1)
    return false;
  const std::string& name = node.op().name();
  // The definition is what the runtime ran, so the numbers stay the same.
  if (name != "GlobalLpPool" && name != "MeanVarianceNormalization")
    return InlineDefinition(node);
  const auto write = name == "GlobalLpPool" ? ByNorm : InFloat32;
  Value* result = nullptr;
  if (!Attempt([&] { result = write(node); }).ok() || !result) return false;
  result->set_notes(old->notes());
  result->set_declared_type(old->declared_type());
  ReplaceNode(node, {&result, 1});
  return true;
}

}  // namespace graphir::ort
