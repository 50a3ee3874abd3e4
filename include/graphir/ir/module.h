// A whole model: entry graphs and the functions that they call.
//
//   Module module;
//   module.opsets().Set("", 20);
//   Graph& graph = module.main();
//   Value& x = graph.AddInput("x", Type::Tensor(ElementType::kF32, {8}));
//   graph.AddOutput(*Builder(graph).Call(Op("Relu"), {&x})).set_name("y");

#ifndef GRAPHIR_IR_MODULE_H_
#define GRAPHIR_IR_MODULE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graphir/ir/attribute.h"
#include "graphir/ir/function.h"
#include "graphir/ir/graph.h"
#include "graphir/ir/limits.h"
#include "graphir/ir/notes.h"
#include "graphir/ir/opsets.h"

#pragma GCC visibility push(default)
namespace graphir {

class OpRegistry;

// Owns all of its IR. Moving a module leaves pointers to its graphs, functions,
// nodes and values valid; what it was moved from may only be assigned to or
// destroyed. One module may be read from several threads, or changed from one;
// separate modules share nothing that can change.
class Module : public Annotated {
 public:
  // Starts with one empty entry graph, called "main".
  Module();
  Module(Module&& other) noexcept;
  Module& operator=(Module&& other) noexcept;
  ~Module();

  // The first entry graph. An ONNX model has no other.
  Graph& main() const;
  // The span lasts until AddEntryGraph; the graphs, as long as the module.
  std::span<const std::unique_ptr<Graph>> entry_graphs() const;
  Graph& AddEntryGraph(std::string name);

  // The span lasts until a function is added or erased.
  std::span<const std::unique_ptr<Function>> functions() const;
  // Null if `op` is not a function of this module. O(1).
  Function* FindFunction(Op op) const;
  // Requires that no function has this `op` yet.
  Function& AddFunction(Op op);
  // Destroys them with all that they hold. Calls of them are left as they are.
  void EraseFunctionsIf(const std::function<bool(const Function&)>& predicate);

  const Opsets& opsets() const;
  Opsets& opsets();

  // Facts about the file, such as "ir_version" and "producer_name".
  const Attributes& attributes() const;
  Attributes& attributes();

  // The number of nodes in all graphs, detached ones too. O(1).
  size_t num_nodes() const;
  // The same for one operator.
  size_t num_nodes(Op op) const;
  // The number of graphs that are nested in those nodes. O(1).
  size_t num_regions() const;
  // The operators of its nodes, in no fixed order. O(operators).
  std::vector<Op> operators() const;
  // Null once the node has been erased. O(1).
  Node* FindNode(uint32_t id) const;
  // Every id given out so far is below these.
  uint32_t node_id_limit() const;
  uint32_t value_id_limit() const;

  // What is known of this module's operators; null stands for the built-in
  // registry. Read it through OpRegistry::Of.
  const std::shared_ptr<const OpRegistry>& op_registry() const;
  void set_op_registry(std::shared_ptr<const OpRegistry> registry);

  // What verifying, running and transforming it may take. Files do not hold it.
  const Limits& limits() const;
  Limits& limits();

  // The model file that it was loaded from, then that file's side files. Saving
  // as ONNX under another name takes care not to overwrite the side files.
  const std::vector<std::string>& source_files() const;
  std::vector<std::string>& source_files();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_MODULE_H_
