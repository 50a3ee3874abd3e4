#include "passes/convert/to_circle/inlining.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/registry.h"
#include "graphir/support/status.h"
#include "passes/convert/calls.h"
#include "passes/convert/to_circle/convertible.h"

namespace graphir::to_circle {
namespace {

absl::Status CheckRoomToInline(const Module& module) {
  const std::optional<InlinedSize> inlined = SizeOnceInlined(module);
  if (!inlined) return absl::InvalidArgumentError("a function calls itself");
  std::string why = WhyNoRoomFor(inlined->copies, module);
  if (const int64_t limit = module.limits().nesting;
      inlined->region_depth > limit)
    why = absl::StrCat("nests regions too deep (limit nesting=", limit, ")");
  if (why.empty()) return absl::OkStatus();
  return absl::ResourceExhaustedError("inlining the functions " + why);
}

void BindParameters(Node& node, const Node& call, const Function& callee) {
  std::vector<NamedAttribute> bound;
  for (const NamedAttribute& attribute : node.attributes()) {
    const Attribute* value = &attribute.value;
    if (const auto* parameter = value->get_if<ParameterRef>()) {
      value = call.attributes().Find(parameter->name);
      if (!value) value = callee.defaults().Find(parameter->name);
    }
    if (value) bound.push_back({attribute.name, *value});
  }
  node.attributes() = Attributes(std::move(bound));
}

bool CanInline(const Node& call, const Function& callee) {
  return call.regions().empty() && callee.graphs().size() == 1 &&
         call.inputs().size() <= callee.body().inputs().size() &&
         call.outputs().size() <= callee.body().outputs().size();
}

// Returns the new nodes, those in their regions too.
std::vector<Node*> Inline(Node& call, const Function& callee) {
  Graph& graph = call.graph();
  Value& omitted = graph.AddConstant(Tensor::Int64s({}));
  std::vector<Value*> arguments;
  for (size_t i = 0; i < callee.body().inputs().size(); ++i)
    arguments.push_back(call.input(i) ? call.input(i) : &omitted);
  const uint32_t first_new = graph.module().node_id_limit();
  Cloner cloner;
  const std::vector<Value*> results =
      CopyBody(callee.body(), arguments, Builder(call), cloner);
  for (const Use& use : omitted.uses()) {
    if (use.user()) use.user()->SetInput(use.index(), nullptr);
  }
  std::vector<Node*> copies;
  for (uint32_t id = first_new; id < graph.module().node_id_limit(); ++id) {
    copies.push_back(graph.module().FindNode(id));
    BindParameters(*copies.back(), call, callee);
  }
  ReplaceNode(call, results);
  if (omitted.is_dead()) graph.EraseConstant(omitted);
  return copies;
}

Pass::Result InlineAll(PassContext& context) {
  Module& module = context.module();
  if (module.functions().empty()) return false;
  GRAPHIR_RETURN_IF_ERROR(CheckRoomToInline(module));
  std::vector<Node*> pending;
  ForEachNode(module.main(), [&](Node& node) { pending.push_back(&node); });
  bool any_stays = false;
  while (!pending.empty()) {
    Node& node = *pending.back();
    pending.pop_back();
    const Function* callee = module.FindFunction(node.op());
    if (!callee) continue;
    if (!CanInline(node, *callee)) {
      any_stays = true;
      continue;
    }

    const std::vector<Node*> copies = Inline(node, *callee);
    pending.insert(pending.end(), copies.begin(), copies.end());
    context.Count("call");
  }
  if (!any_stays) module.EraseFunctionsIf([](const Function&) { return true; });
  return true;
}

}  // namespace

std::vector<Value*> CopyBody(const Graph& body,
                             std::span<Value* const> arguments,
                             const Builder& builder, Cloner& cloner) {
  for (const Value* input : body.inputs())
    cloner.Map(*input, *arguments[input->index()]);
  for (Value& constant : body.constants()) {
    if (cloner.CopyOf(&constant) != &constant) continue;
    Graph& graph = builder.graph();
    cloner.Map(constant,
               constant.initializer()
                   ? graph.AddConstant(*constant.initializer())
                   : graph.AddConstant(*constant.sparse_initializer()));
  }
  for (const Node& node : body.nodes()) {
    for (Value* output : cloner.Clone(node, builder).outputs()) {
      if (output) output->set_name("");
    }
  }
  std::vector<Value*> results;
  for (const GraphOutput& output : body.outputs())
    results.push_back(cloner.CopyOf(&output.value()));
  return results;
}

void ReplaceNode(Node& node, std::span<Value* const> results) {
  for (Value* output : node.outputs()) {
    if (!output) continue;
    Value& result = *results[output->index()];
    if (result.producer() && result.name().empty())
      result.set_name(output->name());
    output->ReplaceAllUsesWith(result);
  }
  node.Erase();
}

Pass InlineFunctions() { return {"inline-functions", InlineAll}; }

bool InlineDefinition(Node& node, PassContext& context) {
  const OpSchemas* schemas = OpRegistry::Of(context.module()).schemas();
  if (!schemas || !HasConvertibleOperands(node) || !Validate(node).ok())
    return false;
  std::optional<Module> definition = schemas->Define(node);
  if (!definition) return false;
  const Function& function = *definition->functions().front();
  if (!CanInline(node, function) ||
      !RaiseOpset(*definition, node.graph().opset().value_or(0)).ok())
    return false;
  context.Count(node.op().name());
  Inline(node, function);
  return true;
}

}  // namespace graphir::to_circle
