// The types and opsets for which the CPU provider has kernels.

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "graphir/ir/graph.h"
#include "graphir/ops/views.h"
#include "lib/support/errors.h"
#include "lib/targets/description.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

bool Takes(const OpForm& form, ElementType element) {
  return form.types.empty() || element == ElementType::kUnknown ||
         std::ranges::count(form.types, element) > 0;
}

bool HasKernel(Op op, ElementType element, int64_t opset) {
  return std::ranges::any_of(CpuTable().FormsOf(op), [&](const OpForm& form) {
    return form.min_opset <= opset && opset <= form.max_opset &&
           Takes(form, element);
  });
}

}  // namespace

const Legality& CpuTable() {
  static const absl::NoDestructor<Legality> kTable(BuiltinTable(
#include "tables/onnxruntime.inc"
      ));
  return *kTable;
}

std::optional<ElementType> KernelTypeFor(Op op, ElementType element,
                                         int64_t opset) {
  using enum ElementType;
  // These kernels load, but refuse an empty axis.
  if (element == kBool && (op == Op("ReduceMax") || op == Op("ReduceMin")))
    return kI32;
  if (CpuTable().FormsOf(op).empty() || element == kUnknown ||
      HasKernel(op, element, opset))
    return element;
  if (IsFloat(element) || BitWidth(element) > 32) return std::nullopt;
  for (const ElementType wide : {kI32, kI64, kF64}) {
    if (HasKernel(op, wide, opset) && (wide != kI32 || element != kU32))
      return wide;
  }
  return std::nullopt;
}

bool LacksKernelAt(const Node& node, int64_t opset) {
  const OpInfo* info = FindOpInfo(node);
  if (!info || !node.op().domain().empty()) return false;
  const Value* data = node.input(info->data_operand);
  const ElementType element =
      data ? data->type().element_type() : ElementType::kUnknown;
  const auto takes = [&](const OpForm& form) { return Takes(form, element); };
  return !HasKernel(node.op(), element, opset) &&
         std::ranges::any_of(CpuTable().FormsOf(node.op()), takes);
}

absl::Status AcceptIfLoadable(const Node& node) {
  const int64_t opset = node.graph().opset().value_or(0);
  if (!LacksKernelAt(node, opset)) return absl::OkStatus();
  return Invalid("needs a ", node.op().name(),
                 " that ONNX Runtime cannot load at opset ", opset);
}

}  // namespace graphir::ort
