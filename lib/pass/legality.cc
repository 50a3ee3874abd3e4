#include "graphir/pass/legality.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "lib/ops/effective_attribute.h"

namespace graphir {
namespace {

// The first limit of a form that a node does not keep. The greater `stage` is,
// the more limits it has kept.
struct Misfit {
  int stage;
  std::string words;
};

// Of the items, if it is a sequence.
ElementType ElementIn(const Value* value) {
  if (!value) return ElementType::kUnknown;
  const Type& type = value->type();
  return (type.is_tensor() ? type : type.item()).element_type();
}

bool IsAmong(ElementType element, const std::vector<ElementType>& types) {
  return types.empty() || std::ranges::count(types, element) > 0;
}

int64_t CountGiven(std::span<Value* const> values) {
  return std::ssize(values) - std::ranges::count(values, nullptr);
}

// A file does not tell the float 1 from the integer.
bool AreEqual(const Attribute& given, const Attribute& allowed) {
  const auto* whole = allowed.get_if<int64_t>();
  return given == allowed ||
         (whole && given == Attribute(static_cast<float>(*whole)));
}

std::optional<std::string> WrongRank(const Node& node, const Value* data,
                                     const OpForm& form) {
  const auto words = [](const Value* value) {
    const std::optional<size_t> rank = value->type().rank();
    return rank ? absl::StrCat("of rank ", *rank) : "of unknown rank";
  };
  if (data && std::ssize(data->type().dims()) < form.min_rank)
    return words(data);
  if (form.max_rank == OpForm::kNoLimit) return std::nullopt;
  for (const auto values : {node.inputs(), node.outputs()}) {
    for (const Value* value : values) {
      if (value && std::cmp_greater(value->type().rank().value_or(SIZE_MAX),
                                    form.max_rank))
        return words(value);
    }
  }
  return std::nullopt;
}

std::optional<std::string> WrongOperands(const Node& node, const OpForm& form) {
  if (const int64_t count = CountGiven(node.inputs()); count > form.max_inputs)
    return absl::StrCat("with ", count, " inputs");
  if (const int64_t count = CountGiven(node.outputs());
      count > form.max_outputs)
    return absl::StrCat("with ", count, " outputs");
  for (const size_t i : form.constant_inputs) {
    if (node.input(i) && !ViewConstant(*node.input(i)))
      return absl::StrCat("with a computed input ", i);
  }
  for (const size_t i : form.variable_inputs) {
    if (node.input(i) && ViewConstant(*node.input(i)))
      return absl::StrCat("with a constant input ", i);
  }
  return std::nullopt;
}

std::optional<Misfit> MisfitOf(const Node& node, int64_t opset,
                               const OpForm& form) {
  const OpInfo* info = FindOpInfo(node);
  const Value* data = node.input(info ? info->data_operand : 0);
  if (!IsAmong(ElementIn(data), form.types))
    return Misfit{0, absl::StrCat("for ", ToString(ElementIn(data)))};
  if (const ElementType result = ElementIn(node.output(0));
      !IsAmong(result, form.result_types))
    return Misfit{1, absl::StrCat("to ", ToString(result))};
  if (opset < form.min_opset || opset > form.max_opset)
    return Misfit{2, absl::StrCat("at opset ", opset)};
  if (auto words = WrongRank(node, data, form))
    return Misfit{3, *std::move(words)};
  if (auto words = WrongOperands(node, form))
    return Misfit{4, *std::move(words)};
  for (const auto& [name, allowed] : form.attributes) {
    const std::optional<Attribute> given = EffectiveAttribute(node, name);
    if (!given) return Misfit{5, "without a known " + name};
    if (std::ranges::none_of(allowed, std::bind_front(AreEqual, *given)))
      return Misfit{5, "with this " + name};
  }
  return std::nullopt;
}

}  // namespace

void Legality::Allow(Op op, OpForm form) {
  using Forms = decltype(forms_)::element_type;
  if (!forms_) forms_ = std::make_shared<Forms>();
  if (forms_.use_count() > 1) forms_ = std::make_shared<Forms>(*forms_);
  (*forms_)[op].push_back(std::move(form));
}

std::span<const OpForm> Legality::FormsOf(Op op) const {
  if (!forms_) return {};
  const auto found = forms_->find(op);
  return found == forms_->end() ? std::span<const OpForm>() : found->second;
}

std::vector<Op> Legality::operators() const {
  std::vector<Op> all;
  if (!forms_) return all;
  for (const auto& [op, forms] : *forms_) all.push_back(op);
  std::ranges::sort(all, {}, &Op::ToString);
  return all;
}

std::optional<std::string> Legality::Lack(const Node& node) const {
  return Lack(node, node.graph().opset().value_or(0));
}

std::optional<std::string> Legality::Lack(const Node& node,
                                          int64_t opset) const {
  if (empty() || node.op() == ops::kConstant) return std::nullopt;
  std::optional<Misfit> closest;
  for (const OpForm& form : FormsOf(node.op())) {
    std::optional<Misfit> misfit = MisfitOf(node, opset, form);
    if (!misfit) return std::nullopt;
    if (!closest || closest->stage < misfit->stage) closest = std::move(misfit);
  }
  return node.op().ToString() + (closest ? " " + closest->words : "");
}

}  // namespace graphir
