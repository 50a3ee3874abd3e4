#include "graphir/ops/inference.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"

namespace graphir {
namespace {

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

// Runtimes refuse a wrong element type, so that is never stale. They let a
// wrong shape pass.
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
  std::vector<Dim> dims(item.dims().begin(), item.dims().end());
  dims.emplace(dims.begin() + (axis < 0 ? axis + rank : axis));
  return Type::Tensor(item.element_type(), std::move(dims));
}

Type Unstacked(const Type& whole, int64_t axis) {
  const std::optional<size_t> index = NormalizeAxis(axis, whole);
  if (!index) return Type::UnrankedTensor(whole.element_type());
  std::vector<Dim> dims(whole.dims().begin(), whole.dims().end());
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

class Inferrer {
 public:
  Inferrer(const Module& module, bool follow_calls)
      : module_(module),
        follow_calls_(follow_calls),
        visits_left_(kSpareVisits + kVisitsPerNode * static_cast<int64_t>(
                                                         module.num_nodes())) {}

  void InferModule() {
    for (const auto& graph : module_.entry_graphs()) {
      for (Value* input : graph->inputs()) {
        const Tensor* fallback = input->initializer();
        input->set_type(input->declared_type().is_known() || !fallback
                            ? input->declared_type()
                            : Type::UnrankedTensor(fallback->element_type()));
      }
      InferNodes(*graph);
    }
    // Callers go first, so each body ends with types that hold for every call.
    auto order = CalleesFirst(module_);
    if (!order.ok()) return;
    std::ranges::reverse(*order);
    for (const Function* function : *order) {
      const Types arguments = common_arguments_[function];
      InferGraph(function->body(), arguments);
      for (const auto& graph : function->graphs().subspan(1)) {
        InferGraph(*graph, {});
      }
    }
  }

  void InferNode(Node& node) {
    --visits_left_;
    absl::InlinedVector<Type, 2> results(node.outputs().size());
    if (const Function* callee = module_.FindFunction(node.op())) {
      for (const auto& region : node.regions()) InferGraph(*region, {});
      Assign(results, InferCall(node, *callee));
    } else if (!node.regions().empty()) {
      Assign(results, InferControlFlow(node));
    } else {
      ApplyRule(node, results);
    }
    for (Value* output : node.outputs()) {
      if (!output) continue;
      output->set_type(WithHint(std::move(results[output->index()]),
                                output->declared_type()));
    }
  }

 private:
  static void Assign(std::span<Type> results, Types types) {
    types.resize(results.size());
    std::ranges::move(types, results.begin());
  }

  void ApplyRule(const Node& node, std::span<Type> results) const {
    const OpRegistry& registry = OpRegistry::Of(module_);
    const OpInfo* info = registry.Find(node.op());
    if (info && info->inputs_share_element_type) ShareElementType(node);
    TypeContext context(node, results);
    if (info && info->infer_types) {
      info->infer_types(context);
    } else if (registry.schemas()) {
      registry.schemas()->InferTypes(context);
    }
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
    for (Value* input : graph.inputs()) {
      const size_t i = input->index();
      input->set_type(WithHint(i < arguments.size() ? arguments[i] : Type(),
                               input->declared_type()));
    }
    return InferNodes(graph);
  }

  Types InferCall(const Node& call, const Function& callee) {
    if (!follow_calls_) return {};
    Types arguments = InputTypes(call);
    arguments.resize(callee.body().inputs().size());
    if (call_depth_ == 0) {
      Types& common =
          common_arguments_.try_emplace(&callee, arguments).first->second;
      std::ranges::transform(common, arguments, common.begin(), CommonType);
    }
    if (const auto last = last_calls_.find(&callee);
        last != last_calls_.end() && last->second.first == arguments) {
      return last->second.second;
    }
    if (visits_left_ < 0 || call_depth_ == kMostCallDepth) return {};
    ++call_depth_;
    Types results = InferGraph(callee.body(), arguments);
    --call_depth_;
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
    arguments[0] = Type::UnrankedTensor(ElementType::kI64);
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
    using Ints = std::vector<int64_t>;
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
  absl::flat_hash_map<const Function*, Types> common_arguments_;
  absl::flat_hash_map<const Function*, std::pair<Types, Types>> last_calls_;
};

}  // namespace

void InferTypes(Module& module) { Inferrer(module, true).InferModule(); }

void InferTypes(Node& node) {
  Inferrer(node.graph().module(), false).InferNode(node);
}

}  // namespace graphir
