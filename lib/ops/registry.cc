#include "graphir/ops/registry.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "lib/ops/builtin_ops.h"
#include "lib/ops/circle_ops.h"

namespace graphir {

const Type& TypeContext::input(size_t index) const {
  static const absl::NoDestructor<Type> kUnknown;
  const Value* value = node_.input(index);
  return value ? value->type() : *kUnknown;
}

void TypeContext::set_result(size_t index, Type type) {
  if (index < results_.size()) results_[index] = std::move(type);
}

const OpRegistry& OpRegistry::Builtin() {
  static const absl::NoDestructor<OpRegistry> kRegistry([] {
    OpRegistry registry;
    for (auto& [op, info] : BuiltinOps()) {
      registry.Register(op, std::move(info));
    }
    circle::RegisterOps(registry);
    return registry;
  }());
  return *kRegistry;
}

const OpRegistry& OpRegistry::Of(const Module& module) {
  return module.op_registry() ? *module.op_registry() : Builtin();
}

void OpRegistry::Register(Op op, OpInfo info) {
  infos_.insert_or_assign(op, std::move(info));
}

const OpInfo* OpRegistry::Find(Op op) const {
  const auto it = infos_.find(op);
  return it == infos_.end() ? nullptr : &it->second;
}

const OpInfo* FindOpInfo(const Node& node) {
  const Module& module = node.graph().module();
  if (module.FindFunction(node.op())) return nullptr;
  return OpRegistry::Of(module).Find(node.op());
}

}  // namespace graphir
