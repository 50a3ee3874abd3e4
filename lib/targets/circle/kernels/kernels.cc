#include "lib/targets/circle/kernels/kernels.h"

#include <string>

#include "absl/strings/str_split.h"
#include "graphir/ops/circle.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::cpu::circle {
namespace {

using graphir::circle::HaveSameEncoding;

// A recorded range alone does not change what the elements mean.
void RequirePlain(const Value& value) {
  for (const auto& [key, text] : value.notes().format_fields) {
    if (!key.starts_with("circle.") || key == "circle.quantization.min" ||
        key == "circle.quantization.max")
      continue;
    Unsupported(key.starts_with("circle.quantization.")
                    ? "the quantised tensor "
                    : "the tensor ",
                Describe(value), ", with ", key, ",");
  }
}

void CheckOperands(const Node& node, bool moves) {
  const Value* result = moves ? node.output(0) : nullptr;
  bool is_moved = false;
  for (const Value* input : node.inputs()) {
    if (!input) continue;
    if (result && !IsPlain(*input) && HaveSameEncoding(*input, *result)) {
      is_moved = true;
    } else {
      RequirePlain(*input);
    }
  }
  // Beside quantised data, only sizes and indices may be plain.
  for (const Value* input : node.inputs()) {
    if (is_moved && input &&
        input->type().element_type() == result->type().element_type()) {
      is_moved = HaveSameEncoding(*input, *result);
    }
  }
  for (const Value* output : node.outputs()) {
    if (output && !(is_moved && HaveSameEncoding(*output, *result)))
      RequirePlain(*output);
  }
}

void Add(KernelTable& table, std::string_view names, bool moves,
         const std::function<void(Args&)>& kernel) {
  for (const std::string_view name : absl::StrSplit(names, ' ')) {
    Register(table, absl::StrCat(graphir::circle::kDomain, ".", name),
             [moves, kernel](Args& args) {
               const Node& node = args.context().node();
               CheckOperands(node, moves);
               if (node.graph().notes().FindFormatField(
                       "circle.deprecated_data_format")) {
                 Unsupported("the data format CHANNELS_FIRST");
               }
               // These matter only to quantised arithmetic.
               for (const char* option :
                    {"asymmetric_quantize_inputs", "pot_scale_int16",
                     "quantized_bias_type"}) {
                 args.context().attribute(option);
               }
               kernel(args);
             });
  }
}

}  // namespace

void AddKernels(KernelTable& table) {
  AddControlFlowKernels(table);
  AddElementwiseKernels(table);
  AddIndexingKernels(table);
  AddLayerKernels(table);
  AddReductionKernels(table);
  AddShapeKernels(table);
  AddWindowKernels(table);
  Define(table, "stored", [](Args&) { Unsupported("encoded data"); });
}

void Define(KernelTable& table, std::string_view names,
            const std::function<void(Args&)>& kernel) {
  Add(table, names, false, kernel);
}

void DefineMove(KernelTable& table, std::string_view names,
                const std::function<void(Args&)>& kernel) {
  Add(table, names, true, kernel);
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
