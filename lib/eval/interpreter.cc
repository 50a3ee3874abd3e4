#include "lib/eval/interpreter.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/cleanup/cleanup.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/registry.h"
#include "graphir/support/status.h"
#include "lib/eval/cpu/widened.h"
#include "lib/ir/limits.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

constexpr int64_t kOldestOpset = 7;
// The kernels are one opset ahead of the registry and of the schemas, whose
// bodies for these operators are out of date there.
constexpr int64_t kNewestRunOpset = 29;
constexpr std::string_view kRedefinedOps[] = {
    "CausalConvWithState", "HammingWindow", "LinearAttention",
    "MeanVarianceNormalization"};
static_assert(kNewestRunOpset >= kNewestOpset);

template <typename... Parts>
absl::Status Unsupported(const Parts&... parts) {
  return absl::UnimplementedError(absl::StrCat(parts...));
}

// Replaces references to a function's parameters by the caller's values. An
// attribute whose parameter the caller left out is dropped.
Attributes Resolve(const Attributes& attributes, const Attributes* parameters) {
  Attributes resolved;
  for (const auto& [name, value, doc] : attributes) {
    const auto* parameter = value.get_if<ParameterRef>();
    const Attribute* given = !parameter   ? &value
                             : parameters ? parameters->Find(parameter->name)
                                          : nullptr;
    if (given) resolved.Set(name, *given);
  }
  return resolved;
}

Type TypeOf(const Datum& datum) {
  if (datum.tensor()) return datum.tensor()->type();
  if (!datum.sequence() || datum.sequence()->empty()) return {};
  return Type::Sequence(
      Type::UnrankedTensor(datum.sequence()->front().element_type()));
}

// In operations: passing a value or an attribute on, and having the schemas
// build an operator's body.
constexpr double kHandoverCost = 32;
constexpr double kDefinitionCost = 1 << 16;

// Each run of a node copies its attributes.
double CostOf(const Attributes& attributes) {
  const auto length = []<typename T>(const T& value) -> size_t {
    if constexpr (std::ranges::sized_range<T>) return value.size();
    return 0;
  };
  double cost = 0;
  for (const auto& [name, value, doc] : attributes)
    cost += kHandoverCost + std::visit(length, value.variant());
  return cost;
}

// What an operand costs besides its elements. A sequence is copied whole. And
// kernels loop over the other axes of an empty tensor, and make tables for
// them.
absl::Status Charge(const Datum& operand, Meter& meter) {
  if (operand.sequence()) return meter.Spend(operand.sequence()->size());
  if (!operand.tensor() || operand.tensor()->num_elements() > 0)
    return absl::OkStatus();
  double count = 1;
  for (const int64_t size : operand.tensor()->dims())
    count *= std::max<int64_t>(size, 1);
  GRAPHIR_RETURN_IF_ERROR(meter.CheckRoom(count * sizeof(int64_t)));
  return meter.Spend(count);
}

absl::Status CheckOpset(const Node& node) {
  if (!node.op().domain().empty()) return absl::OkStatus();
  const int64_t opset = node.graph().opset().value_or(0);
  if (opset < kOldestOpset || opset > kNewestRunOpset) {
    return Unsupported("opset ", opset,
                       " is not supported; the evaluator knows ", kOldestOpset,
                       " to ", kNewestRunOpset);
  }
  if (opset == kNewestRunOpset &&
      std::ranges::count(kRedefinedOps, node.op().name()) > 0)
    return Unsupported("its form of opset ", opset, " is not supported");
  return absl::OkStatus();
}

}  // namespace

class Interpreter::Invocation final : public KernelContext {
 public:
  Invocation(Interpreter& interpreter, const Node& node, const Frame& frame,
             const Arguments& inputs, const Attributes& attributes)
      : interpreter_(interpreter),
        node_(node),
        frame_(frame),
        inputs_(inputs),
        attributes_(attributes),
        read_inputs_(inputs.size()),
        outputs_(node.outputs().size()) {}

  const Node& node() const override { return node_; }

  const Datum* input(size_t index) override {
    if (index >= inputs_.size()) return nullptr;
    read_inputs_[index] = true;
    const std::optional<Datum>& input = inputs_[index];
    return input ? &*input : nullptr;
  }

  const Attribute* attribute(std::string_view name) override {
    const Attribute* found = attributes_.Find(name);
    if (found) read_attributes_.push_back(found);
    return found;
  }

  void set_output(size_t index, Datum datum) override {
    if (index < outputs_.size()) outputs_[index] = std::move(datum);
  }

  ElementType ResultType(ElementType element) const override {
    return interpreter_.options_.all_float64 && IsFloat(element)
               ? ElementType::kF64
               : element;
  }

  absl::StatusOr<Data> RunRegion(const Graph& region, Data arguments) override {
    if (region.parent() != &node_)
      return Unsupported("a graph that a caller supplies is not supported");
    if (arguments.size() != region.inputs().size()) {
      return Invalid("its region takes ", region.inputs().size(),
                     " inputs, but gets ", arguments.size());
    }
    return interpreter_.RunGraph(region, {arguments.begin(), arguments.end()},
                                 {&frame_, frame_.parameters});
  }

  absl::StatusOr<Data> RunFunction(FunctionRef function,
                                   Data arguments) override {
    const Function* callee = node_.graph().module().FindFunction(function.op);
    if (!callee) return Invalid(function.op.ToString(), " is not defined");
    if (arguments.size() != callee->body().inputs().size()) {
      return Invalid(function.op.ToString(), " takes ",
                     callee->body().inputs().size(), " inputs, but gets ",
                     arguments.size());
    }
    return interpreter_.Call(*callee, {arguments.begin(), arguments.end()}, {});
  }

  NamedData* variables() override { return &interpreter_.variables_; }

  absl::StatusOr<Data> Run(const Kernel& kernel) {
    GRAPHIR_RETURN_IF_ERROR(kernel(*this));
    for (const NamedAttribute& attribute : attributes_) {
      if (std::ranges::count(read_attributes_, &attribute.value) == 0) {
        return Unsupported("attribute '", attribute.name, "' is not supported");
      }
    }
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] && !read_inputs_[i])
        return Unsupported("input ", i, " is not supported");
    }
    Data results;
    for (std::optional<Datum>& output : outputs_) {
      if (!output && node_.output(results.size())) {
        return Unsupported("output ", results.size(), " is not supported");
      }
      results.push_back(std::move(output).value_or(Datum()));
    }
    return results;
  }

 private:
  Interpreter& interpreter_;
  const Node& node_;
  const Frame& frame_;
  const Arguments& inputs_;
  const Attributes& attributes_;
  std::vector<bool> read_inputs_;
  std::vector<const Attribute*> read_attributes_;
  Arguments outputs_;
};

Interpreter::Interpreter(const EvalOptions& options, Meter& meter,
                         Adjustment adjustment)
    : options_(options),
      backend_(options.backend ? *options.backend : CpuKernels()),
      meter_(meter),
      adjustment_(std::move(adjustment)) {}

absl::StatusOr<Interpreter::Data> Interpreter::RunEntry(const Graph& graph,
                                                        Arguments arguments) {
  for (const Value* input : graph.inputs()) {
    std::optional<Datum>& argument = arguments[input->index()];
    if (argument) argument = Widened(*input, *std::move(argument));
  }
  return RunGraph(graph, std::move(arguments), {nullptr, nullptr});
}

absl::StatusOr<Interpreter::Data> Interpreter::RunGraph(const Graph& graph,
                                                        Arguments arguments,
                                                        Frame frame) {
  // Calls get as many levels as regions do.
  if (depth_ / 2 > meter_.limits().nesting)
    return OverLimit("regions and calls nest too deep", meter_.limits(),
                     &Limits::nesting);
  if (depth_ > 0) GRAPHIR_RETURN_IF_ERROR(meter_.Step());
  GRAPHIR_RETURN_IF_ERROR(meter_.Spend(
      kHandoverCost * (graph.inputs().size() + graph.outputs().size())));
  ++depth_;
  const absl::Cleanup leave = [&] { --depth_; };
  arguments.resize(graph.inputs().size());
  for (const Value* input : graph.inputs()) {
    std::optional<Datum>& argument = arguments[input->index()];
    if (argument || graph.function()) frame.values[input] = std::move(argument);
  }
  auto last_uses = LifetimesOf(graph).begin();
  for (const Node& node : graph.nodes()) {
    if (absl::Status status = RunNode(node, frame); !status.ok())
      return Within(status, Describe(node));
    for (const Value* value : *last_uses++) {
      frame.values.erase(value);
      if (depth_ == 1) widened_.erase(value);
    }
  }
  Data results;
  for (const GraphOutput& output : graph.outputs()) {
    GRAPHIR_ASSIGN_OR_RETURN(std::optional<Datum> result,
                             Fetch(&output.value(), frame));
    if (result && result->sequence())
      GRAPHIR_RETURN_IF_ERROR(Charge(*result, meter_));
    results.push_back(std::move(result).value_or(Datum()));
  }
  return results;
}

absl::Status Interpreter::RunNode(const Node& node, Frame& frame) {
  GRAPHIR_RETURN_IF_ERROR(meter_.Step());
  Arguments inputs;
  for (const Value* input : node.inputs()) {
    GRAPHIR_ASSIGN_OR_RETURN(std::optional<Datum> operand, Fetch(input, frame));
    if (operand) GRAPHIR_RETURN_IF_ERROR(Charge(*operand, meter_));
    inputs.push_back(std::move(operand));
  }
  const Attributes attributes = Resolve(node.attributes(), frame.parameters);
  GRAPHIR_RETURN_IF_ERROR(
      meter_.Spend(kHandoverCost * (inputs.size() + node.outputs().size()) +
                   CostOf(attributes)));
  absl::StatusOr<Data> results;
  if (const Function* callee = node.graph().module().FindFunction(node.op())) {
    results = Call(*callee, std::move(inputs), attributes);
  } else {
    GRAPHIR_RETURN_IF_ERROR(CheckOpset(node));
    const Kernel* kernel = backend_.Find(node.op());
    results =
        kernel ? Invocation(*this, node, frame, inputs, attributes).Run(*kernel)
               : RunDefinition(node, std::move(inputs), attributes);
  }
  GRAPHIR_RETURN_IF_ERROR(results.status());
  for (const Value* output : node.outputs()) {
    if (!output) continue;
    if (output->index() >= results->size())
      return Invalid("it has more outputs than its function");
    Datum result = Widened(*output, std::move((*results)[output->index()]));
    if (result.tensor() &&
        std::ssize(result.tensor()->dims()) > meter_.limits().rank)
      return OverLimit("its result has too many axes", meter_.limits(),
                       &Limits::rank);
    if (options_.observe && depth_ == 1) options_.observe(*output, result);
    frame.values[output] = std::move(result);
  }
  return absl::OkStatus();
}

absl::StatusOr<Interpreter::Data> Interpreter::Call(const Function& function,
                                                    Arguments arguments,
                                                    Attributes attributes) {
  if (arguments.size() > function.body().inputs().size())
    return Invalid("it has more inputs than its function");
  GRAPHIR_RETURN_IF_ERROR(meter_.Spend(CostOf(function.defaults())));
  for (const NamedAttribute& fallback : function.defaults()) {
    if (!attributes.Find(fallback.name))
      attributes.Set(fallback.name, fallback.value);
  }
  return RunGraph(function.body(), std::move(arguments),
                  {nullptr, &attributes});
}

// A definition may depend on the types of the inputs, so it is asked for with a
// copy of the node that has the actual ones.
absl::StatusOr<Interpreter::Data> Interpreter::RunDefinition(
    const Node& node, Arguments arguments, const Attributes& attributes) {
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  absl::Status unknown =
      Unsupported("operator ", node.op().ToString(), " is not supported");
  if (!schemas || !node.regions().empty()) return unknown;
  GRAPHIR_RETURN_IF_ERROR(meter_.Spend(kDefinitionCost));
  Module probe;
  probe.opsets().Set(node.op().domain(),
                     node.graph().opset(node.op().domain()).value_or(1));
  NodeSpec spec{node.op(), {}, attributes, node.outputs().size()};
  for (const std::optional<Datum>& argument : arguments) {
    spec.inputs.push_back(
        argument ? &probe.main().AddInput("", TypeOf(*argument)) : nullptr);
  }
  Node& copy = probe.main().AddNode(std::move(spec));
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (!node.output(i)) copy.OmitOutput(i);
  }
  GRAPHIR_RETURN_IF_ERROR(schemas->Validate(copy));
  const std::optional<Module> definition = schemas->Define(copy);
  if (!definition) return unknown;
  // An interpreter caches lifetimes by graph, and the definition is temporary.
  Interpreter inner(options_, meter_);
  inner.depth_ = depth_;
  return inner.Call(*definition->functions().front(), std::move(arguments),
                    attributes);
}

absl::StatusOr<std::optional<Datum>> Interpreter::Fetch(const Value* value,
                                                        const Frame& frame) {
  if (!value) return std::optional<Datum>();
  for (const Frame* scope = &frame; scope; scope = scope->outer) {
    if (auto it = scope->values.find(value); it != scope->values.end())
      return it->second;
  }
  if (const Tensor* data = value->initializer()) {
    if (!options_.all_float64) return std::optional<Datum>(*data);
    const auto [it, added] = widened_.try_emplace(value);
    if (added) it->second = Widened(*value, *data);
    return std::optional(it->second);
  }
  if (value->sparse_initializer())
    return Unsupported("sparse initializer ", Describe(*value),
                       " is not supported");
  return Invalid(Describe(*value), " has no value");
}

const Interpreter::Lifetimes& Interpreter::LifetimesOf(const Graph& graph) {
  const auto [it, added] = lifetimes_.try_emplace(&graph, graph.num_nodes());
  if (!added) return it->second;
  HashSet<const Value*> needed_later;
  for (const GraphOutput& output : graph.outputs())
    needed_later.insert(&output.value());
  auto last_uses = it->second.rbegin();
  for (const Node& node : graph.reversed_nodes()) {
    const auto use = [&](const Value& value) {
      if (needed_later.insert(&value).second) last_uses->push_back(&value);
    };
    for (const Value* output : node.outputs()) {
      if (output) use(*output);
    }
    ForEachOperand(node, use);
    ++last_uses;
  }
  return it->second;
}

Datum Interpreter::Widened(const Value& value, Datum datum) const {
  if (!options_.all_float64) return datum;
  Datum wide = cpu::Widened(datum);
  if (!adjustment_ || !wide.tensor()) return wide;
  return adjustment_(value, *wide.tensor());
}

}  // namespace graphir
