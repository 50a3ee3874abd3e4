#include "lib/targets/circle/kernels/kernels.h"

#include <algorithm>
#include <string>

#include "absl/strings/str_split.h"
#include "graphir/ops/circle.h"
#include "lib/targets/circle/kernels/quantized.h"

namespace graphir::cpu::circle {
namespace {

// ScalesOf answers for quantisation, and `stored` for the rest of these.
void RequireKnownEncoding(const Value* value) {
  if (!value) return;
  for (const auto& [key, text] : value->notes().format_fields) {
    const bool is_known = !key.starts_with("circle.") ||
                          key.starts_with("circle.sparsity.") ||
                          key == "circle.is_variable" || key == "circle.id" ||
                          text == "RESOURCE" ||
                          (key.starts_with("circle.quantization.") &&
                           !key.starts_with("circle.quantization.details") &&
                           BitWidth(value->type().element_type()) >= 8);
    if (!is_known)
      Unsupported("the tensor ", Describe(*value), ", with ", key, ",");
  }
}

void Run(const std::function<void(Args&)>& kernel, Args& args) {
  const Node& node = args.context().node();
  std::ranges::for_each(node.inputs(), RequireKnownEncoding);
  std::ranges::for_each(node.outputs(), RequireKnownEncoding);
  if (node.graph().notes().FindFormatField("circle.deprecated_data_format"))
    Unsupported("the data format CHANNELS_FIRST");
  // These choose among a runtime's ways to round.
  for (const char* option : {"asymmetric_quantize_inputs", "num_intermediates",
                             "pot_scale_int16", "quantized_bias_type"})
    args.context().attribute(option);
  const graphir::circle::Scales scales =
      OrThrow(graphir::circle::ScalesOf(node));
  if (scales.empty()) {
    kernel(args);
  } else {
    RunOnRealNumbers(scales, kernel, args);
  }
  for (size_t i = graphir::circle::NumResults(node); i < args.num_outputs();
       ++i)
    args.Return(Datum(), i);
}

}  // namespace

void AddKernels(KernelTable& table) {
  AddControlFlowKernels(table);
  AddElementwiseKernels(table);
  AddIndexingKernels(table);
  AddLayerKernels(table);
  AddRecurrentKernels(table);
  AddReductionKernels(table);
  AddShapeKernels(table);
  AddStorageKernels(table);
  AddWindowKernels(table);
}

void Define(KernelTable& table, std::string_view names,
            const std::function<void(Args&)>& kernel) {
  for (const std::string_view name : absl::StrSplit(names, ' '))
    Register(table, absl::StrCat(graphir::circle::kDomain, ".", name),
             std::bind_front(Run, kernel));
}

Tensor Clipped(const Tensor& x, double low, double high) {
  return Standard("Clip", {x, ScalarLike(x, low), ScalarLike(x, high)});
}

// Runtimes accept the schema's other two, but disagree on whether to apply
// them.
Tensor Activated(const Args& args, const Tensor& x) {
  const std::string name = args.String("fused_activation_function", "NONE");
  if (name == "NONE") return x;
  if (name == "RELU") return Standard("Relu", {x});
  if (name == "RELU6") return Clipped(x, 0, 6);
  if (name == "RELU_N1_TO_1") return Clipped(x, -1, 1);
  Unsupported("the fused activation ", name);
}

void RequireNoActivation(const Args& args) {
  const std::string name = args.String("fused_activation_function", "NONE");
  if (name != "NONE") Unsupported("the fused activation ", name);
}

Tensor Biased(const Args& args, size_t index, const Tensor& x) {
  const Tensor* bias = args.Optional(index);
  if (!bias) return x;
  return Standard("Add", {x, Reshaped(*bias, {x.dims().back()})});
}

Tensor ChannelsFirst(const Tensor& x, size_t rank) {
  RequireRank(x, rank);
  return Transposed(x, rank == 4 ? Ints{0, 3, 1, 2} : Ints{0, 4, 1, 2, 3});
}

Tensor ChannelsLast(const Tensor& x) {
  return Transposed(x, x.rank() == 4 ? Ints{0, 2, 3, 1} : Ints{0, 2, 3, 4, 1});
}

Tensor ScalarLike(const Tensor& like, double number) {
  if (!like.is_numeric()) Unsupported("type ", ToString(like.element_type()));
  return Tensor::Scalar(like.element_type(), number);
}

Tensor AsIndexType(const Args& args, std::string_view name,
                   const Tensor& integers, const char* absent) {
  const std::string type = args.String(name, absent);
  Require(type == "INT32" || type == "INT64", name, " is ", type,
          ", not INT32 or INT64");
  return Convert(integers,
                 type == "INT32" ? ElementType::kI32 : ElementType::kI64);
}

void RequireRank(const Tensor& tensor, size_t rank) {
  Require(tensor.rank() == rank, "expected rank ", rank, ", found ",
          tensor.type());
}

}  // namespace graphir::cpu::circle
