#include "lib/pass/excerpt.h"

#include <algorithm>
#include <functional>

#include "graphir/ops/views.h"
#include "graphir/text/printer.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

constexpr int64_t kLargestKeptSize = 8;
constexpr int64_t kShrinkAbove = int64_t{1} << 14;
constexpr int64_t kMostElements = int64_t{1} << 24;
constexpr size_t kMostKeyBytes = 4096;
constexpr int kMostConnectingNodes = 512;
constexpr size_t kAssumedRank = 3;

std::optional<Tensor> DataOf(const Value& value) {
  if (std::optional<Tensor> data = ViewConstant(value)) return data;
  const std::optional<ScalarView> scalar = ViewScalar(value);
  if (!scalar) return std::nullopt;
  // A constant that went through a narrower type is only as exact as that.
  ElementType element = value.type().element_type();
  for (const ElementType narrow : {ElementType::kF16, ElementType::kBF16}) {
    if (scalar->relative_error == Epsilon(narrow) &&
        RoundTo(narrow, scalar->number) == scalar->number)
      element = narrow;
  }
  return Tensor::FromDoubles(element, std::vector<int64_t>(scalar->rank, 1),
                             {&scalar->number, 1});
}

absl::Status CheckSelfContained(const Node& node) {
  const auto is_parameter = [](const NamedAttribute& a) {
    return a.value.kind() == AttributeKind::kParameter;
  };
  if (!node.regions().empty()) return Invalid("it has a region");
  if (node.graph().module().FindFunction(node.op()))
    return Invalid("it calls a function");
  if (std::ranges::any_of(node.attributes(), is_parameter))
    return Invalid("it depends on its function's caller");
  return absl::OkStatus();
}

}  // namespace

Excerpt::Excerpt(const PendingRewrite& rewrite, Detail detail)
    : rewrite_(rewrite), detail_(detail) {
  std::vector<const Node*> covered;
  for (const uint32_t id : rewrite.covered) {
    const Node* node = rewrite.graph.module().FindNode(id);
    if (node && &node->graph() == &rewrite.graph) covered.push_back(node);
  }
  Collect(std::move(covered));
  if (detail == Detail::kExact) Collect(WithConnections());
}

void Excerpt::Collect(std::vector<const Node*> old_nodes) {
  std::ranges::sort(
      old_nodes, [](const Node* a, const Node* b) { return a->IsBefore(*b); });
  old_nodes.erase(std::unique(old_nodes.begin(), old_nodes.end()),
                  old_nodes.end());
  nodes_ = std::move(old_nodes);
  num_old_nodes_ = nodes_.size();
  for (const Node& node : rewrite_.replacement.nodes()) nodes_.push_back(&node);
  leaves_.clear();
  numbers_.clear();
  num_old_values_ = 0;
  for (const Node* node : nodes_) {
    for (const Value* input : node->inputs()) {
      if (input) AddLeaf(*input);
    }
    for (const Value* output : node->outputs()) {
      if (!output) continue;
      numbers_.emplace(output, numbers_.size());
      num_old_values_ += &node->graph() == &rewrite_.graph ? 1 : 0;
    }
  }
  for (const auto& [old, with] : rewrite_.values) {
    AddLeaf(*old);
    AddLeaf(*with);
  }
}

void Excerpt::AddLeaf(const Value& value) {
  if (!numbers_.emplace(&value, numbers_.size()).second) return;
  std::optional<Tensor> data = DataOf(value);
  if (detail_ == Detail::kGeneral && data && data->num_elements() > 1 &&
      IsFloat(data->element_type()))
    data.reset();
  leaves_.push_back({&value, std::move(data)});
}

std::vector<const Node*> Excerpt::WithConnections() const {
  std::vector<const Node*> nodes(nodes_.begin(),
                                 nodes_.begin() + num_old_nodes_);
  absl::flat_hash_map<const Node*, bool> connects;
  int budget = kMostConnectingNodes;
  // Whether `value` is computed from a value of the excerpt that varies.
  const std::function<bool(const Value&)> is_derived = [&](const Value& value) {
    const Node* node = value.producer();
    if (!node || &node->graph() != &rewrite_.graph || DataOf(value))
      return false;
    if (const auto it = connects.find(node); it != connects.end())
      return it->second;
    if (--budget < 0) return false;
    bool derived = false;
    for (const Value* input : node->inputs()) {
      if (input)
        derived |=
            numbers_.contains(input) ? !DataOf(*input) : is_derived(*input);
    }
    if (derived) nodes.push_back(node);
    return connects[node] = derived;
  };
  for (const Leaf& leaf : leaves_) is_derived(*leaf.value);
  return nodes;
}

std::optional<std::string> Excerpt::Key() const {
  std::string key =
      absl::StrCat(rewrite_.graph.opset().value_or(0), " ", num_old_nodes_);
  const auto add = [&](std::string_view part) {
    absl::StrAppend(&key, " ", part.size(), ":", part);
  };
  const auto add_value = [&](const Value* value) {
    absl::StrAppend(&key, " %", value ? numbers_.at(value) + 1 : 0);
  };
  for (const auto& [value, data] : leaves_) {
    if (data && (data->bytes().size() > kMostKeyBytes || !data->is_numeric()))
      return std::nullopt;
    add_value(value);
    add((data ? data->type() : value->type()).ToString());
    add(data ? data->bytes() : "an input.");
  }
  for (const Node* node : nodes_) {
    if (!CheckSelfContained(*node).ok()) return std::nullopt;
    add(node->op().domain());
    add(node->op().name());
    std::ranges::for_each(node->inputs(), add_value);
    key += "=";
    std::ranges::for_each(node->outputs(), add_value);
    for (const NamedAttribute& attribute : node->attributes()) {
      const std::string text = Describe(attribute.value);
      if (text.find("{...}") != std::string::npos) return std::nullopt;
      add(attribute.name);
      add(text);
    }
  }
  for (const auto& [old, with] : rewrite_.values) {
    add_value(old);
    add_value(with);
  }
  return key;
}

int64_t Excerpt::NumInputElements(bool shrink) const {
  double total = 0;
  for (const Leaf& leaf : leaves_) {
    double count = 1;
    const Type type = InputType(leaf.value->type(), shrink && !leaf.data);
    for (const Dim& dim : type.dims())
      count *= dim.is_static() ? dim.size() : kLargestKeptSize;
    total += count;
  }
  return static_cast<int64_t>(std::min(total, 1e18));
}

// Unknown sizes are named by their place from the end, so that they broadcast.
Type Excerpt::InputType(const Type& type, bool shrink) const {
  if (!type.is_tensor()) return type;
  std::vector<Dim> dims(type.dims().begin(), type.dims().end());
  dims.resize(type.rank().value_or(kAssumedRank));
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    Dim& dim = dims[axis];
    if (shrink && dim.size() > kLargestKeptSize) {
      dim = Dim::Symbol(absl::StrCat("size ", dim.size()));
    } else if (!dim.is_static() && !dim.is_symbol()) {
      dim = Dim::Symbol(absl::StrCat("axis -", dims.size() - axis));
    }
  }
  return Type::Tensor(type.element_type(), std::move(dims));
}

absl::StatusOr<Module> Excerpt::Build() const {
  const bool shrink =
      detail_ == Detail::kGeneral && NumInputElements(false) > kShrinkAbove;
  if (NumInputElements(shrink) > kMostElements)
    return Invalid("its inputs are too large");
  Module module;
  module.set_op_registry(rewrite_.graph.module().op_registry());
  Graph& graph = module.main();
  std::vector<Value*> copies(numbers_.size());
  const auto copy_of = [&](const Value* value) -> Value*& {
    return copies[numbers_.at(value)];
  };
  for (const auto& [value, data] : leaves_) {
    copy_of(value) = data ? &graph.AddConstant(*data)
                          : &graph.AddInput(absl::StrCat(numbers_.at(value)),
                                            InputType(value->type(), shrink));
  }
  for (const Node* node : nodes_) {
    if (absl::Status status = CheckSelfContained(*node); !status.ok())
      return status;
    const std::string& domain = node->op().domain();
    module.opsets().Set(domain, rewrite_.graph.opset(domain).value_or(1));
    NodeSpec spec{node->op(), {}, node->attributes(), node->outputs().size()};
    for (const Value* input : node->inputs())
      spec.inputs.push_back(input ? copy_of(input) : nullptr);
    Node& copy = graph.AddNode(std::move(spec));
    for (size_t i = 0; i < node->outputs().size(); ++i) {
      if (node->output(i)) {
        copy_of(node->output(i)) = copy.output(i);
      } else {
        copy.OmitOutput(i);
      }
    }
  }
  for (size_t i = 0; i < rewrite_.values.size(); ++i) {
    graph.AddOutput(*copy_of(rewrite_.values[i].first))
        .set_name(absl::StrCat("old", i));
    graph.AddOutput(*copy_of(rewrite_.values[i].second))
        .set_name(absl::StrCat("new", i));
  }
  return module;
}

}  // namespace graphir
