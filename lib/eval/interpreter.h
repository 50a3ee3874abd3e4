// Walks graphs and calls kernels. It does not use the views: a mistake that it
// shared with the passes would cancel out.

#ifndef GRAPHIR_LIB_EVAL_INTERPRETER_H_
#define GRAPHIR_LIB_EVAL_INTERPRETER_H_

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "graphir/eval/evaluator.h"
#include "lib/eval/meter.h"
#include "lib/support/hash_tables.h"

namespace graphir {

// Gives what a value is to hold in place of what was computed for it. In a run
// that is all in float64, it sees each input, constant and result, at any
// depth.
using Adjustment = std::function<Tensor(const Value&, const Tensor&)>;

// Evaluate, with the caller's meter.
absl::StatusOr<NamedData> EvaluateMetered(const Module& module,
                                          const NamedData& inputs,
                                          const EvalOptions& options,
                                          Meter& meter,
                                          const Adjustment& adjustment = {});

class Interpreter {
 public:
  using Data = std::vector<Datum>;
  // Nothing stands for an omitted input.
  using Arguments = std::vector<std::optional<Datum>>;

  Interpreter(const EvalOptions& options, Meter& meter,
              Adjustment adjustment = {});

  absl::StatusOr<Data> RunEntry(const Graph& graph, Arguments arguments);

 private:
  class Invocation;

  // One run of one graph.
  struct Frame {
    const Frame* outer;
    const Attributes* parameters;  // Of the enclosing function, if any.
    HashMap<const Value*, std::optional<Datum>> values = {};
  };
  // For each node of a graph in order, the values that it is the last to need.
  using Lifetimes = std::vector<std::vector<const Value*>>;

  absl::StatusOr<Data> RunGraph(const Graph& graph, Arguments arguments,
                                Frame frame);

  absl::Status RunNode(const Node& node, Frame& frame);
  absl::StatusOr<Data> Call(const Function& function, Arguments arguments,
                            Attributes attributes);
  absl::StatusOr<Data> RunDefinition(const Node& node, Arguments arguments,
                                     const Attributes& attributes);
  absl::StatusOr<std::optional<Datum>> Fetch(const Value* value,
                                             const Frame& frame);
  const Lifetimes& LifetimesOf(const Graph& graph);
  Datum Widened(const Value& value, Datum datum) const;

  const EvalOptions& options_;
  const Backend& backend_;
  Meter& meter_;
  const Adjustment adjustment_;
  int depth_ = 0;
  NamedData variables_;

  std::unordered_map<const Graph*, Lifetimes> lifetimes_;
  // Constants as float64, so that a weight that many steps share is converted
  // once. Each goes after the entry graph's last use of it.
  HashMap<const Value*, Datum> widened_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_EVAL_INTERPRETER_H_
