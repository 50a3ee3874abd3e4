// The target onnx, and what every ONNX model needs of a pipeline.

#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/ivit.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "lib/support/hash_tables.h"
#include "lib/targets/onnx/onnx.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir {
namespace {

constexpr std::string_view kLastPass = ",record-types";

// For an operator that ONNX Runtime has at any opset.
Values LowerOrNameRuntime(Emitter& emit, NodeSpec spec) {
  const int64_t since = OpRegistry::Builtin().Find(spec.op)->since_version;
  if (emit.opset() < since) Refuse(ort::NeedsOpsetOrRuntime(since));
  return emit.Emit(std::move(spec));
}

void DeclareWidth(auto& holder, const Type& inferred) {
  holder.set_declared_type(
      RefineType(holder.declared_type(),
                 Type::Tensor(inferred.element_type(),
                              {Dim(), Dim(), inferred.dims()[2]})));
}

// Where ONNX's inference lacks the width of an Attention's values at rank 3, it
// gives the result a width of 0, which runtimes then refuse or fold into the
// model. So the widths that graphir has inferred are declared.
void DeclareAttentionWidths(Module& module) {
  if (module.num_nodes(ops::kAttention) == 0) return;
  HashSet<const Value*> declared;
  ForEachNode(module, [&](const Node& node) {
    Value* values = node.op() == ops::kAttention ? node.input(2) : nullptr;
    if (!values || values->type().rank() != 3 ||
        !values->type().dims()[2].is_static() || node.graph().function())
      return;
    DeclareWidth(*values, values->type());
    declared.insert(values);
  });
  if (declared.empty()) return;
  ForEachGraph(module, [&](Graph& graph) {
    for (GraphOutput& output : graph.outputs()) {
      if (declared.contains(&output.value()))
        DeclareWidth(output, output.value().type());
    }
  });
}

class Onnx final : public Format {
  std::optional<Pass> FirstPass(const Target& target) const override {
    return target.opset > 0 ? std::optional(RaiseToTarget()) : std::nullopt;
  }
  std::optional<Pass> Conclude(Module& module) const override {
    DeclareAttentionWidths(module);
    return std::nullopt;
  }
  std::optional<std::string> HarmOf(
      const check::PendingRewrite& rewrite) const override {
    return HarmToQdqGroups(rewrite);
  }
};

}  // namespace

const Format& OnnxFormat() {
  static const absl::NoDestructor<Onnx> kFormat;
  return *kFormat;
}

std::string DefaultOnnxPasses(std::string_view more) {
  return absl::StrCat(
      "repeat(repeat(fuse-gelu,fuse-gru,fuse-lstm,simplify,fuse-norm,"
      "fuse-rotary,fuse-attention,dce),fuse-gemm",
      more, ")", kLastPass);
}

void AddDefaultPasses(Target& target, std::string_view more) {
  std::string& passes = target.default_passes;
  passes.insert(absl::StripSuffix(passes, kLastPass).size(), more);
}

Target OnnxTarget(const TargetOptions& options) {
  Target target{
      .name = "onnx",
      .opset = options.opset,
      .lowerings = OpsetSpellings(),
      .accepts = ort::AcceptIfLoadable,
      .default_passes = DefaultOnnxPasses(",fuse-prelu,fuse-group-norm")};
  target.max_opset = options.max_opset;
  // Export defines these operators by standard ones.
  target.domains.Set(ops::kGraphirDomain, ops::kGraphirDomainVersion);
  target.lowerings.insert(
      {{ops::kAttention, ort::AttentionLowering(ort::Provider::kAny)},
       {ops::kGelu, EmitWith(LowerOrNameRuntime)},
       {ops::kGru, ort::RecurrentLowering(ort::Provider::kAny, &Emitter::Emit)},
       {ops::kLstm,
        ort::RecurrentLowering(ort::Provider::kAny, &Emitter::Emit)},
       {ops::kRotaryEmbedding, ort::RotaryLowering(ort::Provider::kAny)},
       {ops::kSwish, EmitWith(LowerOrNameRuntime)}});
  return target;
}

}  // namespace graphir
