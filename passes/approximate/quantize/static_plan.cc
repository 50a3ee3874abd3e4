#include "passes/approximate/quantize/static_plan.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "passes/approximate/quantize/static_layer.h"
#include "passes/common/builtins.h"

namespace graphir::approximate {
namespace {

using enum IntegerKernel::Kind;

// A value that goes lower is taken to hold an attention mask, which would leave
// no steps for the scores.
constexpr float kMasked = -1000;

// The operands that a follower takes as integers, constants aside.
Values DataOperands(const Node& node) {
  Values operands = OperandsOf(node);
  std::erase_if(operands, [](const Value* operand) {
    return !operand || !IsFloat(ElementOf(operand)) || ViewConstant(*operand);
  });
  return operands;
}

}  // namespace

StaticPlan::StaticPlan(const std::vector<LayerGroup>& groups,
                       PassContext& context)
    : context_(context),
      format_(circle::IsCircle(context.module())
                  ? IntegerFormat::Builtins(context.target())
                  : IntegerFormat::Qdq()) {
  for (const Layer& layer : std::views::join(groups)) {
    if (layer.kind != Layer::Kind::kTable &&
        Attempt([&] { format_->GridFor(layer); }).ok())
      members_[layer.node] = {.gives_integers = format_->GivesIntegers(layer)};
  }
  ForEachNode(context.module(), [&](Node& node) {
    if (const auto kernel =
            members_.contains(&node) ? std::nullopt : FollowerKernel(node))
      members_[&node] = {kernel};
    if (members_.contains(&node)) nodes_.push_back(&node);
  });
}

const StaticPlan::Member* StaticPlan::MemberAt(const Node* node) const {
  const auto found = members_.find(node);
  return found == members_.end() ? nullptr : &found->second;
}

// A node can follow if its data are integers already, or the model's inputs.
std::optional<IntegerKernel> StaticPlan::FollowerKernel(
    const Node& node) const {
  std::optional<IntegerKernel> kernel = format_->KernelOf(node);
  const Values data = DataOperands(node);
  if (!kernel || data.empty() || node.outputs().size() != 1 ||
      !node.output(0) || ElementOf(node.output(0)) != ElementType::kF32 ||
      !NodeModel::CanHold(node) || IsInQdqGroup(node) ||
      !builtins::IsAllPlain(node))
    return std::nullopt;
  // A square has too wide a range.
  if (StandardOp(node) == Op("Mul") && node.input(0) == node.input(1))
    return std::nullopt;
  const Member* before = MemberAt(data[0]->producer());
  if (kernel->kind == kClamps &&
      (data != Values{node.input(0)} || !data[0]->has_one_use() || !before ||
       (before->kernel && before->kernel->kind != kRescales)))
    return std::nullopt;
  const bool has_integers =
      std::ranges::all_of(data, [&](const Value* operand) {
        const Member* source = MemberAt(operand->producer());
        return source ? source->gives_integers
                      : operand->kind() == Value::Kind::kInput &&
                            format_->ShunsFloats();
      });
  return has_integers ? kernel : std::nullopt;
}

void StaticPlan::Observe(const Node& node, const Data& operands,
                         const Data& results) {
  const auto widen = [&](const Value* value, const Datum& datum) {
    if (value && datum.tensor() && IsFloat(datum.tensor()->element_type()))
      ranges_[value].Add(RangeOf(FloatsOf(*datum.tensor())));
  };
  const size_t num_data = members_.at(&node).kernel ? operands.size() : 1;
  for (size_t i = 0; i < num_data; ++i) widen(node.input(i), operands[i]);
  widen(node.output(0), results[0]);
}

void StaticPlan::Settle() {
  DropUnfitFollowers();
  AssignFollowers();
  ShareScales();
}

void StaticPlan::DropUnfitFollowers() {
  const auto is_unfit = [&](const Value* value) {
    if (!value || !IsFloat(ElementOf(value))) return false;
    const auto range = ranges_.find(value);
    // An input that was 0 throughout may be a mask that hid nothing.
    return range == ranges_.end() ||
           (range->second.reach() == 0 && !ViewConstant(*value)) ||
           range->second.low < kMasked || std::isinf(range->second.high);
  };
  for (const Node* node : nodes_) {
    if (members_.at(node).kernel &&
        (!FollowerKernel(*node) || is_unfit(node->output(0)) ||
         std::ranges::any_of(node->inputs(), is_unfit)))
      members_.erase(node);
  }
  // Integers that only become floats again have gained nothing.
  for (const Node* node : std::views::reverse(nodes_)) {
    const Member* member = MemberAt(node);
    if (!member || !member->kernel) continue;
    const bool ends_layer = member->kernel->kind == kClamps &&
                            !MemberAt(node->input(0)->producer())->kernel;
    if (!ends_layer &&
        std::ranges::none_of(node->output(0)->uses(), [&](const Use& use) {
          return use.user() ? members_.contains(use.user())
                            : format_->ShunsFloats();
        }))
      members_.erase(node);
  }
}

// To a layer before it, or else to one after it.
void StaticPlan::AssignFollowers() {
  HashMap<const Node*, const Node*> layers;
  for (const Node* node : nodes_) {
    const Member* member = MemberAt(node);
    if (!member) continue;
    if (!member->kernel) layers[node] = node;
    for (const Value* operand : DataOperands(*node)) {
      if (const auto found = layers.find(operand->producer());
          found != layers.end())
        layers.insert({node, found->second});
    }
  }
  for (const Node* node : std::views::reverse(nodes_)) {
    for (const Use& use : node->output(0)->uses()) {
      if (const auto found = layers.find(use.user());
          found != layers.end() && members_.contains(node))
        layers.insert({node, found->second});
    }
  }
  std::erase_if(nodes_, [&](const Node* node) {
    if (!layers.contains(node)) members_.erase(node);
    return !layers.contains(node);
  });
  for (Node* node : nodes_) {
    if (layers.at(node) != node) followers_[layers.at(node)].push_back(node);
  }
}

const Value* StaticPlan::LeaderOf(const Value* value) const {
  for (auto next = leaders_.find(value); next != leaders_.end();
       next = leaders_.find(value))
    value = next->second;
  return value;
}

void StaticPlan::ShareScales() {
  for (const Node* node : nodes_) {
    const std::optional<IntegerKernel>& kernel = members_.at(node).kernel;
    if (kernel && kernel->fixed_result)
      fixed_[node->output(0)] = *kernel->fixed_result;
    if (!kernel || kernel->kind != kSharesScale) continue;
    const Value* leader = LeaderOf(DataOperands(*node).front());
    Values values = OperandsOf(*node);
    values.push_back(node->output(0));
    for (const Value* value : values) {
      const Value* other = LeaderOf(value);
      if (other == leader || !ranges_.contains(other)) continue;
      ranges_.at(leader).Add(ranges_.at(other));
      if (!ViewConstant(*other)) leaders_[other] = leader;
      if (other != node->output(0)) fixed_.erase(leader);
    }
  }
}

Quantization StaticPlan::ScaleOf(const Value* value) const {
  const Value* leader = LeaderOf(value);
  if (const auto found = fixed_.find(leader); found != fixed_.end())
    return found->second;
  const auto range = ranges_.find(leader);
  Require(range != ranges_.end(), "needs calibration inputs that reach it");
  return Covering(range->second);
}

std::optional<Quantization> StaticPlan::ResultScale(const Node& node) const {
  const Member& member = members_.at(&node);
  if (member.kernel && member.kernel->fixed_result)
    return member.kernel->fixed_result;
  const Value* result = node.output(0);
  const Member* next = result->has_one_use()
                           ? MemberAt(result->uses().begin()->user())
                           : nullptr;
  if (!member.gives_integers ||
      (next && next->kernel && next->kernel->kind == kClamps))
    return std::nullopt;
  return ScaleOf(result);
}

Writer StaticPlan::FollowerWriter(const Node& node) const {
  const IntegerKernel::Kind kind =
      members_.at(&node).kernel.value_or(IntegerKernel{}).kind;
  const std::optional<Quantization> result = ResultScale(node);
  std::vector<std::optional<Quantization>> scales;
  for (const Value* input : node.inputs()) {
    scales.push_back(!input || !IsFloat(ElementOf(input)) || kind == kClamps
                         ? std::nullopt
                     : kind == kSharesScale ? result
                                            : std::optional(ScaleOf(input)));
  }
  return [format = format_, scales, result](Emitter& emit, const Node& self,
                                            Values operands) -> Values {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (const std::optional<Quantization>& by = scales[i])
        operands[i] = format->Quantize(emit, operands[i], *by);
    }
    return {format->Apply(emit, self, nullptr, std::move(operands), result)};
  };
}

void StaticPlan::AddForm(Site& site, const LayerGroup& group,
                         DenseInput& input) const {
  const Grid grid = format_->GridFor(group.front());
  std::vector<LayerScales> scales;
  bool reads_floats = true;
  for (const Layer& layer : group) {
    const Value* x = layer.node->input(0);
    const Member* source = MemberAt(x->producer());
    reads_floats &= (source ? !source->gives_integers
                            : x->producer() || !format_->ShunsFloats());
    Require(ranges_.contains(x) && ranges_.at(x).reach() > 0,
            "needs calibration inputs that give it a number other than 0");
    scales.push_back({ScaleOf(x), ResultScale(*layer.node)});
  }
  const StaticLayers layers = WriteStaticLayers(group, std::move(scales), input,
                                                grid, reads_floats, format_);
  HashMap<const Node*, Writer> writers;
  for (size_t i = 0; i < group.size(); ++i) {
    writers[group[i].node] = layers.writers[i];
    if (!followers_.contains(group[i].node)) continue;
    for (Node* follower : followers_.at(group[i].node)) {
      Writer write = FollowerWriter(*follower);
      // One whose scales do not fit its kernel stays in floats.
      if (!NodeModel::Written(*follower, write, context_).ok()) continue;
      site.nodes.push_back(follower);
      writers[follower] = std::move(write);
    }
  }
  const auto write = [writers = std::move(writers)](Emitter& emit,
                                                    const Node& node,
                                                    const Values& operands) {
    return writers.at(&node)(emit, node, operands);
  };
  site.forms = {{"quantize.static", "int8", layers.bytes, write,
                 /*needs_adjacent_weights=*/true}};
}

}  // namespace graphir::approximate
