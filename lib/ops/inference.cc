#include "graphir/ops/inference.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/declared_types.h"
#include "lib/ops/dialect.h"
#include "lib/ops/dims.h"
#include "lib/support/hash_tables.h"

namespace graphir {

struct internal::TypeContextAccess {
  static TypeContext Create(const Node& node, std::span<Type> results) {
    return {node, results};
  }
  static std::optional<std::vector<Dim>> TakeElements(TypeContext& context) {
    return std::move(context.elements_);
  }
};

namespace {

using internal::TypeContextAccess;
using Types = std::vector<Type>;

// Loop bodies and functions are visited more than once. Nested, that would be
// exponential, so past these bounds inference settles for less.
constexpr int64_t kVisitsPerNode = 16;
constexpr int64_t kSpareVisits = 100'000;
constexpr int kMostCallDepth = 32;

Type WithoutShape(const Type& type) {
  switch (type.kind()) {
    case Type::Kind::kTensor:
      return Type::UnrankedTensor(type.element_type());
    case Type::Kind::kSequence:
      return Type::Sequence(WithoutShape(type.item()));
    case Type::Kind::kOptional:
      return Type::Optional(WithoutShape(type.item()));
    default:
      return {};
  }
}

// Takes a missing element type from the declared type `hint`, but no shape:
// runtimes refuse a wrong element type, and let a wrong shape pass.
Type WithHint(Type type, const Type& hint) {
  if (type.element_type() != ElementType::kUnknown || !hint.is_known())
    return type;
  return RefineType(type, WithoutShape(hint));
}

// `item` stacked along a new axis of unknown size.
Type Stacked(const Type& item, int64_t axis) {
  const int64_t rank = std::ssize(item.dims()) + 1;
  if (!item.rank() || axis < -rank || axis >= rank) {
    return Type::UnrankedTensor(item.element_type());
  }
  Dims dims = DimsOf(item);
  dims.emplace(dims.begin() + (axis < 0 ? axis + rank : axis));
  return Type::Tensor(item.element_type(), std::move(dims));
}

Type Unstacked(const Type& whole, int64_t axis) {
  const std::optional<size_t> index = NormalizeAxis(axis, whole);
  if (!index) return Type::UnrankedTensor(whole.element_type());
  Dims dims = DimsOf(whole);
  dims.erase(dims.begin() + static_cast<ptrdiff_t>(*index));
  return Type::Tensor(whole.element_type(), std::move(dims));
}

Types InputTypes(const Node& node) {
  Types types;
  for (const Value* input : node.inputs()) {
    types.push_back(input ? input->type() : Type());
  }
  return types;
}

// An operand that comes from an unknown operator has its siblings' type.
void ShareElementType(const Node& node) {
  const auto known = [](const Value* input) {
    return input && input->type().element_type() != ElementType::kUnknown;
  };
  const auto sibling = std::ranges::find_if(node.inputs(), known);
  if (sibling == node.inputs().end()) return;
  for (Value* input : node.inputs()) {
    if (input && !known(input) && &input->graph() == &node.graph()) {
      input->set_type(
          input->type().WithElementType((*sibling)->type().element_type()));
    }
  }
}

void SetType(Value& value, Type type) {
  // Each Gather of a chain can double the rank.
  if (std::ssize(type.dims()) > value.graph().module().limits().rank)
    type = WithoutShape(type);
  if (!std::ranges::all_of(type.dims(), &Dim::is_never_negative))
    type = WithAnonymousSymbols(type, value);
  value.set_type(std::move(type));
}

// A size that arises within a function may differ from call to call.
void ForgetInnerSizes(Types& results, const Types& arguments) {
  HashSet<Dim> given;
  for (const Type& type : arguments) {
    for (const Dim dim : type.dims())
      dim.Substitute([&](Dim symbol) { return *given.insert(symbol).first; });
  }
  const auto if_given = [&](Dim symbol) {
    return given.contains(symbol) ? symbol : Dim();
  };
  for (Type& type : results)
    type = type.MapDims([&](Dim dim) { return dim.Substitute(if_given); });
}

int64_t CountNodes(const Node& node) {
  int64_t count = 1;
  for (const auto& region : node.regions())
    ForEachNode(*region, [&](const Node&) { ++count; });
  return count;
}

class Inferrer {
 public:
  Inferrer(const Module& module, bool follow_calls, int64_t visits)
      : module_(module), follow_calls_(follow_calls), visits_left_(visits) {}

  void InferModule(const InferenceOptions& options) {
    for (const auto& graph : module_.entry_graphs()) {
      HashSet<Dim> seen;
      for (Value* input : graph->inputs()) {
        const Tensor* fallback = input->initializer();
        Type type = input->declared_type().is_known() || !fallback
                        ? input->declared_type()
                        : Type::UnrankedTensor(fallback->element_type());
        type = type.MapDims(
            [](Dim dim) { return IsPlaceholder(dim) ? Dim() : dim; });
        if (!options.trust_symbols) {
          type = type.MapDims([&](Dim dim) {
            const bool repeats = dim.is_symbolic() && !seen.insert(dim).second;
            return repeats || (!type.is_tensor() && !dim.is_static()) ? Dim()
                                                                      : dim;
          });
        }
        SetType(*input, std::move(type));
      }
      InferNodes(*graph);
    }
    // Callers go first, so each body ends with types that hold for every call.
    auto order = CalleesFirst(module_);
    if (absl::IsInvalidArgument(order.status())) return;
    std::ranges::reverse(order.value());
    for (const Function* function : *order) {
      const auto called = common_arguments_.find(function);
      InferGraph(function->body(), called == common_arguments_.end()
                                       ? Types()
                                       : Types(called->second));
      for (const auto& graph : function->graphs().subspan(1)) {
        InferGraph(*graph, {});
      }
    }
  }

  void InferNode(Node& node) {
    --visits_left_;
    absl::InlinedVector<Type, 2> results(node.outputs().size());
    TypeContext context = TypeContextAccess::Create(node, results);
    if (const Function* callee = module_.FindFunction(node.op())) {
      for (const auto& region : node.regions()) InferGraph(*region, {});
      if (!follow_calls_) return;
      Assign(results, InferCall(*callee, InputTypes(node)));
    } else if (!node.regions().empty()) {
      Assign(results, InferControlFlow(node));
    } else if (const Dialect* dialect = Dialect::Of(node)) {
      const Dialect::Callees callees = dialect->CalleesOf(node);
      if (callees.all.empty()) {
        ApplyRule(context, results);
      } else if (follow_calls_) {
        Assign(results, InferCallees(node, callees));
      } else if (node.output(0) && node.output(0)->type().is_known()) {
        return;
      }
      for (const Value* output : node.outputs()) {
        if (!output) continue;
        Type& result = results[output->index()];
        result = dialect->WithStated(*output, result);
      }
      if (follow_calls_ && callees.loop_body)
        NoteCarried(node, callees, results);
    } else {
      ApplyRule(context, results);
    }
    for (Value* output : node.outputs()) {
      if (!output) continue;
      SetType(*output, WithHint(std::move(results[output->index()]),
                                output->declared_type()));
    }
    if (node.output(0))
      node.output(0)->set_elements(TypeContextAccess::TakeElements(context));
  }

 private:
  static void Assign(std::span<Type> results, Types types) {
    types.resize(results.size());
    std::ranges::move(types, results.begin());
  }

  // A runtime resizes a subgraph's inputs to what it is given.
  Types InferCallees(const Node& node, const Dialect::Callees& callees) {
    Types arguments = InputTypes(node);
    arguments.erase(
        arguments.begin(),
        arguments.begin() + static_cast<ptrdiff_t>(callees.first_argument));
    if (callees.loop_body) {
      const Graph& body = callees.loop_body->body();
      if (!MayFollowCall() || body.outputs().size() != arguments.size())
        return {};
      ++call_depth_;
      InferTrips(body, arguments, 0, arguments.size(), 0);
      --call_depth_;
      return arguments;
    }
    Types results;
    for (const Function* callee : callees.all) {
      Types types = InferCall(*callee, arguments);
      types.resize(node.outputs().size());
      if (!results.empty())
        std::ranges::transform(results, types, types.begin(), CommonType);
      results = std::move(types);
    }
    return results;
  }

  // A loop's subgraphs get its inputs, and then what each trip returns.
  void NoteCarried(const Node& loop, const Dialect::Callees& callees,
                   std::span<const Type> results) {
    Types arguments = InputTypes(loop);
    arguments.resize(results.size());
    std::ranges::transform(arguments, results, arguments.begin(), CommonType);
    for (const Function* callee : callees.all)
      NoteArguments(*callee, arguments);
  }

  void NoteArguments(const Function& callee, Types arguments) {
    if (call_depth_ > 0) return;
    arguments.resize(callee.body().inputs().size());
    Types& common =
        common_arguments_.try_emplace(&callee, arguments).first->second;
    std::ranges::transform(common, arguments, common.begin(), CommonType);
  }

  bool MayFollowCall() const {
    return visits_left_ >= 0 && call_depth_ < kMostCallDepth;
  }

  void ApplyRule(TypeContext& context, std::span<Type> results) const {
    const OpRegistry& registry = OpRegistry::Of(module_);
    const OpInfo* info = registry.Find(context.node().op());
    if (info && info->inputs_share_element_type)
      ShareElementType(context.node());
    if (info && info->infer_types) info->infer_types(context);

    if (registry.schemas() && !results.empty() && !results[0].is_known() &&
        !Dialect::Of(context.node()))
      registry.schemas()->InferTypes(context);
  }

  Types InferNodes(const Graph& graph) {
    for (Node& node : graph.nodes()) InferNode(node);
    Types results;
    for (const GraphOutput& output : graph.outputs()) {
      results.push_back(
          WithHint(output.value().type(), output.declared_type()));
    }
    return results;
  }

  Types InferGraph(const Graph& graph, const Types& arguments) {
    const Dialect* dialect = graph.parent() ? nullptr : Dialect::Of(module_);
    for (Value* input : graph.inputs()) {
      const size_t i = input->index();
      Type type = i < arguments.size() ? arguments[i] : Type();
      if (dialect && !type.rank()) type = dialect->WithStated(*input, type);
      SetType(*input, WithHint(std::move(type), input->declared_type()));
    }
    return InferNodes(graph);
  }

  Types InferCall(const Function& callee, Types arguments) {
    arguments.resize(callee.body().inputs().size());
    NoteArguments(callee, arguments);
    if (const auto last = last_calls_.find(&callee);
        last != last_calls_.end() && last->second.first == arguments) {
      return last->second.second;
    }
    if (!MayFollowCall()) return {};
    ++call_depth_;
    Types results = InferGraph(callee.body(), arguments);
    --call_depth_;
    ForgetInnerSizes(results, arguments);
    last_calls_[&callee] = {std::move(arguments), results};
    return results;
  }

  Types InferControlFlow(const Node& node) {
    const Graph* body =
        node.regions().size() == 1 ? node.region("body") : nullptr;
    std::optional<Types> results;
    if (body && node.op() == ops::kLoop) results = InferLoop(node, *body);
    if (body && node.op() == ops::kScan) results = InferScan(node, *body);
    if (results) return *std::move(results);

    for (const auto& region : node.regions()) {
      Types types = InferGraph(*region, {});
      if (results) {
        types.resize(results->size());
        std::ranges::transform(*results, types, types.begin(), CommonType);
      }
      results = std::move(types);
    }
    return node.op() == ops::kIf && results ? *std::move(results) : Types();
  }

  // Widens `count` carried arguments, from `first` on, until one trip keeps
  // their types. The body returns them from `first_result` on.
  Types InferTrips(const Graph& body, Types& arguments, size_t first,
                   size_t count, size_t first_result) {
    const std::span<Type> carried = std::span(arguments).subspan(first, count);
    while (true) {
      const bool give_up = visits_left_ < 0;
      if (give_up) std::ranges::fill(carried, Type());
      Types results = InferGraph(body, arguments);
      bool stable = true;
      for (size_t i = 0; i < count; ++i) {
        Type wider = CommonType(carried[i], results[first_result + i]);
        // A carried value may change its shape, but not its element type.
        if (carried[i].is_tensor() && !wider.is_known()) {
          wider = Type::UnrankedTensor(carried[i].element_type());
        }
        stable &= wider == carried[i];
        carried[i] = std::move(wider);
      }
      if (stable || give_up) return results;
    }
  }

  std::optional<Types> InferLoop(const Node& node, const Graph& body) {
    Types arguments = InputTypes(node);
    if (arguments.size() < 2 || body.outputs().size() + 1 < arguments.size()) {
      return std::nullopt;
    }
    const size_t carried = arguments.size() - 2;
    // ONNX Runtime gives the trip's number the rank that the body declares.
    arguments[0] =
        !body.inputs().empty() && body.inputs()[0]->declared_type().rank() == 0
            ? Type::Tensor(ElementType::kI64, {})
            : Type::UnrankedTensor(ElementType::kI64);
    arguments[1] = Type::UnrankedTensor(ElementType::kBool);
    const Types trip = InferTrips(body, arguments, 2, carried, 1);
    Types results(arguments.begin() + 2, arguments.end());
    for (size_t i = 1 + carried; i < trip.size(); ++i) {
      results.push_back(Stacked(trip[i], 0));
    }
    return results;
  }

  std::optional<Types> InferScan(const Node& node, const Graph& body) {
    const Attributes& attributes = node.attributes();
    Types arguments = InputTypes(node);
    const auto scanned = attributes.GetOr<int64_t>("num_scan_inputs", -1);
    auto input_axes = attributes.GetOr<Ints>("scan_input_axes", {});
    auto output_axes = attributes.GetOr<Ints>("scan_output_axes", {});
    // Opset 8's Scan has a batch axis as well.
    if (node.graph().opset() < 9 || !input_axes || !output_axes || !scanned ||
        *scanned < 0 || *scanned > std::ssize(arguments)) {
      return std::nullopt;
    }
    const size_t carried = arguments.size() - *scanned;
    if (body.outputs().size() < carried) return std::nullopt;
    input_axes->resize(*scanned);
    output_axes->resize(body.outputs().size() - carried);
    for (size_t i = carried; i < arguments.size(); ++i) {
      arguments[i] = Unstacked(arguments[i], (*input_axes)[i - carried]);
    }
    Types results = InferTrips(body, arguments, 0, carried, 0);
    for (size_t i = 0; i < results.size(); ++i) {
      results[i] = i < carried
                       ? arguments[i]
                       : Stacked(results[i], (*output_axes)[i - carried]);
    }
    return results;
  }

  const Module& module_;
  const bool follow_calls_;
  int64_t visits_left_;
  int call_depth_ = 0;
  HashMap<const Function*, Types> common_arguments_;
  HashMap<const Function*, std::pair<Types, Types>> last_calls_;
};

}  // namespace

void InferTypes(Module& module, const InferenceOptions& options) {
  const auto size = static_cast<int64_t>(module.num_nodes());
  Inferrer(module, true, kSpareVisits + kVisitsPerNode * size)
      .InferModule(options);
}

void InferTypes(Node& node) {
  Inferrer(node.graph().module(), false, kVisitsPerNode * CountNodes(node))
      .InferNode(node);
}

}  // namespace graphir
