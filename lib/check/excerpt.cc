#include "lib/check/excerpt.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "graphir/ir/clone.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/check/roles.h"
#include "lib/support/errors.h"

namespace graphir::check {
namespace {

constexpr int64_t kLargestKeptSize = 8;
constexpr double kShrinkAboveElements = 1 << 13;
constexpr int kMostConnectingNodes = 512;

std::optional<Tensor> DataOf(const Value& value) {
  if (std::optional<Tensor> data = ViewKnown(value)) return data;
  // Views decline a quantised constant. Its copy here keeps its scales.
  if (value.kind() == Value::Kind::kConstant && !value.is_pinned() &&
      !IsPlain(value) && value.initializer())
    return *value.initializer();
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

void ForEachNodeWithin(const Node& node,
                       const std::function<void(const Node&)>& visit) {
  visit(node);
  for (const auto& region : node.regions()) ForEachNode(*region, visit);
}

void CloneCallees(std::vector<const Node*> callers, Module& module) {
  while (!callers.empty()) {
    const Node& caller = *callers.back();
    callers.pop_back();
    ForEachCallee(caller, [&](const Function& callee) {
      if (module.FindFunction(callee.op())) return;
      Cloner().Clone(callee, module);
      ForEachNode(callee.body(),
                  [&](const Node& node) { callers.push_back(&node); });
    });
  }
}

// A short list is more likely a bound for each channel, or a Resize's scales,
// whose exact numbers matter.
bool IsWeight(const Tensor& data) {
  constexpr int64_t kMostElementsOfParameter = 5;
  return data.num_elements() > kMostElementsOfParameter &&
         IsFloat(data.element_type());
}

// No rewrite relies on what a whole layer makes of its input.
bool HasLargeWeights(const Node& node) {
  constexpr int64_t kLeastElements = 1 << 16;
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input && input->initializer() &&
           input->initializer()->num_elements() >= kLeastElements;
  });
}

bool HasNewWeights(const Graph& replacement) {
  const auto holds_floats = [](const Value& constant) {
    const Tensor* data = constant.initializer();
    return data && data->num_elements() > 1 && IsFloat(data->element_type());
  };
  return std::ranges::any_of(replacement.constants(), holds_floats);
}

// Unique names for messages: the model's own, with a suffix where they clash.
class Names {
 public:
  std::string For(const Value& value, std::string_view fallback) {
    const std::string stem(value.name().empty() ? fallback : value.name());
    std::string name = stem;
    while (!taken_.insert(name).second)
      name = absl::StrCat(stem, "_", ++num_clashes_);
    return name;
  }

 private:
  HashSet<std::string> taken_;
  int64_t num_clashes_ = 0;
};

// A value that an unknown operator computes is tried as a float32 tensor.
Type WithAssumedElements(const Type& type) {
  if (type.element_type() != ElementType::kUnknown) return type;
  return type.WithElementType(ElementType::kF32);
}

}  // namespace

Excerpt::Excerpt(const PendingRewrite& rewrite, Detail detail)
    : rewrite_(rewrite),
      detail_(std::move(detail)),
      stand_ins_(detail_.shrunk_sizes),
      // New weights are computed from the old ones, so those must not vary.
      keeps_weights_(detail_.keeps_weights ||
                     HasNewWeights(rewrite.replacement)) {
  std::vector<const Node*> covered;
  for (const uint32_t id : rewrite.covered) {
    const Node* node = rewrite.graph.module().FindNode(id);
    if (node && &node->graph() == &rewrite.graph) covered.push_back(node);
  }
  Collect(std::move(covered));
  if (!detail_.keeps_connections) return;
  const size_t num_covered = num_old_nodes_;
  Collect(WithConnections());
  has_connections_ = num_old_nodes_ > num_covered;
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
  // Most nodes have one result, and at most one operand that is a leaf.
  leaves_.reserve(nodes_.size());
  numbers_.reserve(2 * nodes_.size());
  for (const Node* node : nodes_) {
    ForEachOperand(*node, [&](const Value& operand) { AddLeaf(operand); });
    for (const Value* output : node->outputs()) {
      if (output) numbers_.emplace(output, numbers_.size());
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
  const bool is_weight = data && IsWeight(*data);
  const bool varies =
      is_weight ? !keeps_weights_ : data && stand_ins_.Apply(*data);
  leaves_.push_back({&value, std::move(data), varies, is_weight && varies});
}

std::vector<const Node*> Excerpt::WithConnections() const {
  std::vector<const Node*> nodes(nodes_.begin(),
                                 nodes_.begin() + num_old_nodes_);
  HashMap<const Node*, bool> connects;
  int budget = kMostConnectingNodes;
  // Whether `value` is computed from a value of the excerpt that varies.
  const std::function<bool(const Value&)> is_derived = [&](const Value& value) {
    const Node* node = value.producer();
    if (!node || &node->graph() != &rewrite_.graph || DataOf(value))
      return false;
    if (const auto it = connects.find(node); it != connects.end())
      return it->second;
    if (--budget < 0 || HasLargeWeights(*node)) return false;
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

bool Excerpt::has_weights_as_inputs() const {
  return std::ranges::any_of(leaves_, &Leaf::is_weight_input);
}

bool Excerpt::has_unranked_input() const {
  return std::ranges::any_of(leaves_, [](const Leaf& leaf) {
    return !leaf.data && !leaf.value->type().rank();
  });
}

double Excerpt::CountElements() const {
  const auto count_elements = [](const Value* value) {
    double count = value ? 1 : 0;
    for (const Dim dim : value ? value->type().dims() : std::span<const Dim>())
      count *= dim.is_static() ? dim.size() : kLargestKeptSize;
    return count;
  };
  double num_elements = 0;
  for (const Leaf& leaf : leaves_) num_elements += count_elements(leaf.value);
  for (const Node* node : nodes_)
    num_elements = std::max(num_elements, count_elements(node->output(0)));
  return num_elements;
}

std::vector<int64_t> Excerpt::SizesWorthShrinking() const {
  if (CountElements() <= kShrinkAboveElements) return {};

  // How often each size stands before an input's last axis.
  std::map<int64_t, int, std::greater<>> counts;
  for (const Leaf& leaf : leaves_) {
    const Type& type = leaf.value->type();
    if (!leaf.is_input() || LengthOfShapeTensor(type)) continue;
    for (const Dim& dim : type.dims()) {
      if (dim.size() > kLargestKeptSize)
        counts[dim.size()] += &dim == &type.dims().back() || leaf.data ? 0 : 1;
    }
  }
  for (const Leaf& leaf : leaves_) {
    if (!leaf.data || leaf.varies) continue;
    std::erase_if(counts, [&](const auto& entry) {
      return std::ranges::count(leaf.data->dims(), entry.first) > 0;
    });
  }
  std::vector<int64_t> sizes(std::views::keys(counts).begin(),
                             std::views::keys(counts).end());
  std::ranges::stable_sort(sizes, std::greater(),
                           [&](int64_t size) { return counts[size]; });
  return sizes;
}

ElementType Excerpt::NarrowedTo(const Value& value) {
  constexpr int kMostCasts = 8;
  const ElementType own = value.type().element_type();
  ElementType narrow = ElementType::kUnknown;
  int num_casts = 0;
  for (const Use& use : value.uses()) {
    const std::optional<CastView> cast =
        use.user() && use.user()->op() == ops::kCast ? ViewCast(*use.user())
                                                     : std::nullopt;
    if (!cast || cast->to == own || !HoldsEvery(own, cast->to) ||
        (narrow != ElementType::kUnknown && cast->to != narrow) ||
        ++num_casts > kMostCasts)
      return ElementType::kUnknown;
    narrow = cast->to;
  }
  return narrow;
}

// Unknown sizes are named by their place from the end, so that they broadcast.
Type Excerpt::InputType(const Leaf& leaf) const {
  const Type& whole = leaf.data ? leaf.data->type() : leaf.value->type();
  const bool is_sequence = whole.kind() == Type::Kind::kSequence;
  const Type& type = is_sequence ? whole.item() : whole;
  if (type.is_known() && !type.is_tensor()) return whole;
  std::vector<Dim> dims(type.dims().begin(), type.dims().end());
  dims.resize(type.rank().value_or(detail_.assumed_rank));
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    if (!dims[axis].is_never_negative()) {
      dims[axis] = Dim::Symbol(absl::StrCat("axis -", dims.size() - axis));
    } else if (!LengthOfShapeTensor(type)) {
      dims[axis] = stand_ins_.Apply(dims[axis]);
    }
  }
  const Type tensor =
      WithAssumedElements(Type::Tensor(type.element_type(), std::move(dims)));
  return is_sequence ? Type::Sequence(tensor) : tensor;
}

// Whether `value` is a shape tensor that a node of the excerpt takes as sizes.
bool Excerpt::IsUsedAsSizes(const Value& value) const {
  return LengthOfShapeTensor(value.type()) &&
         std::ranges::any_of(nodes_, [&](const Node* node) {
           return (node->input(0) == &value && TakesSizes(*node, 0)) ||
                  (node->input(1) == &value && TakesSizes(*node, 1));
         });
}

std::vector<std::string> Excerpt::InputNames() const {
  Names taken;
  std::vector<std::string> names;
  for (const Leaf& leaf : leaves_) {
    if (leaf.is_input()) names.push_back(taken.For(*leaf.value, "x"));
  }
  return names;
}

InputSpace Excerpt::MakeSpace() const {
  InputSpace space;
  for (const auto& [size, symbol] : stand_ins_.symbols())
    space.AddSymbol({symbol, size});
  const std::vector<std::string> names = InputNames();
  for (const Leaf& leaf : leaves_) {
    if (!leaf.is_input()) continue;
    const Value& value = *leaf.value;
    InputSpec input{names[space.inputs().size()], InputType(leaf)};
    if (leaf.data) {
      input.elements = stand_ins_.Apply(*leaf.data);
      if (!input.elements) input.weights = leaf.data;
    } else if (value.elements() || IsUsedAsSizes(value)) {
      input.elements =
          value.elements()
              ? *value.elements()
              : std::vector<Dim>(LengthOfShapeTensor(value.type()).value_or(0));
      for (Dim& element : *input.elements) element = stand_ins_.Apply(element);
    }
    space.AddInput(std::move(input));
  }
  return space;
}

Module Excerpt::BuildSide(const InputSpace& space, bool is_after) const {
  // The replacement may use what old nodes compute.
  HashSet<const Value*> needed;
  for (const auto& [old, with] : rewrite_.values)
    needed.insert(is_after ? with : old);
  std::vector<const Node*> kept;
  for (const Node* node : std::views::reverse(nodes_)) {
    // An old node that fails makes the source fail, whether it is used or not.
    const bool is_old = &node->graph() == &rewrite_.graph;
    if ((is_after || !is_old) &&
        std::ranges::none_of(node->outputs(), [&](const Value* output) {
          return needed.contains(output);
        }))
      continue;
    kept.push_back(node);
    ForEachOperand(*node, [&](const Value& value) { needed.insert(&value); });
  }

  const Module& whole = rewrite_.graph.module();
  Module module;
  module.set_op_registry(whole.op_registry());
  module.limits() = whole.limits();
  module.opsets() = whole.opsets();
  Graph& graph = module.main();
  Cloner cloner;
  auto input = space.inputs().begin();
  for (const Leaf& leaf : leaves_) {
    const Value& value = *leaf.value;
    Value* copy = nullptr;
    if (leaf.is_input()) {
      copy = &graph.AddInput(input->key, input->type);
      ++input;
    } else if (leaf.data && needed.contains(&value)) {
      copy = &graph.AddConstant(*leaf.data, value.name());
      const ElementType element = value.type().element_type();
      if (IsFloat(element) && leaf.data->element_type() != element) {
        copy = Builder(graph).Call(ops::kCast, {copy}, {{"to", element}});
        if (!module.opsets().Find("")) module.opsets().Set("", kNewestOpset);
      }
    }
    if (!copy) continue;
    copy->set_notes(value.notes());
    cloner.Map(value, *copy);
  }
  std::vector<const Node*> all;
  for (const Node* node : std::views::reverse(kept)) {
    ForEachNodeWithin(*node, [&](const Node& each) { all.push_back(&each); });
    cloner.Clone(*node, Builder(graph));
  }
  for (const Node* node : all) {
    const std::string& domain = node->op().domain();
    module.opsets().Set(domain, rewrite_.graph.opset(domain).value_or(1));
  }
  CloneCallees(std::move(all), module);
  Names names;
  for (const auto& [old, with] : rewrite_.values) {
    Value* result = cloner.CopyOf(is_after ? with : old);
    if (const ElementType to = NarrowedTo(*old); to != ElementType::kUnknown)
      result = Builder(graph).Call(ops::kCast, {result}, {{"to", to}});
    graph.AddOutput(*result).set_name(names.For(*old, "y"));
  }
  InferTypes(module);
  return module;
}

absl::StatusOr<Sides> Excerpt::Build() const {
  bool has_parameter = false;
  for (const Node* node : nodes_) {
    ForEachNodeWithin(*node, [&](const Node& each) {
      has_parameter |= each.attributes().HasParameter();
    });
  }
  if (has_parameter) return Invalid("it depends on its function's caller");
  InputSpace space = MakeSpace();
  for (const InputSpec& input : space.inputs())
    GRAPHIR_RETURN_IF_ERROR(input.CheckCanBeMadeUp());
  Sides sides{BuildSide(space, /*is_after=*/false),
              BuildSide(space, /*is_after=*/true), std::move(space)};
  GRAPHIR_RETURN_IF_ERROR(sides.space.Study(sides.before));
  GRAPHIR_RETURN_IF_ERROR(sides.space.Study(sides.after));
  return sides;
}

}  // namespace graphir::check
