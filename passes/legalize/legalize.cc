#include "graphir/passes/legalize.h"

#include <functional>
#include <string>

#include "absl/strings/str_cat.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/refuse.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "graphir/targets/onnxruntime.h"
#include "lib/support/hash_tables.h"
#include "passes/legalize/sweep.h"

namespace graphir {
namespace {

// A legal node that gives `x` again. The operators that only move come first.
Value* LegalCopy(Value& x, const Target& target) {
  const Builder builder(x.graph());
  const auto number = [&](double fill) {
    return builder.Constant(Tensor::Scalar(ElementOf(&x), fill));
  };
  const size_t rank = x.type().dims().size();
  // To Reshape, a 0 means the size that the axis has.
  const NodeSpec ways[] = {
      {ops::kReshape, {&x, builder.Constant(Tensor::Int64s(Ints(rank, 0)))}},
      {ops::kConcat, {&x}, {{"axis", 0}}},
      {ops::kTranspose, {&x}, {{"perm", Iota(static_cast<int64_t>(rank))}}},
      {ops::kMul, {&x, number(1)}},
      {ops::kAdd, {&x, number(0)}}};
  Value* copy = nullptr;
  for (const NodeSpec& way : ways) {
    Node& node = builder.Create(way);
    InferTypes(node);
    const bool fits =
        !copy && legalize::Validate(node).ok() && CheckLegal(node, target).ok();
    if (fits) {
      copy = node.output(0);
      continue;
    }
    node.Erase();
    if (way.inputs.size() > 1) x.graph().EraseConstant(*way.inputs[1]);
  }
  return copy;
}

// Export writes an Identity where an output is an input, or another output.
Pass::Result CopyOutputsLegally(Graph& graph, const Target& target) {
  HashSet<const Value*> returned;
  bool changed = false;
  for (GraphOutput& output : graph.outputs()) {
    Value& value = output.value();
    if (value.kind() == Value::Kind::kInput ? value.name() == output.name()
                                            : returned.insert(&value).second)
      continue;
    Node& identity = graph.AddNode({ops::kIdentity, {&value}});
    InferTypes(identity);
    const absl::Status lack = CheckLegal(identity, target);
    identity.Erase();
    if (lack.ok()) continue;
    const bool can_copy = value.type().rank() && (IsFloat(ElementOf(&value)) ||
                                                  IsInteger(ElementOf(&value)));
    Value* copy = can_copy ? LegalCopy(value, target) : nullptr;
    if (!copy) {
      return absl::InvalidArgumentError(
          absl::StrCat("output ", output.name(), " ", lack.message()));
    }
    output.set_value(*copy);
    changed = true;
  }
  return changed;
}

Pass::Result LegalizeForTarget(PassContext& context) {
  const Target& target = context.target();
  bool inlined = false;
  if (!target.has_fallback && !target.legal.empty()) {
    GRAPHIR_ASSIGN_OR_RETURN(inlined,
                             legalize::InlineCalls(context, target.name));
    if (inlined) InferTypes(context.module());
  }
  Target wanted = target;
  // The parts of an earlier Partition are as legal as their bodies.
  for (const auto& function : context.module().functions()) {
    if (!wanted.legal.empty() && legalize::IsPart(function->op(), target))
      wanted.legal.Allow(function->op());
  }
  const std::string remedy =
      target.format == "onnx"
          ? absl::StrCat(" (to leave these to another runtime, ",
                         advice::kPartition, ")")
          : "";
  GRAPHIR_ASSIGN_OR_RETURN(
      const bool changed,
      legalize::MakeLegal(
          wanted,
          absl::StrCat(target.name, " cannot run the model", remedy, ":"),
          context));
  if (target.has_fallback || target.format != "onnx") return inlined || changed;
  GRAPHIR_ASSIGN_OR_RETURN(const bool copied,
                           CopyOutputsLegally(context.module().main(), target));
  return inlined || changed || copied;
}

bool LoadsAt(int64_t opset, const Node& node) {
  const OpInfo* info = FindOpInfo(node);
  const Value* data = info ? node.input(info->data_operand) : nullptr;
  if (!data) return true;
  const ElementType element = data->type().element_type();
  return ort::KernelTypeFor(node.op(), element, opset) == element;
}

// As when it is raised, a model must still load in ONNX Runtime, apart from the
// nodes that it had before `first_new` and that did not.
absl::Status CheckLowered(int64_t opset, uint32_t first_new, const Node& node) {
  GRAPHIR_RETURN_IF_ERROR(CheckLowerable(node, opset));
  if (LoadsAt(opset, node) ||
      (node.id() < first_new &&
       !LoadsAt(node.graph().opset().value_or(0), node)))
    return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("needs a ", node.op().name(),
                   " that ONNX Runtime cannot load at opset ", opset));
}

Pass::Result LowerTo(int64_t opset, PassContext& context) {
  Module& module = context.module();
  const std::string failure = absl::StrCat("cannot lower the opset to ", opset);
  if (context.target().opset > opset) {
    return absl::InvalidArgumentError(absl::StrCat(
        failure, " and raise it to ", context.target().opset, " too"));
  }
  if (module.opsets().Find("").value_or(0) <= opset) return false;
  if (opset >= kOldestLoweredOpset) {
    GRAPHIR_RETURN_IF_ERROR(legalize::InlineCalls(context).status());
    InferTypes(module);
    // Other lowerings write for the opset that the model has now.
    Target wanted = legalize::WithoutLimits(context.target());
    wanted.lowerings = OpsetSpellings();
    wanted.accepts = nullptr;
    wanted.limits =
        std::bind_front(CheckLowered, opset, module.node_id_limit());
    GRAPHIR_RETURN_IF_ERROR(
        legalize::MakeLegal(wanted, failure + ":", context).status());
  }
  if (const absl::Status status = RespellForOpset(module, opset); !status.ok())
    return absl::Status(status.code(),
                        absl::StrCat(failure, ": ", status.message()));
  return true;
}

}  // namespace

Pass Legalize() {
  return Pass("legalize", LegalizeForTarget).KeepingTypes().Required();
}

Pass LowerOpset(int64_t opset) {
  return Pass("lower-opset", std::bind_front(LowerTo, opset))
      .KeepingTypes()
      .Required();
}

}  // namespace graphir
