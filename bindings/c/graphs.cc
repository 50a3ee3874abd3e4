// Reading graphs and their nodes.

#include "bindings/c/arguments.h"
#include "bindings/c/attributes.h"
#include "bindings/c/handles.h"

namespace graphir::c {
namespace {

const std::string& NameOf(const Graph& graph) {
  const Function* function = graph.function();
  return function && &function->body() == &graph ? function->op().name()
                                                 : graph.name();
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

graphir_status graphir_graph_get_info(graphir_graph graph,
                                      graphir_graph_info* info) try {
  const auto [lender, self] = Borrow(graph);
  Node* first = self.nodes().empty() ? nullptr : &*self.nodes().begin();
  WriteStruct({.name = NameOf(self).c_str(),
               .num_inputs = self.inputs().size(),
               .num_outputs = self.outputs().size(),
               .num_nodes = self.num_nodes(),
               .first_node = lender->Lend(first)},
              info, "info");
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_graph_get_input(graphir_graph graph, size_t index,
                                       graphir_value* value) try {
  const auto [lender, self] = Borrow(graph);
  NotNull(value, "value") = lender->Lend(ItemAt(self.inputs(), index, "input"));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_graph_get_output(graphir_graph graph, size_t index,
                                        graphir_value* value,
                                        const char** name) try {
  const auto [lender, self] = Borrow(graph);
  const GraphOutput& output = ItemAt(self.outputs(), index, "output");
  NotNull(value, "value") = lender->Lend(&output.value());
  if (name) *name = output.name().c_str();
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_node_get_info(graphir_node node,
                                     graphir_node_info* info) try {
  const auto [lender, self] = Borrow(node);
  WriteStruct({.domain = self.op().domain().c_str(),
               .op = self.op().name().c_str(),
               .opset = self.graph().opset(self.op().domain()).value_or(0),
               .name = self.name().c_str(),
               .number = self.id(),
               .num_inputs = self.inputs().size(),
               .num_outputs = self.outputs().size(),
               .num_attributes = self.attributes().size(),
               .next = lender->Lend(self.next()),
               .callee = lender->LendBody(
                   self.graph().module().FindFunction(self.op()))},
              info, "info");
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_node_get_input(graphir_node node, size_t index,
                                      graphir_value* value) try {
  const auto [lender, self] = Borrow(node);
  NotNull(value, "value") = lender->Lend(ItemAt(self.inputs(), index, "input"));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_node_get_output(graphir_node node, size_t index,
                                       graphir_value* value) try {
  const auto [lender, self] = Borrow(node);
  NotNull(value, "value") =
      lender->Lend(ItemAt(self.outputs(), index, "output"));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_node_get_attribute(graphir_node node, size_t index,
                                          graphir_attribute* attribute) try {
  const auto [lender, self] = Borrow(node);
  NotNull(attribute, "attribute") =
      LendAttribute(ItemAt(self.attributes(), index, "attribute"),
                    self.graph().module(), *lender);
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_node_find_attribute(graphir_node node, const char* name,
                                           graphir_attribute* attribute) try {
  const auto [lender, self] = Borrow(node);
  NotNull(attribute, "attribute");
  const auto found = std::ranges::find(
      self.attributes(), ReadText(name, "name"), &NamedAttribute::name);
  if (found == self.attributes().end())
    Fail(GRAPHIR_NOT_FOUND, Describe(self), " has no attribute ", name);
  *attribute = LendAttribute(*found, self.graph().module(), *lender);
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace graphir::c
