// The types and opsets for which the CPU provider has no kernel.

#include <algorithm>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "absl/strings/str_split.h"
#include "graphir/ir/graph.h"
#include "graphir/ops/views.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/targets/onnxruntime/onnxruntime.h"

namespace graphir::ort {
namespace {

using enum ElementType;

bool IsListed(std::string_view word, std::string_view list) {
  return absl::c_linear_search(absl::StrSplit(list, ' '), word);
}

// Operators, and the types that their kernels take besides f32 and f16 (which
// the runtime computes as f32). An operator that is not listed takes every type
// that a converted model can ask for. As of release 1.32.
constexpr std::pair<std::string_view, std::string_view> kKernels[] = {
    {"Atan AveragePool Conv ConvTranspose Elu Erf GRU Gelu HardSwish "
     "InstanceNormalization LRN LeakyRelu PRelu",
     ""},
    {"ArgMax ArgMin Clip Max Min Pad ReduceMax ReduceMin TopK Where",
     "f64 i8 u8 i32 i64"},
    {"CumSum MatMul Pow Range ReduceL2 ReduceMean ReduceProd ReduceSum",
     "f64 i32 i64"},
    {"DepthToSpace MaxPool SpaceToDepth", "f64 i8 u8"},
    {"NonZero", "bool u8 i32 i64"},
    {"Resize", "i8 u8 i32"},
    {"Unique", "f64 i8 i64"},
};

bool HasKernel(std::string_view types, ElementType element) {
  return element == kF32 || element == kF16 ||
         IsListed(ToString(element), types);
}

// These operators load from opset `first` to `last`, and at no opset that no
// row gives.
struct LoadableRange {
  std::string_view ops;
  std::string_view types;  // Of the first input. Empty for any.
  int64_t first;
  int64_t last;

  bool IsAbout(const Node& node) const {
    return types.empty() ||
           (node.input(0) &&
            IsListed(ToString(node.input(0)->type().element_type()), types));
  }
};

constexpr int64_t kEveryLaterOpset = std::numeric_limits<int64_t>::max();

// As of release 1.32. test_opset_kernels.py probes the runtime again.
constexpr LoadableRange kLoadableRanges[] = {
    // Its registry has no kernel for their version 22.
    {"Bernoulli GlobalLpPool MaxRoiPool Multinomial RandomNormal "
     "RandomNormalLike RandomUniform RandomUniformLike RoiAlign",
     "", 1, 21},
    // These never had a kernel. It runs ONNX's definition of them, but only at
    // the opsets for which that was written.
    {"Elu HardSigmoid HardSwish Mish Selu Softplus Softsign ThresholdedRelu",
     "f64", 18, 18},
    {"LeakyRelu", "f64", 16, 18},
    {"PRelu", "f64 i32 i64 u32", 16, 18},
    {"ReduceLogSumExp", "bf16 u32 u64", 18, 18},
    {"Relu", "i64", 18, 18},
    {"Swish", "", 24, 24},
    // At 13 and 18 it takes the definition, which mixes up the types.
    {"MeanVarianceNormalization", "f16", 1, 12},
    {"MeanVarianceNormalization", "f16", 14, 17},
    {"MeanVarianceNormalization", "f16", 19, kEveryLaterOpset},
};

using RangesByOp = HashMap<Op, std::vector<const LoadableRange*>>;

RangesByOp IndexRanges() {
  RangesByOp ranges;
  for (const LoadableRange& range : kLoadableRanges) {
    for (const std::string_view name : absl::StrSplit(range.ops, ' '))
      ranges[Op(name)].push_back(&range);
  }
  return ranges;
}

}  // namespace

std::optional<ElementType> KernelTypeFor(Op op, ElementType element) {
  using Table = HashMap<std::string_view, std::string_view>;
  static const absl::NoDestructor<Table> kTable([] {
    Table table;
    for (const auto& [names, types] : kKernels) {
      for (const std::string_view name : absl::StrSplit(names, ' '))
        table.emplace(name, types);
    }
    return table;
  }());
  const auto found = kTable->find(op.name());
  if (found == kTable->end() || element == kUnknown ||
      HasKernel(found->second, element))
    return element;
  if (IsFloat(element) || BitWidth(element) > 32) return std::nullopt;
  for (const ElementType wide : {kI32, kI64, kF64}) {
    if (HasKernel(found->second, wide) && (wide != kI32 || element != kU32))
      return wide;
  }
  return std::nullopt;
}

bool LacksKernelAt(const Node& node, int64_t opset) {
  static const absl::NoDestructor<RangesByOp> kRanges(IndexRanges());
  const auto it = kRanges->find(node.op());
  return it != kRanges->end() && it->second.front()->IsAbout(node) &&
         Applies(node, node.op()) &&
         std::ranges::none_of(it->second, [&](const LoadableRange* range) {
           return range->first <= opset && opset <= range->last;
         });
}

absl::Status AcceptIfLoadable(const Node& node) {
  const int64_t opset = node.graph().opset().value_or(0);
  if (!LacksKernelAt(node, opset)) return absl::OkStatus();
  return Invalid("needs a ", node.op().name(),
                 " that ONNX Runtime cannot load at opset ", opset);
}

}  // namespace graphir::ort
