#include "lib/targets/circle/one/faults.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "absl/strings/str_split.h"
#include "graphir/ir/module.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/views.h"
#include "lib/support/hash_tables.h"
#include "lib/targets/circle/lowerings/builtins.h"
#include "lib/targets/circle/one/mends.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle::lowering {
namespace {

using enum ElementType;

constexpr bool kInOnert = true;
constexpr bool kOnlyInMicro = false;

// The sizes that the file states. onert-micro runs with no others, and takes a
// dynamic one as 1.
Ints StatedSizes(const Value* value, int64_t dynamic = 1) {
  Ints sizes;
  if (!value) return sizes;
  const Type& declared = value->declared_type();
  for (const Dim dim : (declared.rank() ? declared : value->type()).dims())
    sizes.push_back(dim.is_static() ? dim.size() : dynamic);
  return sizes;
}

size_t StatedRank(const Value* value) { return StatedSizes(value).size(); }

// As a double, which a damaged file cannot overflow.
double StatedCount(const Value* value, size_t ignored_last_axes = 0) {
  const Ints sizes = StatedSizes(value);
  double count = 1;
  for (size_t axis = 0; axis + ignored_last_axes < sizes.size(); ++axis)
    count *= static_cast<double>(sizes[axis]);
  return count;
}

int64_t IntOption(const Node& node, std::string_view name) {
  return node.attributes().GetOr<int64_t>(name, 0).value_or(0);
}

bool Holds(const Value* value, ElementType element) {
  return value && ElementOf(value) == element;
}

bool IsConstant(const Value* value) { return value && ViewConstant(*value); }

bool Always(const Node& /*node*/) { return true; }

bool HasHighRank(const Node& node) {
  return StatedRank(node.output(0)) > Builtin::kUsualRank;
}

bool Broadcasts(const Node& node) {
  return std::ranges::any_of(node.inputs(), [&](const Value* input) {
    return StatedCount(input) != StatedCount(node.output(0));
  });
}

bool BroadcastsAtHighRank(const Node& node) {
  return HasHighRank(node) &&
         std::ranges::any_of(node.inputs(), [&](const Value* input) {
           return StatedSizes(input, -1) != StatedSizes(node.output(0), -1);
         });
}

bool BroadcastsFloats(const Node& node) {
  return Holds(node.output(0), kF32) && Broadcasts(node);
}

// The kernel takes operands with as many elements to have the same shape.
bool BroadcastsEqualCounts(const Node& node) {
  return StatedCount(node.input(0)) == StatedCount(node.input(1)) &&
         Broadcasts(node);
}

// The kernel writes over its first variable operand if nothing else reads that
// and it has the result's rank, however small it is.
bool OverwritesSmallerOperand(const Node& node) {
  const Value* result = node.output(0);
  if (!result || !result->has_one_use() || !result->uses().begin()->user())
    return false;
  const Value* first = nullptr;
  for (const Value* input : node.inputs()) {
    if (!input || input->kind() == Value::Kind::kConstant) continue;
    if (!input->has_one_use() || StatedRank(input) != StatedRank(result))
      return false;
    if (!first) first = input;
  }
  return first && StatedCount(first) < StatedCount(result);
}

bool SelectsRows(const Node& node) {
  return StatedRank(node.input(0)) == 1 && StatedRank(node.input(1)) > 1;
}

bool LacksFloats(const Node& node) { return !Holds(node.input(0), kF32); }

bool ComparesNarrowType(const Node& node) {
  const Value* x = node.input(0);
  const bool has_kernel =
      node.op().name() == "LESS" && (Holds(x, kI8) || Holds(x, kU8));
  return !has_kernel && LacksFloats(node) && !Holds(x, kI32) && !Holds(x, kI64);
}

// WHILE's kernel copies four bytes for each element.
bool CarriesOtherWidth(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input && BitWidth(ElementOf(input)) != 32;
  });
}

// onert takes the empty list of sizes for one that is computed, and crashes.
bool ReshapesToScalar(const Node& node) {
  return IsConstant(node.input(1)) && StatedSizes(node.input(1)) == Ints{0};
}

bool IsTooWide(const Node& node) {
  return node.inputs().size() > kMostOperands ||
         node.outputs().size() > kMostResults;
}

bool GivesInt64(const Node& node) { return Holds(node.output(0), kI64); }

// onert-micro never resizes a tensor.
bool CutsComputedLength(const Node& node) {
  return node.output(0) && !node.output(0)->declared_type().is_static() &&
         !(IsConstant(node.input(1)) && IsConstant(node.input(2)));
}

bool HasComputedAxes(const Node& node) { return !IsConstant(node.input(1)); }

bool HasComputedAxis(const Node& node) { return !IsConstant(node.input(0)); }

// The kernel for the mean of each image takes the result to have rank 4.
bool AveragesImagesAndDropsAxes(const Node& node) {
  const Ints sizes = StatedSizes(node.input(0));
  return sizes.size() == 4 && sizes.front() > 1 && node.input(1) &&
         IntOption(node, "keep_dims") == 0 &&
         ViewInts(*node.input(1)) == Ints{1, 2};
}

bool HasWideIndices(const Node& node) {
  return Holds(node.input(1), kI64) || Holds(node.input(2), kI64);
}

bool HasActivation(const Node& node) {
  return node.attributes().Find("fused_activation_function") != nullptr;
}

bool HoldsInt8(const Node& node) { return Holds(node.input(0), kI8); }

Quantization ParametersOf(const Value* value) {
  return (value ? QuantizationOf(*value) : std::nullopt)
      .value_or(Quantization());
}

size_t CountScales(const Value* value) {
  return ParametersOf(value).scales.size();
}

bool ScalesChannelsOfFloats(const Node& node) {
  return Holds(node.input(0), kF32) && CountScales(node.input(1)) > 1;
}

bool ScalesChannelsOfInt8(const Node& node) {
  return HoldsInt8(node) && CountScales(node.input(1)) > 1;
}

// The kernels need int8 data, and a scale for each channel of the result.
bool HasOtherQuantizedFilter(const Node& node) {
  if (!Holds(node.input(1), kI8)) return false;
  const Ints sizes = StatedSizes(node.output(0));
  return Holds(node.input(0), kF32) ||
         (!sizes.empty() &&
          std::cmp_less(CountScales(node.input(1)), sizes.back()));
}

// The kernel adds a zero point that it should subtract.
bool MultipliesWithZeroPoint(const Node& node) {
  return HoldsInt8(node) &&
         std::ranges::any_of(node.inputs(), [](const Value* input) {
           return std::ranges::any_of(ParametersOf(input).zero_points,
                                      [](int64_t zero) { return zero != 0; });
         });
}

bool ResizesInt8ByCentres(const Node& node) {
  return HoldsInt8(node) && IntOption(node, "half_pixel_centers") != 0;
}

bool TransposesManyAxes(const Node& node) {
  return StatedRank(node.input(0)) > BuiltinNamed("TRANSPOSE").most_rank;
}

// No shape in onert-micro has more axes.
bool HasVeryHighRank(const Node& node) {
  constexpr size_t kMostAxes = 6;
  return std::max(StatedRank(node.input(0)), StatedRank(node.output(0))) >
         kMostAxes;
}

bool HasBatchAxes(const Node& node) {
  return IntOption(node, "batch_dims") != 0;
}

bool HasGroups(const Node& node) {
  const Ints image = StatedSizes(node.input(0));
  const Ints filter = StatedSizes(node.input(1));
  return image.size() == 4 && filter.size() == 4 && image[3] > filter[3];
}

bool TransposesOperand(const Node& node) {
  return IntOption(node, "adjoint_lhs") != 0 ||
         IntOption(node, "adjoint_rhs") != 0;
}

bool BroadcastsBatch(const Node& node) {
  return std::ranges::any_of(node.inputs(), [&](const Value* input) {
    return StatedCount(input, 2) != StatedCount(node.output(0), 2);
  });
}

// Both kernels read one entry for each axis, and know three of the masks.
bool HasIrregularEntries(const Node& node) {
  return IntOption(node, "ellipsis_mask") != 0 ||
         IntOption(node, "new_axis_mask") != 0 ||
         StatedCount(node.input(1)) <
             static_cast<double>(StatedRank(node.input(0)));
}

bool HasRelativeEnds(const Node& node) {
  return IntOption(node, "offset") != 0;
}

// The kernel derives the padding from the input's size, not from the result's.
bool PadsByInput(const Node& node) {
  const Ints filter = StatedSizes(node.input(1));
  const Ints input = StatedSizes(node.input(2));
  const Ints result = StatedSizes(node.output(0));
  if (filter.size() != 4 || input.size() != 4 || result.size() != 4)
    return false;
  const bool is_same = !node.attributes().Find("padding");
  return std::ranges::any_of(Ints{1, 2}, [&](int64_t axis) {
    const int64_t stride = IntOption(node, axis == 1 ? "stride_h" : "stride_w");
    return stride > 0 && stride < INT32_MAX &&
           PaddingBefore(input[axis], filter[axis], stride, is_same) !=
               PaddingBefore(result[axis], filter[axis], stride, is_same);
  });
}

// The kernel, in the builds that have it, starts from zeros.
bool HasComputedState(const Node& node) {
  return std::ranges::any_of(StateOperands(node), [&](size_t index) {
    const Node* source =
        node.input(index) ? node.input(index)->producer() : nullptr;
    return source && source->op() != kStored;
  });
}

constexpr std::string_view kReducers = "MEAN REDUCE_MAX REDUCE_PROD SUM";
constexpr std::string_view kComparisons =
    "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL";

// onert's faults come first, as FindFault returns the first that applies.
constexpr Fault kFaults[] = {
    {"SPLIT_V", "of any sizes", kInOnert, Always, SplitWithoutSizes},
    {"RESHAPE", "to a scalar", kInOnert, ReshapesToScalar, TakeOnlyElement},
    {"CONV_2D", "with groups", kInOnert, HasGroups, ConvolveEachGroup},
    {"GATHER", "with batch axes", kInOnert, HasBatchAxes, GatherFromAllSamples},
    {"SELECT", "of rows", kInOnert, SelectsRows, SelectByColumn},
    {"SLICE", "above rank 4", kInOnert, HasHighRank, SliceWithStrides},
    {"STRIDED_SLICE", "with an offset", kInOnert, HasRelativeEnds, nullptr},
    {"STRIDED_SLICE", "without one entry for each axis", kInOnert,
     HasIrregularEntries, SliceEveryAxis},
    {"BROADCAST_TO TILE", "with a list of i64", kInOnert, HasWideIndices,
     NarrowIndices},
    {"CONCATENATION", "with a fused activation", kInOnert, HasActivation,
     nullptr},
    {"FULLY_CONNECTED", "of floats with a scale for each channel", kInOnert,
     ScalesChannelsOfFloats, ScaleChannelsAfterwards},
    {"RESIZE_BILINEAR", "of int8 with half-pixel centres", kInOnert,
     ResizesInt8ByCentres, ResizeAsUnsigned},
    {"MAXIMUM MINIMUM", "above rank 4", kInOnert, HasHighRank, MergeAxes},
    {"FLOOR_DIV LOGICAL_AND LOGICAL_OR SELECT SELECT_V2",
     "that broadcasts above rank 4", kInOnert, BroadcastsAtHighRank, MergeAxes},
    {kComparisons, "above rank 4", kInOnert, HasHighRank, MergeAxes},

    {"ADD DIV FLOOR_MOD MUL SQUARED_DIFFERENCE SUB",
     "with a broadcast above rank 4", kOnlyInMicro, BroadcastsAtHighRank,
     MergeAxes},
    {"ADD MUL SUB", "with a broadcast of the first operand", kOnlyInMicro,
     OverwritesSmallerOperand, RepeatFirstVariable},
    {"SELECT_V2", "with a broadcast", kOnlyInMicro, BroadcastsFloats,
     RepeatOperands},
    {kComparisons, "with a broadcast of both operands", kOnlyInMicro,
     BroadcastsEqualCounts, RepeatFirstVariable},
    {"LOGICAL_AND LOGICAL_OR", "with a broadcast", kOnlyInMicro, Broadcasts,
     nullptr},
    {kComparisons, "of narrow types", kOnlyInMicro, ComparesNarrowType,
     nullptr},
    {"FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM", "of integers", kOnlyInMicro,
     LacksFloats, nullptr},
    {"BATCH_MATMUL", "with a transposed operand", kOnlyInMicro,
     TransposesOperand, TransposeOperands},
    {"BATCH_MATMUL", "with a broadcast", kOnlyInMicro, BroadcastsBatch,
     MultiplyEqualBatches},
    {kReducers, "with computed axes", kOnlyInMicro, HasComputedAxes, nullptr},
    {"SPLIT", "with a computed axis", kOnlyInMicro, HasComputedAxis, nullptr},
    {"MEAN", "of several images", kOnlyInMicro, AveragesImagesAndDropsAxes,
     ReduceKeepingAxes},
    {"TRANSPOSE_CONV", "with this padding", kOnlyInMicro, PadsByInput,
     ConvolveWholeAndCrop},
    {"CONCATENATION PACK", "of many parts", kOnlyInMicro, IsTooWide,
     JoinFewAtATime},
    {"SPLIT", "into many parts", kOnlyInMicro, IsTooWide, SplitWithoutSizes},
    {"UNPACK", "into many parts", kOnlyInMicro, IsTooWide, UnpackBySlices},
    {"ADD_N WHILE", "with many operands", kOnlyInMicro, IsTooWide, nullptr},
    {"ARG_MAX ARG_MIN SHAPE", "with a result of i64", kOnlyInMicro, GivesInt64,
     nullptr},
    {"SLICE STRIDED_SLICE", "of a computed length", kOnlyInMicro,
     CutsComputedLength, nullptr},
    {"GATHER GATHER_ND PAD SLICE", "with indices of i64", kOnlyInMicro,
     HasWideIndices, NarrowIndices},
    {"TRANSPOSE", "above rank 5", kOnlyInMicro, TransposesManyAxes,
     TransposeFewerAxes},
    {"EXPAND_DIMS GATHER PACK RESHAPE", "above rank 6", kOnlyInMicro,
     HasVeryHighRank, nullptr},
    {"LEAKY_RELU LOGISTIC QUANTIZE RELU RELU6", "of int8", kOnlyInMicro,
     HoldsInt8, nullptr},
    {"MUL", "with a zero point", kOnlyInMicro, MultipliesWithZeroPoint,
     nullptr},
    {"FULLY_CONNECTED", "of int8 with a scale for each channel", kOnlyInMicro,
     ScalesChannelsOfInt8, nullptr},
    {"CONV_2D DEPTHWISE_CONV_2D", "with this quantisation", kOnlyInMicro,
     HasOtherQuantizedFilter, nullptr},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", "with a computed first state",
     kOnlyInMicro, HasComputedState, nullptr},
    {"WHILE", "with elements of other than 32 bits", kOnlyInMicro,
     CarriesOtherWidth, nullptr},
};

// Counted from the front, ascending and distinct.
std::optional<Ints> PlainAxes(const Ints& stated, const Value* data) {
  if (!data) return std::nullopt;
  std::set<int64_t> axes;
  for (const int64_t axis : stated) {
    const std::optional<size_t> index = NormalizeAxis(axis, data->type());
    if (!index) return std::nullopt;
    axes.insert(static_cast<int64_t>(*index));
  }
  return Ints(axes.begin(), axes.end());
}

}  // namespace

const Fault* FindFault(const Node& node) {
  using Index = HashMap<Op, std::vector<const Fault*>>;
  static const absl::NoDestructor<Index> kIndex([] {
    Index index;
    for (const Fault& fault : kFaults) {
      for (const std::string_view name : absl::StrSplit(fault.builtins, ' '))
        index[Op(kDomain, name)].push_back(&fault);
    }
    return index;
  }());
  const auto found = kIndex->find(node.op());
  if (found == kIndex->end()) return nullptr;
  for (const Fault* fault : found->second) {
    if (fault->applies(node)) return fault;
  }
  return nullptr;
}

// onert-micro misreads a negative axis, and axis 0 after another. This uses no
// Rewrite, so that it also reaches quantised operators, which no check can run.
bool RespellAxes(Node& node) {
  const bool splits = node.op() == kSplit;
  const bool reduces =
      node.op().domain() == kDomain &&
      absl::c_linear_search(absl::StrSplit(kReducers, ' '), node.op().name());
  if (!splits && !reduces) return false;
  const size_t index = splits ? 0 : 1;
  const Value* list = node.input(index);
  if (!IsConstant(list)) return false;
  const std::optional<Ints> stated = ViewInts(*list);
  const std::optional<Ints> axes =
      stated ? PlainAxes(*stated, node.input(1 - index)) : std::nullopt;
  if (!axes || (axes == stated && !Holds(list, kI64))) return false;
  const Ints sizes = RankOf(list) == 0 ? Ints() : Ints{std::ssize(*axes)};
  node.SetInput(
      index, &node.graph().AddConstant(Tensor::FromInts(kI32, sizes, *axes)));
  return true;
}

}  // namespace graphir::circle::lowering
