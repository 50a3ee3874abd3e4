// The targets onnxruntime and webgpu.

#include <utility>

#include "graphir/ops/ivit.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "graphir/support/advice.h"
#include "lib/targets/onnx/onnx.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir {
namespace {

Values LowerGelu(Emitter& emit, NodeSpec spec) {
  constexpr int64_t kGeluOpset = 20;
  if (emit.opset() >= kGeluOpset) return emit.Emit(std::move(spec));
  const auto form = spec.attributes.GetOr<std::string>("approximate", "none");
  RequireWellFormed(spec.inputs.size() == 1 &&
                    (form == "none" || form == "tanh"));
  return {emit.Call(form == "tanh" ? ort::kFastGelu : ort::kGelu, spec.inputs)};
}

// Even where the opset has Swish: the runtime's kernel is for QuickGelu.
Values LowerSwish(Emitter& emit, NodeSpec spec) {
  // The two operators' defaults differ.
  if (!spec.attributes.Find("alpha")) spec.attributes.Set("alpha", 1.0);
  spec.op = ort::kQuickGelu;
  return emit.Emit(std::move(spec));
}

// The runtime's SimplifiedLayerNormalization squats in the standard domain,
// where it makes a model invalid. Its Skip form does not, and doubling the
// input, with four times the epsilon, leaves the result as it is.
Values LowerRmsNorm(Emitter& emit, NodeSpec spec) {
  constexpr int64_t kRmsNormOpset = 23;
  if (emit.opset() >= kRmsNormOpset) return emit.Emit(std::move(spec));
  Value* x = At(spec.inputs, 0);
  Value* scale = At(spec.inputs, 1);
  const auto epsilon = spec.attributes.GetOr<float>("epsilon", 1e-5F);
  // The GPU providers add float16 in float16, where the doubling can overflow.
  if (!x || !scale || !epsilon || ElementOf(x) != ElementType::kF32 ||
      ElementOf(scale) != ElementType::kF32 ||
      (x->type().rank() != 2 && x->type().rank() != 3) ||
      spec.attributes.GetOr<int64_t>("axis", -1) != -1)
    Refuse(advice::NeedsOpset(kRmsNormOpset));
  return {
      emit.Call(ort::kSkipRmsNorm, {x, x, scale}, {{"epsilon", 4 * *epsilon}})};
}

Target RuntimeTarget(ort::Provider provider, const TargetOptions& options) {
  Target target = OnnxTarget(options);
  target.domains.Set(ort::kDomain, 1);
  target.lowerings[ops::kGelu] = EmitWith(LowerGelu);
  target.lowerings[ops::kSwish] = EmitWith(LowerSwish);
  target.lowerings[ops::kAttention] = ort::AttentionLowering(provider);
  target.lowerings[ops::kRotaryEmbedding] = ort::RotaryLowering(provider);
  target.lowerings[ops::kRMSNormalization] = EmitWith(LowerRmsNorm);
  // The runtime's PRelu and GroupNormalization are slower than their formulas.
  target.default_passes =
      DefaultOnnxPasses(provider == ort::Provider::kCpu ? ",lift-convs" : "");
  AddDefaultPasses(target, ",fuse-silu,fuse-runtime");
  // Other providers, and the operators that a user registers, run the rest.
  target.has_fallback = true;
  return target;
}

}  // namespace

std::string ort::NeedsOpsetOrRuntime(int64_t opset) {
  return advice::NeedsOpset(opset) + " or --target onnxruntime";
}

Target OnnxRuntimeTarget(const TargetOptions& options) {
  Target target = RuntimeTarget(ort::Provider::kCpu, options);
  target.name = "onnxruntime";
  target.legal = ort::CpuTable();
  // Export defines these by standard operators.
  for (const Op op :
       {ops::kShiftMax, ops::kShiftGelu, ops::kILayerNorm, ops::kShiftMaxGrad,
        ops::kShiftGeluGrad, ops::kILayerNormGrad})
    target.legal.Allow(op);
  target.accepts = ort::CpuAccepts;
  AddDefaultPasses(target, ",tie-weights,legalize");
  return target;
}

Target WebGpuTarget(const TargetOptions& options) {
  Target target = RuntimeTarget(ort::Provider::kWebGpu, options);
  target.name = "webgpu";
  ort::AdaptToWebGpu(target);
  return target;
}

}  // namespace graphir
