#include "lib/onnx/ir_version.h"

#include <algorithm>

#include "graphir/ir/walk.h"
#include "lib/ops/ir_version.h"

namespace graphir {
namespace {

int64_t FirstIrWith(const Type& type) {
  using enum ElementType;
  if (type.item().is_known()) return FirstIrWith(type.item());
  switch (type.element_type()) {
    case kF8E4M3FN:
    case kF8E4M3FNUZ:
    case kF8E5M2:
    case kF8E5M2FNUZ:
      return 9;
    case kU4:
    case kI4:
      return 10;
    case kF4E2M1:
      return 11;
    case kF8E8M0:
      return 12;
    case kU2:
    case kI2:
      return 13;
    case kF6E2M3:
    case kF6E3M2:
      return 14;
    default:
      return kFirstIrWithFunctions;
  }
}

}  // namespace

int64_t IrVersionOf(const Module& module) {
  if (const auto* stated = module.attributes().Get<int64_t>("ir_version")) {
    return std::max(*stated, kFirstIrWithOpsets);
  }
  int64_t version = kFirstIrWithFunctions;
  const auto need = [&](int64_t least) { version = std::max(version, least); };
  need(IrVersionFor(module.opsets().Find("").value_or(1)));
  for (const auto& function : module.functions()) {
    if (!function->defaults().empty()) need(kFirstIrWithParameterDefaults);
    if (!function->op().overload().empty()) need(kFirstIrWithOverloads);
  }
  ForEachGraph(module, [&](const Graph& graph) {
    for (const Value* value : ValuesOf(graph)) {
      need(FirstIrWith(value->type()));
      need(FirstIrWith(value->declared_type()));
    }
    for (const GraphOutput& output : graph.outputs())
      need(FirstIrWith(output.declared_type()));
    for (const Node& node : graph.nodes()) {
      for (const NamedAttribute& attribute : node.attributes()) {
        if (const auto* tensor = attribute.value.get_if<Tensor>())
          need(FirstIrWith(tensor->type()));
      }
    }
  });
  return version;
}

}  // namespace graphir
