#include "lib/onnx/schema_trust.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

using Names = HashSet<std::string_view>;

// Their sizes are copies, sums or exact quotients of what they are given.
constexpr std::string_view kExactOps =
    "ArgMax ArgMin Attention BatchNormalization Bernoulli Compress "
    "ConcatFromSequence ConstantOfShape CumProd DepthToSpace DequantizeLinear "
    "Det Dropout DynamicQuantizeLinear EyeLike GRU GatherElements GatherND "
    "Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool GridSample "
    "GroupNormalization LSTM LayerNormalization MatMulInteger "
    "MeanVarianceNormalization NonMaxSuppression NonZero OneHot Optional "
    "OptionalGetElement OptionalHasElement Pad QLinearMatMul QuantizeLinear "
    "RMSNormalization RNN RandomNormal RandomNormalLike RandomUniform "
    "RandomUniformLike Reshape ReverseSequence RoiAlign RotaryEmbedding "
    "Scatter ScatterElements ScatterND SequenceAt SequenceConstruct "
    "SequenceErase SequenceInsert SequenceLength SpaceToDepth SplitToSequence "
    "TensorScatter Tile TopK";

constexpr std::string_view kWindowOps =
    "AveragePool Conv ConvInteger ConvTranspose LpPool MaxPool QLinearConv";

bool HasAbove(const Node& node, std::string_view name, int64_t limit) {
  const auto* list = node.attributes().Get<Ints>(name);
  return list &&
         std::ranges::any_of(*list, [&](int64_t n) { return n > limit; });
}

bool InfersWindowCountCorrectly(const Node& node) {
  const Attributes& attributes = node.attributes();
  const bool pads_itself =
      attributes.GetOr<std::string>("auto_pad", "NOTSET") != "NOTSET";
  if (node.op().name() == "ConvTranspose")
    return !pads_itself && !attributes.Find("output_shape");
  // Before opset 22 it counts a last window that starts in the padding.
  if (attributes.GetOr<int64_t>("ceil_mode", 0) != 0)
    return !pads_itself && node.graph().opset() >= 22;
  return !pads_itself || !HasAbove(node, "dilations", 1);
}

absl::Status CheckWithin(const Node& node, std::string_view name, int64_t least,
                         int64_t most) {
  const auto* number = node.attributes().Get<int64_t>(name);
  if (number && (*number < least || *number > most))
    return Invalid(name, " is out of range: ", *number);
  return absl::OkStatus();
}

// Whether each "..." of an Einsum's operands stands for as many axes.
bool EllipsesAgree(const Node& einsum) {
  const auto* equation = einsum.attributes().Get<std::string>("equation");
  if (!equation) return true;
  const std::string_view operands =
      std::string_view(*equation).substr(0, equation->find("->"));
  std::optional<int64_t> first;
  size_t index = 0;
  for (const std::string_view term : absl::StrSplit(operands, ',')) {
    const Value* input = einsum.input(index++);
    if (!input || !input->type().rank() || !absl::StrContains(term, "..."))
      continue;
    const int64_t axes = std::ssize(input->type().dims()) -
                         std::ranges::count_if(term, absl::ascii_isalpha);
    if (axes < 0 || axes != first.value_or(axes)) return false;
    first = axes;
  }
  return true;
}

}  // namespace

Trust TrustInShapeOf(const Node& node) {
  static const absl::NoDestructor<Names> kExact(
      Names(absl::StrSplit(kExactOps, ' ')));
  static const absl::NoDestructor<Names> kWindows(
      Names(absl::StrSplit(kWindowOps, ' ')));
  const std::string& name = node.op().name();
  if (kWindows->contains(name))
    return InfersWindowCountCorrectly(node) ? Trust::kSizes
                                            : Trust::kBatchAndChannels;
  // In these two cases ONNX Runtime departs from the specification.
  if (name == "NonZero" && node.input(0) && node.input(0)->type().rank() == 0)
    return Trust::kRank;
  if (name == "SplitToSequence" && node.input(1) &&
      node.input(1)->type().rank() != 1 &&
      node.attributes().GetOr<int64_t>("keepdims", 1) != 1)
    return Trust::kNothing;
  // A Range of floats has as many elements as their rounding decides.
  const bool counts = name == "Range" && node.input(0) &&
                      IsInteger(node.input(0)->type().element_type());
  return counts || kExact->contains(name) ? Trust::kSizes : Trust::kRank;
}

absl::Status CheckSafeToInfer(const Node& node) {
  constexpr int64_t kLargestBlock = 1 << 15;
  constexpr int64_t kLargestRank = 64;
  absl::Status status = CheckWithin(node, "blocksize", 1, kLargestBlock);
  status.Update(CheckWithin(node, "batch_dims", 0, kLargestRank));
  status.Update(CheckWithin(node, "axis", -kLargestRank, kLargestRank));
  for (const char* divisor : {"group", "kv_num_heads", "q_num_heads"})
    status.Update(
        CheckWithin(node, divisor, 1, std::numeric_limits<int32_t>::max()));
  if (node.op().name() == "SplitToSequence" && node.input(1) &&
      node.input(1)->type().rank() == 0) {
    const std::optional<Ints> length = ViewInts(*node.input(1));
    if (length && length->front() < 1)
      status.Update(Invalid("split must be positive"));
  }
  if (node.op().name() == "Einsum" && !EllipsesAgree(node))
    status.Update(Invalid("its ellipses stand for different numbers of axes"));
  return status;
}

}  // namespace graphir
