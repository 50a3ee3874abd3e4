#include "lib/pass/excerpt.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "graphir/eval/inputs.h"
#include "graphir/ir/clone.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/views.h"
#include "graphir/support/status.h"
#include "lib/eval/cpu/array.h"
#include "lib/ir/limits.h"
#include "lib/pass/key_writer.h"
#include "lib/pass/mask_inputs.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

constexpr int64_t kLargestKeptSize = 8;
constexpr int64_t kShrinkAbove = int64_t{1} << 14;
constexpr int64_t kMostElements = int64_t{1} << 24;
constexpr int kMostConnectingNodes = 512;
constexpr size_t kAssumedRank = 3;
// Enough for a loop to have a first, a middle and a last trip.
constexpr int64_t kLeastSize = 3;
// Past this many symbols their sizes repeat, and so stay small.
constexpr int64_t kDistinctSizes = 8;
// Keeps a sum over a thousand weights of size 1 near 1.
constexpr double kFaintInputScale = 1.0 / 64;

std::optional<Tensor> DataOf(const Value& value) {
  if (std::optional<Tensor> data = ViewKnown(value)) return data;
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

bool HasParameter(const Node& node) {
  const auto is_parameter = [](const NamedAttribute& a) {
    return a.value.kind() == AttributeKind::kParameter;
  };
  return std::ranges::any_of(node.attributes(), is_parameter);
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

bool IsWeight(const Tensor& data) {
  return data.num_elements() > 1 && IsFloat(data.element_type());
}

std::optional<ElementType> CoarsestWeightType(const Graph& graph) {
  std::optional<ElementType> coarsest;
  for (const Value& constant : graph.constants()) {
    const ElementType element = constant.type().element_type();
    if (constant.initializer() && IsWeight(*constant.initializer()) &&
        (!coarsest || Epsilon(element) > Epsilon(*coarsest)))
      coarsest = element;
  }
  return coarsest;
}

Tensor Faint(const Tensor& data) {
  std::vector<double> numbers(data.num_elements());
  for (int64_t i = 0; i < data.num_elements(); ++i)
    numbers[i] = kFaintInputScale * data.DoubleAt(i);
  return Tensor::FromDoubles(data.element_type(), data.dims(), numbers);
}

// Numbers symbols in the order they are met.
class SymbolNumbers {
 public:
  int64_t operator()(Dim symbol) {
    return numbers_.try_emplace(symbol, numbers_.size()).first->second;
  }

 private:
  HashMap<Dim, int64_t> numbers_;
};

}  // namespace

Excerpt::Excerpt(const PendingRewrite& rewrite, Detail detail)
    : rewrite_(rewrite),
      detail_(detail),
      new_weight_type_(CoarsestWeightType(rewrite.replacement)) {
  std::vector<const Node*> covered;
  for (const uint32_t id : rewrite.covered) {
    const Node* node = rewrite.graph.module().FindNode(id);
    if (node && &node->graph() == &rewrite.graph) covered.push_back(node);
  }
  Collect(std::move(covered));
  if (detail == Detail::kConnected) Collect(WithConnections());
  if (!has_attention()) return;
  const HashSet<const Value*> masks = ValuesBehindMasks(nodes_);
  implied_sizes_ = ImpliedSizes(std::span(nodes_).first(num_old_nodes_), masks);
  for (const auto& [value, data] : leaves_) {
    if (masks.contains(value) && !DataOf(*value) && !value->elements())
      masks_.push_back(value);
    // The heads must still divide the channels.
    if (!data && !value->type().dims().empty())
      kept_sizes_.insert(value->type().dims().back().size());
  }
}

bool Excerpt::has_attention() const {
  return std::ranges::any_of(nodes_,
                             [](const Node* n) { return IsAttention(*n); });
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
    ForEachOperand(*node, [&](const Value& operand) { AddLeaf(operand); });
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
  // New weights are made from the old ones, which no others can stand for.
  if (detail_ == Detail::kGeneral && !new_weight_type_ && data &&
      IsWeight(*data))
    data.reset();
  if (data) {
    kept_sizes_.insert(data->dims().begin(), data->dims().end());
    if (const auto sizes = ViewInts(value))
      kept_sizes_.insert(sizes->begin(), sizes->end());
  }
  leaves_.push_back({&value, std::move(data)});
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
  KeyWriter key;
  key.Add(rewrite_.graph.opset().value_or(0), Shrinks(), num_old_nodes_,
          leaves_.size(), nodes_.size());
  const auto add_value = [&](const Value* value) {
    key.Add(value ? numbers_.at(value) + 1 : 0);
    if (!value) return;
    // In Circle, a result's type and encoding are part of what is computed.
    const auto& fields = value->notes().format_fields;
    key.Add(value->type().element_type(), fields.size());
    for (const auto& [name, field] : fields) key.AddText(field);
  };
  SymbolNumbers symbols;
  const auto rename = [&](Dim symbol) {
    return Dim::Symbol(absl::StrCat(symbols(symbol)));
  };
  ForEachInputDim([&](Dim dim) {
    if (dim.is_symbol()) return key.Add('s', symbols(dim));
    if (!dim.is_symbolic()) return key.Add('n', dim.size());
    key.Add('f');
    key.AddText(dim.Substitute(rename).ToString());
  });
  key.Add(';');
  for (const auto& [value, data] : leaves_) {
    if (data && (data->num_elements() > kMostElements || !data->is_numeric()))
      return std::nullopt;
    add_value(value);
    if (data) {
      key.Add('d');
      key.AddData(*data);
      continue;
    }
    const Type& type = value->type();
    key.Add(value->elements()                   ? 'e'
            : std::ranges::count(masks_, value) ? 'm'
                                                : 'i',
            type.kind(), type.dims().size());
    key.AddText(type.rank() ? "" : type.ToString());
  }
  for (const Node* node : nodes_) {
    if (!node->regions().empty() || HasParameter(*node)) return std::nullopt;
    key.AddText(node->op().domain());
    key.AddText(node->op().name());
    key.AddText(node->op().overload());
    for (const auto values : {node->inputs(), node->outputs()}) {
      key.Add(values.size());
      std::ranges::for_each(values, add_value);
    }
    key.Add(node->attributes().size());
    for (const NamedAttribute& attribute : node->attributes()) {
      if (!key.AddAttribute(attribute)) return std::nullopt;
    }
  }
  for (const auto& [old, with] : rewrite_.values) {
    add_value(old);
    add_value(with);
  }
  return std::move(key).bytes();
}

void Excerpt::ForEachInputDim(const std::function<void(Dim)>& visit) const {
  for (const auto& [value, data] : leaves_) {
    if (data) continue;
    std::ranges::for_each(value->type().dims(), visit);
    if (value->elements()) std::ranges::for_each(*value->elements(), visit);
  }
}

bool Excerpt::Shrinks() const {
  return detail_ == Detail::kGeneral && NumInputElements(false) > kShrinkAbove;
}

int64_t Excerpt::NumInputElements(bool shrink) const {
  double total = 0;
  for (const Leaf& leaf : leaves_) {
    double count = 1;
    Type type = leaf.value->type();
    // Otherwise only the names of dynamic sizes would change.
    if (shrink || !type.rank() || !implied_sizes_.empty())
      type = InputType(type, shrink && !leaf.data);
    for (const Dim& dim : type.dims())
      count *= dim.is_static() ? dim.size() : kLargestKeptSize;
    total += count;
  }
  return static_cast<int64_t>(std::min(total, 1e18));
}

Dim Excerpt::Implied(Dim size) const {
  if (implied_sizes_.empty()) return size;
  return size.Substitute([&](Dim symbol) {
    const auto implied = implied_sizes_.find(symbol);
    return implied == implied_sizes_.end() ? symbol : implied->second;
  });
}

// Unknown sizes are named by their place from the end, so that they broadcast.
Type Excerpt::InputType(const Type& type, bool shrink) const {
  if (!type.is_tensor()) return type;
  std::vector<Dim> dims(type.dims().begin(), type.dims().end());
  dims.resize(type.rank().value_or(kAssumedRank));
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    Dim& dim = dims[axis];
    dim = Implied(dim);
    if (shrink && dim.size() > kLargestKeptSize &&
        !kept_sizes_.contains(dim.size()) && !LengthOfShapeTensor(type)) {
      dim = Dim::Symbol(absl::StrCat("size ", dim.size()));
    } else if (!dim.is_never_negative()) {
      dim = Dim::Symbol(absl::StrCat("axis -", dims.size() - axis));
    }
  }
  return Type::Tensor(type.element_type(), std::move(dims));
}

absl::StatusOr<Module> Excerpt::Build(bool well_typed) const {
  const bool shrink = Shrinks();
  if (NumInputElements(shrink) > kMostElements)
    return Invalid("its inputs are too large");
  Module module;
  module.set_op_registry(rewrite_.graph.module().op_registry());
  module.limits() = rewrite_.graph.module().limits();
  Graph& graph = module.main();
  Cloner cloner;
  for (const auto& [value, data] : leaves_) {
    const ElementType element = value->type().element_type();
    const bool converts = well_typed && IsFloat(element);
    Value& copy =
        data
            ? graph.AddConstant(converts ? cpu::Convert(*data, element) : *data)
            : graph.AddInput(absl::StrCat(numbers_.at(value)),
                             InputType(value->type(), shrink));
    copy.set_notes(value->notes());
    cloner.Map(*value, copy);
  }
  std::vector<const Node*> all;
  for (const Node* node : nodes_) {
    ForEachNodeWithin(*node, [&](const Node& each) { all.push_back(&each); });
    cloner.Clone(*node, Builder(graph));
  }
  if (std::ranges::any_of(all, [](const Node* n) { return HasParameter(*n); }))
    return Invalid("it depends on its function's caller");
  module.opsets() = rewrite_.graph.module().opsets();
  for (const Node* node : all) {
    const std::string& domain = node->op().domain();
    module.opsets().Set(domain, rewrite_.graph.opset(domain).value_or(1));
  }
  CloneCallees(std::move(all), module);
  for (size_t i = 0; i < rewrite_.values.size(); ++i) {
    graph.AddOutput(*cloner.CopyOf(rewrite_.values[i].first))
        .set_name(absl::StrCat("old", i));
    graph.AddOutput(*cloner.CopyOf(rewrite_.values[i].second))
        .set_name(absl::StrCat("new", i));
  }
  return module;
}

absl::StatusOr<NamedData> Excerpt::MakeInputs(const Module& module, int trial,
                                              bool distinct) const {
  SymbolNumbers symbols;
  const auto size_of = [&](Dim symbol) -> Dim {
    return kLeastSize + trial % 2 +
           (distinct ? symbols(symbol) % kDistinctSizes : 0);
  };
  const bool shrink = Shrinks();
  InputOptions options{.seed = static_cast<uint64_t>(trial), .trials = 1};
  double bytes = 0;
  for (const auto& [value, data] : leaves_) {
    if (data || !value->type().is_tensor()) continue;
    const Type type = InputType(value->type(), shrink);
    std::vector<int64_t>& sizes =
        options.shapes[absl::StrCat(numbers_.at(value))];
    for (const Dim dim : type.dims()) {
      sizes.push_back(dim.Substitute(size_of).size());
      if (sizes.back() < 0)
        return Invalid("its inputs' sizes cannot be made up");
    }
    bytes += std::accumulate(sizes.begin(), sizes.end(), double{sizeof(double)},
                             std::multiplies());
  }
  if (!(bytes <= static_cast<double>(module.limits().check_bytes)))
    return OverLimit("its inputs are too large", module.limits(),
                     &Limits::check_bytes);
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<NamedData> trials,
                           GenerateInputs(module, options));
  for (const auto& [value, data] : leaves_) {
    if (data || !value->elements()) continue;
    Datum& input = trials[0].at(absl::StrCat(numbers_.at(value)));
    std::vector<int64_t> numbers = input.tensor()->ToInts();
    for (size_t i = 0; i < numbers.size(); ++i) {
      const Dim element = Implied((*value->elements())[i]).Substitute(size_of);
      if (element.has_size()) numbers[i] = element.size();
    }
    input = Tensor::FromInts(value->type().element_type(),
                             input.tensor()->dims(), numbers);
  }
  // The model's own weights may saturate a gate, which would hide a wrong bias.
  if (new_weight_type_ && trial % 2 == 1) {
    for (auto& [name, input] : trials[0]) {
      if (input.tensor() && IsWeight(*input.tensor()))
        input = Faint(*input.tensor());
    }
  }
  for (size_t i = 0; trial % 2 == 1 && i < masks_.size(); ++i) {
    Datum& input = trials[0].at(absl::StrCat(numbers_.at(masks_[i])));
    input = Padded(*input.tensor());
  }
  return std::move(trials[0]);
}

}  // namespace graphir
