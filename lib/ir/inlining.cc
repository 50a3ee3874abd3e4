#include "graphir/ir/inlining.h"

#include <algorithm>
#include <utility>

namespace graphir {
namespace {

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

bool CanInline(const Node& call, const Function& callee) {
  const auto is_pinned = [](const Value* v) { return v && v->is_pinned(); };
  return call.regions().empty() &&
         std::ranges::none_of(call.outputs(), is_pinned) &&
         callee.graphs().size() == 1 &&
         call.inputs().size() <= callee.body().inputs().size() &&
         call.outputs().size() <= callee.body().outputs().size();
}

std::vector<Node*> Inline(Node& call, const Function& callee) {
  Graph& graph = call.graph();
  Opsets& opsets =
      graph.function() ? graph.function()->opsets() : graph.module().opsets();
  for (const auto& [domain, version] : callee.opsets()) {
    if (!opsets.Find(domain)) opsets.Set(domain, version);
  }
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

}  // namespace graphir
