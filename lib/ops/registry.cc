#include "graphir/ops/registry.h"

#include <algorithm>
#include <utility>

#include "absl/base/no_destructor.h"
#include "graphir/ops/layout_views.h"

namespace graphir {
namespace {

// Formulas ignore wrap-around, so one is dropped if sizes that models really
// have would make it wrap.
Dim AsElementOf(ElementType type, Dim element) {
  constexpr int64_t kLargeSize = 1 << 15;
  if (type == ElementType::kBool)
    return element.has_size() ? Dim(element != 0 ? 1 : 0) : Dim();
  if (type != ElementType::kI32) return element;
  const Dim sample = element.Substitute([](Dim) { return Dim(kLargeSize); });
  return sample.has_size() && std::in_range<int32_t>(sample.size()) ? element
                                                                    : Dim();
}

}  // namespace

const Type& TypeContext::input(size_t index) const {
  static const absl::NoDestructor<Type> kUnknown;
  const Value* value = node_.input(index);
  return value ? value->type() : *kUnknown;
}

void TypeContext::set_result(size_t index, Type type) {
  if (index < results_.size()) results_[index] = std::move(type);
}

std::optional<std::vector<Dim>> TypeContext::elements(size_t index) const {
  const Value* value = node_.input(index);
  return value ? ViewDims(*value) : std::nullopt;
}

void TypeContext::set_elements(std::vector<Dim> elements) {
  if (results_.empty()) return;
  const std::optional<size_t> length = LengthOfShapeTensor(results_[0]);
  if (!length) return;
  if (elements.size() == 1) elements.resize(*length, Dim(elements[0]));
  if (elements.size() != *length ||
      std::ranges::none_of(elements, &Dim::is_known))
    return;
  for (Dim& element : elements)
    element = AsElementOf(results_[0].element_type(), element);
  elements_ = std::move(elements);
}

bool OpInfo::Has(Trait trait) const {
  return std::ranges::find(traits, trait) != traits.end();
}

const OpRegistry& OpRegistry::Of(const Module& module) {
  return module.op_registry() ? *module.op_registry() : Builtin();
}

void OpRegistry::Register(Op op, OpInfo info) {
  if (info.Has(Trait::kReshapes)) info.traits.push_back(Trait::kSelects);
  if (info.Has(Trait::kSelects) || info.Has(Trait::kJoins) ||
      info.Has(Trait::kReadsOnlyShape))
    info.traits.push_back(Trait::kNoArithmetic);
  infos_.insert_or_assign(op, std::move(info));
}

const OpInfo* OpRegistry::Find(Op op) const {
  const auto it = infos_.find(op);
  return it == infos_.end() ? nullptr : &it->second;
}

std::vector<Op> OpRegistry::OpsWith(Trait trait) const {
  std::vector<Op> ops;
  for (const auto& [op, info] : infos_) {
    if (info.Has(trait)) ops.push_back(op);
  }
  std::ranges::sort(ops, {}, &Op::ToString);
  return ops;
}

const OpInfo* FindOpInfo(const Node& node) {
  const Module& module = node.graph().module();
  if (module.FindFunction(node.op())) return nullptr;
  return OpRegistry::Of(module).Find(node.op());
}

bool HasTrait(const Node& node, Trait trait) {
  const OpInfo* info = FindOpInfo(node);
  return info && info->Has(trait);
}

Role RoleOf(const Node& node, size_t operand) {
  const OpInfo* info = FindOpInfo(node);
  return info && operand < info->roles.size() ? info->roles[operand]
                                              : Role::kOther;
}

}  // namespace graphir
