// What ONNX Runtime's kernels take, for the targets that write for it.

#include <span>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/support/advice.h"
#include "lib/support/errors.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

using enum ElementType;

bool IsRuntimeOp(const Node& node) { return node.op().domain() == kDomain; }

bool IsGelu(const Node& node) {
  return node.op() == ops::kGelu ||
         (IsRuntimeOp(node) && node.op().name().ends_with("Gelu"));
}

bool IsSkipNorm(const Node& node) {
  return node.op() == kSkipLayerNorm || node.op() == kSkipRmsNorm;
}

ElementType InputElement(const Node& node) {
  return node.input(0) ? node.input(0)->type().element_type() : kUnknown;
}

// Whether each input from `first` on is a vector along the last axis of the
// first input.
bool AreRows(const Node& node, size_t first) {
  const std::span<const Dim> dims = node.input(0)->type().dims();
  for (size_t i = first; i < node.inputs().size(); ++i) {
    const Value* row = node.input(i);
    if (row && (dims.empty() || dims.back() == 0 ||
                !HaveSameShape(row->type(), Type::Tensor(kF32, {dims.back()}))))
      return false;
  }
  return true;
}

absl::Status AcceptGelu(const Node& node) {
  if (node.op() == kFastGelu && node.input(0)->type().rank() == 0) {
    return Invalid("needs opset 20, as FastGelu refuses a scalar: ",
                   advice::RaiseOpset(20));
  }
  if (!AreRows(node, 1))
    return Invalid("needs a bias that is a vector along the last axis");
  return absl::OkStatus();
}

absl::Status AcceptSkipNorm(const Node& node) {
  const Type& type = node.input(0)->type();
  const Value* skip = node.input(1);
  if (InputElement(node) != kF32 && InputElement(node) != kF16)
    return Invalid("needs float32 or float16 for ", node.op().name());
  if (type.rank() != 2 && type.rank() != 3)
    return Invalid("needs rank 2 or 3 for ", node.op().name());
  if (!skip || (skip != node.input(0) && !HaveSameShape(skip->type(), type)))
    return Invalid("needs two addends of one shape for ", node.op().name());
  // The kernel packs such a constant ahead of the run, as if it were one row.
  if (InputElement(node) == kF16 && ViewConstant(*skip))
    return Invalid("needs a float16 addend that is not constant");
  if (!node.input(2) || !AreRows(node, 2))
    return Invalid("needs weights that are vectors along the last axis");
  if (!(node.attributes().GetOr<float>("epsilon", 0).value_or(-1) >= 0))
    return Invalid("needs an epsilon that is not negative");
  return absl::OkStatus();
}

}  // namespace

absl::Status CpuAccepts(const Node& node) {
  if (!node.input(0)) return absl::OkStatus();
  if (IsGelu(node)) return AcceptGelu(node);
  if (IsSkipNorm(node)) return AcceptSkipNorm(node);
  if ((node.op() == ops::kLayerNormalization ||
       node.op() == ops::kRMSNormalization) &&
      InputElement(node) == kBF16)
    return Invalid("needs a bfloat16 kernel, which ONNX Runtime may lack");
  if (node.op() == kFusedConv && InputElement(node) != kF32)
    return Invalid("needs float32 for FusedConv");
  return absl::OkStatus();
}

}  // namespace graphir::ort
