#include "lib/pass/missing_kernels.h"

#include <algorithm>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_split.h"
#include "graphir/ir/graph.h"
#include "graphir/ops/views.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

// These operators load from opset `first` to `last`, and at no opset that no
// row gives.
struct LoadableRange {
  std::string_view ops;
  std::string_view types;  // Of the first input. Empty for any.
  int64_t first;
  int64_t last;

  bool IsAbout(const Node& node) const {
    if (types.empty()) return true;
    if (!node.input(0)) return false;
    const auto names = absl::StrSplit(types, ' ');
    return std::find(names.begin(), names.end(),
                     ToString(node.input(0)->type().element_type())) !=
           names.end();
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

}  // namespace graphir
