#include "graphir/ops/extract.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "graphir/ir/inlining.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/support/status.h"
#include "lib/ops/dialect.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

// A value, with what an output that returns it is called and declares.
struct Port {
  Value* value;
  std::string name;
  Type type;
};

Port PortOf(Value& value) {
  const Type& stated = value.declared_type();
  return {
      &value, value.name(),
      value.type().rank() ? value.type() : RefineType(value.type(), stated)};
}

Port PortOf(const GraphOutput& output) {
  return {&output.value(), output.name(), output.declared_type()};
}

absl::StatusOr<std::vector<Port>> FindPorts(
    const Graph& graph, const std::vector<std::string>& names) {
  std::vector<Port> all;
  for (const GraphOutput& output : graph.outputs())
    all.push_back(PortOf(output));
  for (Value* value : ValuesOf(graph)) all.push_back(PortOf(*value));
  std::erase_if(all, [](const Port& port) { return port.name.empty(); });
  std::vector<Port> ports;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(all, name, &Port::name);
    if (found == all.end()) {
      std::vector<std::string> known;
      for (const Port& port : all) known.push_back(port.name);
      return UnknownName("value", name, known);
    }
    if (std::ranges::any_of(all, [&](const Port& other) {
          return other.name == name && other.value != found->value;
        }))
      return Invalid("several values are called ", Quote(name));
    if (std::ranges::count(ports, name, &Port::name) == 0)
      ports.push_back(*found);
  }
  return ports;
}

// Copies what `outputs` need of `graph`, as far back as `inputs`.
class Cutter {
 public:
  Cutter(const Graph& graph, std::span<const Port> inputs,
         std::span<const Port> outputs)
      : graph_(graph), inputs_(inputs), outputs_(outputs) {
    for (const Port& port : inputs) given_.insert(port.value);
    for (const Port& port : outputs) needed_.insert(port.value);
  }

  absl::StatusOr<Module> Cut() {
    const std::vector<const Node*> nodes = NeededNodes();
    CopyHeader();
    GRAPHIR_RETURN_IF_ERROR(CopyOperands());
    for (const Node* node : nodes) CopyNode(*node);
    for (const Port& port : outputs_) {
      GraphOutput& output =
          result_.main().AddOutput(*cloner_.CopyOf(port.value));
      output.set_name(port.name);
      output.set_declared_type(port.type);
    }
    CopyCallees();
    InferTypes(result_);
    return std::move(result_);
  }

 private:
  std::vector<const Node*> NeededNodes() {
    const auto is_wanted = [&](const Value* value) {
      return needed_.contains(value) && !given_.contains(value);
    };
    std::vector<const Node*> nodes;
    for (const Node& node : graph_.reversed_nodes()) {
      if (std::ranges::none_of(node.outputs(), is_wanted)) continue;
      nodes.push_back(&node);
      ForEachOperand(node, [&](const Value& value) { needed_.insert(&value); });
    }
    std::ranges::reverse(nodes);
    return nodes;
  }

  // Signatures, annotations and training graphs are about the whole model.
  void CopyHeader() {
    const Module& whole = graph_.module();
    result_.opsets() = whole.opsets();
    if (!Dialect::Of(whole)) result_.attributes() = whole.attributes();
    result_.set_op_registry(whole.op_registry());
    result_.limits() = whole.limits();
    result_.source_files() = whole.source_files();
    result_.main().set_name(whole.main().name());
  }

  absl::Status CopyOperands() {
    Graph& copy = result_.main();
    const auto is_read = [&](const Value& value) {
      return needed_.contains(&value) && !given_.contains(&value);
    };
    for (const Value* input : graph_.inputs()) {
      if (!is_read(*input)) continue;
      Value& fresh = copy.AddInput(input->name(), input->declared_type());
      if (input->initializer()) fresh.set_initializer(*input->initializer());
      if (input->sparse_initializer())
        fresh.set_initializer(*input->sparse_initializer());
      Map(*input, fresh);
    }
    for (const Port& port : inputs_) {
      if (!port.type.is_known() ||
          (port.type.is_tensor() &&
           port.type.element_type() == ElementType::kUnknown))
        return Invalid("the type of ", Quote(port.name), " is not known");
      Map(*port.value, copy.AddInput(port.name, port.type));
    }
    for (const Graph* graph = &graph_; graph;
         graph = graph->parent() ? &graph->parent()->graph() : nullptr) {
      for (const Value& constant : graph->constants()) {
        if (!is_read(constant)) continue;
        Map(constant,
            constant.initializer()
                ? copy.AddConstant(*constant.initializer(), constant.name())
                : copy.AddConstant(*constant.sparse_initializer(),
                                   constant.name()));
      }
    }
    return absl::OkStatus();
  }

  void Map(const Value& value, Value& copy) {
    copy.set_notes(value.notes());
    cloner_.Map(value, copy);
  }

  // One result of a node may be an input now, while another is still computed.
  void CopyNode(const Node& node) {
    std::vector<std::pair<Value*, Value*>> inputs;
    for (Value* output : node.outputs()) {
      if (given_.contains(output))
        inputs.emplace_back(output, cloner_.CopyOf(output));
    }
    const Node& copy = cloner_.Clone(node, Builder(result_.main()));
    for (Value* output : copy.outputs()) {
      if (output) output->set_pinned(false);
    }
    for (const auto& [output, input] : inputs) {
      copy.output(output->index())->set_name("");
      cloner_.Map(*output, *input);
    }
  }

  void CopyCallees() {
    HashSet<Op> called;
    const auto note_callees = [&](const Node& node) {
      called.insert(node.op());
      for (const NamedAttribute& attribute : node.attributes()) {
        for (const FunctionRef& callee : attribute.value.functions())
          called.insert(callee.op);
      }
    };
    ForEachNode(result_.main(), note_callees);
    const std::vector<Function*> order =
        CalleesFirst(graph_.module()).value_or(std::vector<Function*>());
    for (const Function* caller : std::views::reverse(order)) {
      if (called.contains(caller->op()))
        ForEachNode(caller->body(), note_callees);
    }
    for (const auto& function : graph_.module().functions()) {
      if (called.contains(function->op())) cloner_.Clone(*function, result_);
    }
  }

  const Graph& graph_;
  const std::span<const Port> inputs_;
  const std::span<const Port> outputs_;
  HashSet<const Value*> given_;
  HashSet<const Value*> needed_;
  Cloner cloner_;
  Module result_;
};

absl::StatusOr<const Node*> FindCall(const Module& module,
                                     std::string_view name) {
  const Node* call = nullptr;
  std::vector<std::string> known;
  ForEachNode(module.main(), [&](const Node& node) {
    if (call || !module.FindFunction(node.op())) return;
    known.push_back(node.op().name());
    if (node.op().name() == name || node.op().ToString() == name) call = &node;
  });
  if (call) return call;
  if (known.empty()) return Invalid("the model has no parts");
  return UnknownName("part", name, known);
}

}  // namespace

absl::StatusOr<Module> Extract(const Module& module,
                               const ExtractOptions& options) try {
  const Graph& graph = module.main();
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Port> inputs,
                           FindPorts(graph, options.from));
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<Port> outputs,
                           FindPorts(graph, options.to));
  if (outputs.empty()) {
    for (const GraphOutput& output : graph.outputs())
      outputs.push_back(PortOf(output));
  }
  return Cutter(graph, inputs, outputs).Cut();
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Module> ExtractPart(const Module& module,
                                   std::string_view name) try {
  GRAPHIR_ASSIGN_OR_RETURN(const Node* call, FindCall(module, name));
  std::vector<Port> inputs;
  HashSet<const Value*> seen;
  for (Value* input : call->inputs()) {
    if (!input || input->kind() == Value::Kind::kConstant ||
        !seen.insert(input).second)
      continue;
    inputs.push_back(PortOf(*input));
  }
  std::vector<Port> outputs;
  for (Value* output : call->outputs()) {
    if (output) outputs.push_back(PortOf(*output));
  }
  GRAPHIR_ASSIGN_OR_RETURN(Module part,
                           Cutter(call->graph(), inputs, outputs).Cut());
  Node& copy = *part.main().nodes().begin();
  const Function* body = part.FindFunction(copy.op());
  if (!CanInline(copy, *body))
    return Invalid(Describe(*call), " cannot be inlined");
  Inline(copy, *body);
  part.EraseFunctionsIf([&](const Function& each) { return &each == body; });
  InferTypes(part);
  return part;
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
