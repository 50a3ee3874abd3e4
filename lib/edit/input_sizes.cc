// Gives a model's inputs other sizes.

#include <algorithm>
#include <set>
#include <utility>

#include "graphir/ir/walk.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/edit/ports.h"
#include "lib/edit/steps.h"
#include "lib/ops/declared_types.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"

namespace graphir::edit {
namespace {

absl::StatusOr<HashMap<Dim, Dim>> SizesOfSymbols(
    const Module& module, const std::map<std::string, int64_t>& dims) {
  std::set<std::string> known;
  for (const auto& graph : module.entry_graphs()) {
    for (const Value* input : graph->inputs()) {
      input->declared_type().MapDims([&](Dim dim) {
        if (dim.is_symbol()) known.emplace(dim.symbol());
        return dim;
      });
    }
  }
  HashMap<Dim, Dim> sizes;
  for (const auto& [name, size] : dims) {
    if (known.empty()) {
      return Invalid("no size of an input has a name, such as ", Quote(name),
                     ": ", advice::kFixInputShapes);
    }
    if (!known.contains(name)) {
      return UnknownName("dimension", name,
                         std::vector(known.begin(), known.end()));
    }
    if (size < 0)
      return Invalid("dimension ", Quote(name), " cannot have size ", size);
    sizes[Dim::Symbol(name)] = size;
  }
  return sizes;
}

// Moves the sizes that differ from fixed ones out of `sizes`, into the type
// that it returns. That is unknown if there are none. An input with a default
// keeps its shape.
Type TakeChangedSizes(const Value& input, std::vector<int64_t>& sizes) {
  const Type& declared = input.declared_type();
  if (declared.rank() != sizes.size() || input.initializer() ||
      input.sparse_initializer())
    return {};
  std::vector<Dim> changed(sizes.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Dim old = declared.dims()[axis];
    if (old.is_static() && sizes[axis] >= 0 && old != sizes[axis])
      changed[axis] = std::exchange(sizes[axis], kDeclaredSize);
  }
  if (std::ranges::none_of(changed, &Dim::is_static)) return {};
  return Type::Tensor(declared.element_type(), std::move(changed));
}

// Withdraws the declared sizes of all that is computed from some values.
class Withdrawal {
 public:
  void AddSource(const Value& value) { reached_.insert(&value); }

  void SweepEntry(Graph& graph) {
    for (Node& node : graph.nodes()) {
      bool is_reached = false;
      ForEachOperand(node, [&](const Value& operand) {
        is_reached |= reached_.contains(&operand);
      });
      if (!is_reached) continue;
      reached_.insert(node.outputs().begin(), node.outputs().end());
      reached_.erase(nullptr);
      Withdraw(node);
      for (const auto& region : node.regions())
        pending_.push_back(region.get());
    }
    // The interface keeps its symbols.
    for (GraphOutput& output : graph.outputs()) {
      if (!reached_.contains(&output.value())) continue;
      output.set_declared_type(output.declared_type().MapDims(
          [](Dim dim) { return dim.is_static() ? Dim() : dim; }));
    }
    while (!pending_.empty()) {
      Graph& inner = *pending_.back();
      pending_.pop_back();
      ForEachGraph(inner, [&](Graph& each) { SweepInner(each); });
    }
  }

 private:
  static void WithdrawSizes(auto& holder) {
    holder.set_declared_type(holder.declared_type().WithoutSizes());
  }

  void Withdraw(const Node& node) {
    // Stored data and variables are what they are.
    const bool computes = !node.inputs().empty() || !node.regions().empty();
    for (Value* output : node.outputs()) {
      if (output && computes && !output->is_pinned()) WithdrawSizes(*output);
    }
    ForEachCallee(node, [&](const Function& callee) {
      if (!callees_.insert(&callee).second) return;
      for (const auto& graph : callee.graphs()) pending_.push_back(graph.get());
    });
  }

  void SweepInner(Graph& graph) {
    for (Value* input : graph.inputs()) WithdrawSizes(*input);
    for (const Node& node : graph.nodes()) Withdraw(node);
    for (GraphOutput& output : graph.outputs()) WithdrawSizes(output);
  }

  HashSet<const Value*> reached_;
  HashSet<const Function*> callees_;
  std::vector<Graph*> pending_;
};

}  // namespace

absl::StatusOr<std::vector<Resizing>> FixOpenSizes(Module& module,
                                                   const Edits& edits) {
  GRAPHIR_ASSIGN_OR_RETURN(const auto symbols,
                           SizesOfSymbols(module, edits.dims));
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Port> ports,
                           FindInputs(module, KeysOf(edits.input_shapes)));
  ShapesOfInputs shapes;
  std::vector<Resizing> resizings;
  auto port = ports.begin();
  for (const auto& [name, sizes] : edits.input_shapes) {
    Value& input = port++->input();
    const Type changed = TakeChangedSizes(input, shapes[&input] = sizes);
    if (changed.is_known()) resizings.push_back({&input, changed});
  }
  PrepareToFixInputs(module);
  for (const auto& graph : module.entry_graphs()) {
    GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Type> types,
                             InputTypesWith(*graph, shapes, symbols));
    for (Value* input : graph->inputs())
      input->set_declared_type(types[input->index()]);
  }
  for (auto& [input, type] : resizings)
    type = WithFixedSizes(input->declared_type(), type);
  return resizings;
}

void Resize(const std::vector<Resizing>& resizings) {
  Withdrawal withdrawal;
  std::vector<Graph*> graphs;
  for (const auto& [input, type] : resizings) {
    input->set_declared_type(type);
    withdrawal.AddSource(*input);
    if (std::ranges::count(graphs, &input->graph()) == 0)
      graphs.push_back(&input->graph());
  }
  for (Graph* graph : graphs) withdrawal.SweepEntry(*graph);
}

}  // namespace graphir::edit
