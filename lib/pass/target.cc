#include "graphir/pass/target.h"

#include <utility>

#include "graphir/ops/ivit.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/pass/attention_lowering.h"
#include "lib/pass/gru_lowering.h"
#include "lib/pass/missing_kernels.h"
#include "lib/pass/norm_lowering.h"
#include "lib/pass/rotary_lowering.h"
#include "lib/pass/runtime_limits.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using Emitted = absl::StatusOr<std::vector<Value*>>;

int64_t FirstOpset(Op op) {
  return OpRegistry::Builtin().Find(op)->since_version;
}

bool OpsetHas(const Builder& builder, Op op) {
  return builder.graph().opset() >= FirstOpset(op);
}

// Before opset `since`, the inputs after the first were attributes, with these
// names. They were all lists of integers.
Lowering InputsSince(int64_t since, std::vector<std::string_view> names) {
  return [since, names = std::move(names)](const Builder& builder,
                                           NodeSpec spec) -> Emitted {
    for (; builder.graph().opset() < since && spec.inputs.size() > 1;
         spec.inputs.pop_back()) {
      const size_t index = spec.inputs.size() - 2;
      if (!spec.inputs.back()) continue;
      const std::optional<Tensor> list = ViewConstant(*spec.inputs.back());
      if (index >= names.size() || !list ||
          list->element_type() != ElementType::kI64)
        return Invalid("needs opset ", since, ": pass --opset ", since);
      spec.attributes.Set(names[index], list->ToInts());
    }
    return EmitAsIs(builder, std::move(spec));
  };
}

// Before opset 18, equal parts needed no count.
Emitted LowerSplit(const Builder& builder, NodeSpec spec) {
  if (builder.graph().opset() < 18) spec.attributes.Erase("num_outputs");
  return InputsSince(13, {"split"})(builder, std::move(spec));
}

// For an operator that ONNX Runtime has at any opset.
Emitted LowerOrNameRuntime(const Builder& builder, NodeSpec spec) {
  if (OpsetHas(builder, spec.op)) return EmitAsIs(builder, std::move(spec));
  const int64_t opset = FirstOpset(spec.op);
  return Invalid("needs opset ", opset, ": pass --opset ", opset,
                 " or --target onnxruntime");
}

Emitted LowerGeluForRuntime(const Builder& builder, NodeSpec spec) {
  if (OpsetHas(builder, spec.op)) return EmitAsIs(builder, std::move(spec));
  const auto form = spec.attributes.GetOr<std::string>("approximate", "none");
  if (spec.inputs.size() != 1 || (form != "none" && form != "tanh")) {
    return Invalid("cannot be written: its Gelu is malformed");
  }
  return EmitAsIs(builder,
                  {Op(kRuntimeDomain, form == "tanh" ? "FastGelu" : "Gelu"),
                   std::move(spec.inputs)});
}

// Even where the opset has Swish: ONNX Runtime's kernel is for QuickGelu.
Emitted LowerSwishForRuntime(const Builder& builder, NodeSpec spec) {
  // The two operators' defaults differ.
  if (!spec.attributes.Find("alpha")) spec.attributes.Set("alpha", 1.0);
  spec.op = Op(kRuntimeDomain, "QuickGelu");
  return EmitAsIs(builder, std::move(spec));
}

}  // namespace

Emitted EmitAsIs(const Builder& builder, NodeSpec spec) {
  const auto outputs = builder.Create(std::move(spec)).outputs();
  return std::vector<Value*>(outputs.begin(), outputs.end());
}

Target OnnxTarget(const TargetOptions& options) {
  // Export defines these operators by standard ones.
  Opsets domains;
  domains.Set(ops::kGraphirDomain, ops::kGraphirDomainVersion);
  return {
      .name = "onnx",
      .opset = options.opset,
      .domains = std::move(domains),
      .lowerings = {{ops::kAttention, AttentionLowering(OnnxRuntime::kAny)},
                    {ops::kGelu, LowerOrNameRuntime},
                    {Op("GRU"), LowerGruForOnnx},
                    {Op("Pad"), InputsSince(11, {"pads"})},
                    {ops::kRotaryEmbedding, RotaryLowering(OnnxRuntime::kAny)},
                    {ops::kSlice, InputsSince(10, {"starts", "ends", "axes"})},
                    {ops::kSplit, LowerSplit},
                    {ops::kSqueeze, InputsSince(13, {"axes"})},
                    {ops::kUnsqueeze, InputsSince(13, {"axes"})},
                    {ops::kSwish, LowerOrNameRuntime}},
      .accepts = AcceptIfLoadable,
      .default_passes =
          "repeat(fuse-gelu,fuse-gru,simplify,fuse-norm,"
          "fuse-rotary,fuse-attention,dce),fuse-gemm"};
}

Target OnnxRuntimeTarget(const TargetOptions& options) {
  Target target = OnnxTarget(options);
  target.name = "onnxruntime";
  target.domains.Set(kRuntimeDomain, 1);
  target.lowerings[ops::kGelu] = LowerGeluForRuntime;
  target.lowerings[ops::kSwish] = LowerSwishForRuntime;
  target.lowerings[ops::kAttention] = AttentionLowering(OnnxRuntime::kCpu);
  target.lowerings[ops::kRotaryEmbedding] = RotaryLowering(OnnxRuntime::kCpu);
  target.lowerings[ops::kRMSNormalization] = LowerRmsNormForRuntime;
  target.accepts = RuntimeAccepts;
  target.default_passes += ",fuse-silu,fuse-runtime";
  return target;
}

Target WebGpuTarget(const TargetOptions& options) {
  Target target = OnnxRuntimeTarget(options);
  target.name = "webgpu";
  target.lowerings[ops::kAttention] = AttentionLowering(OnnxRuntime::kWebGpu);
  target.lowerings[ops::kRotaryEmbedding] =
      RotaryLowering(OnnxRuntime::kWebGpu);
  target.accepts = WebGpuAccepts;
  // A shader has 8 storage buffers, and the operator's other side takes one.
  target.default_passes += ",split-concat{limit=7}";
  return target;
}

std::vector<Target> BuiltinTargets(const TargetOptions& options) {
  std::vector<Target> targets = {
      OnnxTarget(options), OnnxRuntimeTarget(options), WebGpuTarget(options),
      CircleTarget(), TfliteTarget()};
  // So that an opset for a model that has none is refused, and not ignored.
  for (Target& target : targets) target.opset = options.opset;
  return targets;
}

absl::StatusOr<Target> FindBuiltinTarget(std::string_view name,
                                         const TargetOptions& options) try {
  std::vector<std::string> names;
  for (Target& target : BuiltinTargets(options)) {
    if (target.name == name) return std::move(target);
    names.push_back(target.name);
  }
  return UnknownName("target", name, names);
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
