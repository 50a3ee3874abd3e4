// A callable graph: an operator that the model defines for itself.

#ifndef GRAPHIR_IR_FUNCTION_H_
#define GRAPHIR_IR_FUNCTION_H_

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graphir/ir/attribute.h"
#include "graphir/ir/graph.h"
#include "graphir/ir/op.h"
#include "graphir/ir/opsets.h"

#pragma GCC visibility push(default)
namespace graphir {

// Its module owns it, and it owns its graphs; pointers to either stay valid
// until Module::EraseFunctionsIf takes it. A node whose operator is op() calls
// it, and that node's attributes are what each ParameterRef in the body stands
// for. The body holds the function's notes, and uses no value from outside.
class Function {
 public:
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;

  Op op() const { return op_; }
  Graph& body() const { return *graphs_.front(); }

  const Opsets& opsets() const { return opsets_; }
  Opsets& opsets() { return opsets_; }

  // The parameters without a default.
  const std::vector<std::string>& parameters() const { return parameters_; }
  std::vector<std::string>& parameters() { return parameters_; }
  // The parameters with one.
  const Attributes& defaults() const { return defaults_; }
  Attributes& defaults() { return defaults_; }

  // Adds an empty graph, for the caller to put into defaults().
  Graph& AddDefaultGraph();
  // The body, then the graphs among the defaults. The span lasts until
  // AddDefaultGraph.
  std::span<const std::unique_ptr<Graph>> graphs() const { return graphs_; }

 private:
  friend class Module;
  Function(internal::ModuleCore* core, Op op);

  Op op_;
  Opsets opsets_;
  std::vector<std::string> parameters_;
  Attributes defaults_;
  std::vector<std::unique_ptr<Graph>> graphs_;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_IR_FUNCTION_H_
