#include "graphir/ir/function.h"

namespace graphir {

Function::Function(internal::ModuleCore* core, Op op) : op_(op) {
  graphs_.push_back(std::unique_ptr<Graph>(new Graph(core, this)));
}

Graph& Function::AddDefaultGraph() {
  return *graphs_.emplace_back(body().CreateDetached());
}

}  // namespace graphir
