// The shapes that builtins give, as LiteRT works them out before a run. They do
// not depend on quantisation. A rule that cannot tell sets nothing.

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/dims.h"
#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle {
namespace shape_rules {
namespace {

using enum ElementType;

int64_t Option(const TypeContext& c, std::string_view name,
               int64_t fallback = 0) {
  return c.node().attributes().GetOr(name, fallback).value_or(fallback);
}

bool OptionIs(const TypeContext& c, std::string_view name,
              std::string_view text) {
  const auto* given = c.node().attributes().Get<std::string>(name);
  return given && *given == text;
}

ElementType IndexType(const TypeContext& c, std::string_view option) {
  return OptionIs(c, option, "INT64") ? kI64 : kI32;
}

// The first result, with the element type of input `like`.
void SetShape(TypeContext& c, Dims dims, size_t like = 0) {
  c.set_result(0, Type::Tensor(c.input(like).element_type(), std::move(dims)));
}

void KeepElements(TypeContext& c, size_t input = 0) {
  if (std::optional<Dims> elements = c.elements(input))
    c.set_elements(*std::move(elements));
}

Dim Product(std::span<const Dim> dims) {
  return std::accumulate(dims.begin(), dims.end(), Dim(1), std::multiplies());
}

std::optional<Ints> NumbersAt(const TypeContext& c, size_t index) {
  const Value* value = c.node().input(index);
  const std::optional<Tensor> data = value ? ViewKnown(*value) : std::nullopt;
  if (!data || !IsSignedInteger(data->element_type())) return std::nullopt;
  return data->ToInts();
}

// The axis, among `rank`, that a number names.
std::optional<int64_t> AxisAmong(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) return std::nullopt;
  return axis < 0 ? axis + count : axis;
}

std::optional<int64_t> AxisAt(const TypeContext& c, size_t index, size_t rank) {
  const std::optional<Ints> axes = NumbersAt(c, index);
  return axes && axes->size() == 1 ? AxisAmong(axes->front(), rank)
                                   : std::nullopt;
}

// The only element of an input.
Dim ScalarAt(const TypeContext& c, size_t index) {
  const std::optional<Dims> elements = c.elements(index);
  return elements && elements->size() == 1 ? elements->front() : Dim();
}

// For each of `count` axes, the sum of its row of amounts before and after.
Dims MarginsAt(const TypeContext& c, size_t index, size_t count) {
  Dims sums(count);
  const std::optional<Ints> rows = NumbersAt(c, index);
  for (size_t i = 0; rows && rows->size() == 2 * count && i < count; ++i)
    sums[i] = Dim((*rows)[2 * i]) + (*rows)[2 * i + 1];
  return sums;
}

// One input lists the result's sizes, and another has its element type.
TypeRule Listed(size_t sizes, size_t data) {
  return [=](TypeContext& c) {
    std::optional<Dims> dims = c.elements(sizes);
    if (dims && c.input(sizes).rank() == 1) SetShape(c, *std::move(dims), data);
  };
}

void Fill(TypeContext& c) {
  Listed(0, 1)(c);
  KeepElements(c, 1);
}

void Shape(TypeContext& c) {
  const Type& x = c.input(0);
  const Dim rank = x.rank() ? Dim(std::ssize(x.dims())) : Dim();
  c.set_result(0, Type::Tensor(IndexType(c, "out_type"), {rank}));
  c.set_elements(DimsOf(x));
}

void Rank(TypeContext& c) {
  c.set_result(0, Type::Tensor(kI32, {}));
  if (c.input(0).rank()) c.set_elements({std::ssize(c.input(0).dims())});
}

void BroadcastArgs(TypeContext& c) {
  const std::optional<Dims> a = c.elements(0);
  const std::optional<Dims> b = c.elements(1);
  if (!a || !b) return;
  Dims sizes = BroadcastDims(*a, *b);
  SetShape(c, {std::ssize(sizes)});
  c.set_elements(std::move(sizes));
}

// A list of sizes among the inputs overrides the option.
void Reshape(TypeContext& c) {
  std::optional<Dims> sizes = c.elements(1);
  const Type& list = c.input(1);
  if (!c.node().input(1) || list.rank().value_or(1) != 1) {
    const Ints* option = c.node().attributes().Get<Ints>("new_shape");
    // Old files spell a scalar as [0].
    if (!option || *option == Ints{0}) return;
    sizes.emplace(option->begin(), option->end());
  }
  if (!sizes) return;
  InferReshapeTo(c, *std::move(sizes), /*allow_zero=*/true);
  KeepElements(c);
}

void Squeeze(TypeContext& c) {
  const Type& x = c.input(0);
  const auto axes = c.node().attributes().GetOr<Ints>("squeeze_dims", {});
  if (!x.rank() || !axes || (axes->empty() && !x.is_static())) return;
  const int64_t rank = std::ssize(x.dims());
  Dims dims;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto names = [&](int64_t each) {
      return AxisAmong(each, rank) == axis;
    };
    if (axes->empty() ? x.dims()[axis] != 1
                      : std::ranges::none_of(*axes, names))
      dims.push_back(x.dims()[axis]);
  }
  SetShape(c, std::move(dims));
  KeepElements(c);
}

void ExpandDims(TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  const std::optional<int64_t> axis = AxisAt(c, 1, dims.size() + 1);
  if (!c.input(0).rank()) return;
  if (!axis) return SetShape(c, Dims(dims.size() + 1));
  dims.insert(dims.begin() + *axis, 1);
  SetShape(c, std::move(dims));
  KeepElements(c);
}

void Transpose(TypeContext& c) {
  const std::span<const Dim> from = c.input(0).dims();
  const std::optional<Dims> order = c.elements(1);
  if (!order) return;
  Dims dims;
  for (const Dim each : *order) {
    const std::optional<int64_t> axis = AxisAmong(each.size(), from.size());
    dims.push_back(axis ? from[*axis] : Dim());
  }
  SetShape(c, std::move(dims));
}

void Pack(TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  const auto axis = AxisAmong(Option(c, "axis"), dims.size() + 1);
  if (!axis || !c.input(0).rank()) return;
  Dims elements;
  for (size_t i = 0; i < c.node().inputs().size(); ++i) {
    if (c.input(i).rank() == dims.size()) {
      std::ranges::transform(
          dims, c.input(i).dims(), dims.begin(),
          [](Dim a, Dim b) { return b.is_static() ? b : a; });
    }
    elements.push_back(ScalarAt(c, i));
  }
  dims.insert(dims.begin() + *axis, std::ssize(elements));
  SetShape(c, std::move(dims));
  c.set_elements(std::move(elements));
}

void Unpack(TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  const auto axis = AxisAmong(Option(c, "axis"), dims.size());
  if (!axis) return;
  dims.erase(dims.begin() + *axis);
  for (size_t i = 0; i < c.node().outputs().size(); ++i)
    c.set_result(i, Type::Tensor(c.input(0).element_type(), dims));
}

void Split(TypeContext& c) {
  const bool is_even = c.node().op() == kSplit;
  const Type& whole = c.input(is_even ? 1 : 0);
  const size_t count = c.node().outputs().size();
  Dims dims = DimsOf(whole);
  const std::optional<int64_t> axis = AxisAt(c, is_even ? 0 : 2, dims.size());
  if (!axis) return;
  Dims sizes(count, is_even ? FloorDiv(dims[*axis], static_cast<int64_t>(count))
                            : Dim());
  if (const std::optional<Ints> given =
          is_even ? std::nullopt : NumbersAt(c, 1);
      given && given->size() == count) {
    sizes.assign(given->begin(), given->end());
    const Dim rest =
        dims[*axis] - std::accumulate(sizes.begin(), sizes.end(), Dim(1));
    std::ranges::replace(sizes, Dim(-1), rest);
  }
  for (size_t i = 0; i < count; ++i) {
    dims[*axis] = sizes[i];
    c.set_result(i, Type::Tensor(whole.element_type(), dims));
  }
}

void Slice(TypeContext& c) {
  const std::optional<Dims> starts = c.elements(1);
  const std::optional<Dims> sizes = c.elements(2);
  Dims dims = DimsOf(c.input(0));
  if (!c.input(0).rank()) return;
  if (!starts || !sizes || starts->size() != dims.size() ||
      sizes->size() != dims.size())
    return SetShape(c, Dims(dims.size()));
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    const Dim size = (*sizes)[axis];
    dims[axis] = size == -1 ? dims[axis] - (*starts)[axis] : size;
  }
  SetShape(c, dims);
  if (dims.size() == 1)
    SelectElements(c, {0, starts->front(), starts->front() + dims[0], 1});
}

// An ellipsis stands for the axes that no entry names, as does the lists' end.
void StridedSlice(TypeContext& c) {
  constexpr size_t kMostEntries = 32;
  const std::span<const Dim> from = c.input(0).dims();
  const std::optional<Dims> starts = c.elements(1);
  const std::optional<Dims> ends = c.elements(2);
  const std::optional<Ints> steps = NumbersAt(c, 3);
  if (!c.input(0).rank() || !starts || !ends || !steps ||
      steps->size() > kMostEntries || starts->size() != steps->size() ||
      ends->size() != steps->size())
    return;
  const auto has = [&](std::string_view mask, size_t entry) {
    return (Option(c, mask) >> entry & 1) != 0;
  };
  size_t named = 0;
  for (size_t i = 0; i < steps->size(); ++i)
    named += has("ellipsis_mask", i) || has("new_axis_mask", i) ? 0 : 1;
  if (named > from.size()) return;
  size_t unnamed = from.size() - named;
  size_t axis = 0;
  Dims dims;
  std::optional<SliceView::Range> range;
  for (size_t i = 0; i < steps->size(); ++i) {
    if (has("ellipsis_mask", i)) {
      for (; unnamed > 0; --unnamed) dims.push_back(from[axis++]);
    } else if (has("new_axis_mask", i)) {
      dims.emplace_back(1);
    } else {
      if (Option(c, "offset") == 0)
        range = MaskedRange(c.node(), i,
                            {axis, (*starts)[i], (*ends)[i], (*steps)[i]});
      if (!has("shrink_axis_mask", i))
        dims.push_back(range ? range->Length(from[axis]) : Dim());
      ++axis;
    }
  }
  for (; unnamed > 0; --unnamed) dims.push_back(from[axis++]);
  SetShape(c, std::move(dims));
  if (range) SelectElements(c, *range);
}

void Pad(TypeContext& c) {
  if (!c.input(0).rank()) return;
  Dims dims = DimsOf(c.input(0));
  std::ranges::transform(dims, MarginsAt(c, 1, dims.size()), dims.begin(),
                         std::plus());
  SetShape(c, std::move(dims));
}

void GatherInBatches(TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  const std::span<const Dim> indices = c.input(1).dims();
  const std::optional<int64_t> axis = AxisAmong(Option(c, "axis"), dims.size());
  int64_t batch = Option(c, "batch_dims");
  if (batch < 0) batch += std::ssize(indices);
  if (!axis || !c.input(1).rank() || batch < 0 || batch > std::ssize(indices))
    return;
  dims.insert(dims.erase(dims.begin() + *axis), indices.begin() + batch,
              indices.end());
  SetShape(c, std::move(dims));
}

void GatherNd(TypeContext& c) {
  const std::span<const Dim> table = c.input(0).dims();
  Dims dims = DimsOf(c.input(1));
  if (dims.empty() || table.empty()) return;
  const int64_t depth = dims.back().size();
  if (depth < 0 || depth > std::ssize(table)) return;
  dims.pop_back();
  dims.insert(dims.end(), table.begin() + depth, table.end());
  SetShape(c, std::move(dims));
}

// A quantised table may give floats, so the element type is left open.
void EmbeddingLookup(TypeContext& c) {
  Dims dims = DimsOf(c.input(1));
  if (dims.empty() || c.input(0).rank() != 1) return;
  dims[0] = c.input(0).dims()[0];
  c.set_result(0, Type::Tensor(kUnknown, std::move(dims)));
}

void OneHot(TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  const auto axis = AxisAmong(Option(c, "axis"), dims.size() + 1);
  if (!axis || !c.input(0).rank()) return;
  dims.insert(dims.begin() + *axis, ScalarAt(c, 1));
  SetShape(c, std::move(dims), 2);
}

void MatrixDiag(TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  if (dims.empty()) return;
  dims.push_back(dims.back());
  SetShape(c, std::move(dims));
}

// Sorted ids have no count beside them: the last tells it.
void Segments(TypeContext& c) {
  const std::span<const Dim> data = c.input(0).dims();
  const std::optional<size_t> rank = c.input(1).rank();
  if (!rank || data.empty() || *rank > data.size()) return;
  Dims dims = {ScalarAt(c, 2)};
  if (const std::optional<Ints> ids =
          c.node().input(2) ? std::nullopt : NumbersAt(c, 1);
      ids && !ids->empty())
    dims[0] = Dim(ids->back()) + 1;
  std::ranges::copy(data.subspan(*rank), std::back_inserter(dims));
  SetShape(c, std::move(dims));
}

void Where(TypeContext& c) {
  if (c.input(0).rank())
    c.set_result(0, Type::Tensor(kI64, {Dim(), std::ssize(c.input(0).dims())}));
}

void Unique(TypeContext& c) {
  SetShape(c, {Dim()});
  c.set_result(1, c.input(0).WithElementType(IndexType(c, "idx_out_type")));
}

// An axis may be named twice, and an empty list names none.
void Reduce(TypeContext& c) {
  const std::span<const Dim> from = c.input(0).dims();
  const std::optional<Ints> axes = NumbersAt(c, 1);
  const bool keeps = Option(c, "keep_dims") != 0;
  if (!c.input(0).rank() || (!axes && !keeps)) return;
  if (!axes) return SetShape(c, Dims(from.size()));
  Dims dims;
  for (int64_t axis = 0; axis < std::ssize(from); ++axis) {
    const auto names = [&](int64_t each) {
      return AxisAmong(each, from.size()) == axis;
    };
    const bool is_reduced = std::ranges::any_of(*axes, names);
    if (!is_reduced || keeps) dims.push_back(is_reduced ? Dim(1) : from[axis]);
  }
  SetShape(c, std::move(dims));
  if (const std::optional<Dims> factors = c.elements(0);
      factors && !axes->empty() && c.node().op().name() == "REDUCE_PROD")
    c.set_elements({Product(*factors)});
}

void Search(TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  const std::optional<int64_t> axis = AxisAt(c, 1, dims.size());
  if (!axis) return;
  dims.erase(dims.begin() + *axis);
  c.set_result(0, Type::Tensor(IndexType(c, "output_type"), std::move(dims)));
}

void TopK(TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  if (dims.empty()) return;
  dims.back() = ScalarAt(c, 1);
  SetShape(c, dims);
  c.set_result(1, Type::Tensor(kI32, std::move(dims)));
}

// The input is cut into rows as long as those of the weights.
void FullyConnected(TypeContext& c) {
  const std::span<const Dim> weights = c.input(1).dims();
  Dims dims = DimsOf(c.input(0));
  if (weights.size() != 2) return;
  if (Option(c, "keep_num_dims") == 0) {
    const Dim rows =
        c.input(0).rank() ? FloorDiv(Product(dims), weights[1]) : Dim();
    return SetShape(c, {rows, weights[0]});
  }
  if (dims.empty()) return;
  dims.back() = weights[0];
  SetShape(c, std::move(dims));
}

void BatchMatMul(TypeContext& c) {
  const std::span<const Dim> a = c.input(0).dims();
  const std::span<const Dim> b = c.input(1).dims();
  if (a.size() < 2 || b.size() < 2) return;
  Dims dims = BroadcastDims(a.first(a.size() - 2), b.first(b.size() - 2));
  dims.push_back(a.end()[Option(c, "adjoint_lhs") != 0 ? -1 : -2]);
  dims.push_back(b.end()[Option(c, "adjoint_rhs") != 0 ? -2 : -1]);
  SetShape(c, std::move(dims));
}

// The size of each step's result is on an axis of one of the weights.
TypeRule Recurrent(size_t weights, size_t axis) {
  return [=](TypeContext& c) {
    Dims dims = DimsOf(c.input(0));
    if (dims.empty() || c.input(weights).rank() != 2) return;
    dims.back() = c.input(weights).dims()[axis];
    SetShape(c, std::move(dims));
  };
}

void RealFourier(TypeContext& c) {
  Dims dims = DimsOf(c.input(0));
  const std::optional<Dims> lengths = c.elements(1);
  if (dims.size() < 2 || !lengths || lengths->size() != 2) return;
  dims.end()[-2] = lengths->front();
  dims.back() = FloorDiv(lengths->back(), 2) + 1;
  c.set_result(0, Type::Tensor(kUnknown, std::move(dims)));
}

// Options name the spatial axes by these letters, from the end.
void Slide(TypeContext& c, std::span<const Dim> taps, Dim channels) {
  const std::string_view letters =
      std::string_view("dhw").substr(3 - taps.size());
  Dims dims = DimsOf(c.input(0));
  if (!c.input(0).rank()) dims.resize(taps.size() + 2);
  if (dims.size() != taps.size() + 2) return;
  for (size_t i = 0; i < taps.size(); ++i) {
    const std::string_view letter = letters.substr(i, 1);
    const int64_t stride = Option(c, absl::StrCat("stride_", letter));
    const int64_t dilation =
        Option(c, absl::StrCat("dilation_", letter, "_factor"), 1);
    if (stride < 1) return;
    const Dim extent =
        OptionIs(c, "padding", "VALID") ? (taps[i] - 1) * dilation + 1 : 1;
    dims[i + 1] = FloorDiv(dims[i + 1] + stride - extent, stride);
  }
  dims.back() = channels;
  SetShape(c, std::move(dims));
}

// Says where in the filter the taps start, and where the channels are.
TypeRule Convolution(size_t rank, size_t taps, size_t channels) {
  return [=](TypeContext& c) {
    const std::span<const Dim> filter = c.input(1).dims();
    if (filter.size() == rank)
      Slide(c, filter.subspan(taps, rank - 2), filter[channels]);
  };
}

void Pool(TypeContext& c) {
  const std::span<const Dim> image = c.input(0).dims();
  const Dim taps[] = {Option(c, "filter_height"), Option(c, "filter_width")};
  Slide(c, taps, image.empty() ? Dim() : image.back());
}

void Resize(TypeContext& c) {
  const std::span<const Dim> image = c.input(0).dims();
  const Dims sizes = c.elements(1).value_or(Dims(2));
  if (image.size() == 4 && sizes.size() == 2)
    SetShape(c, {image[0], sizes[0], sizes[1], image[3]});
}

TypeRule Blocks(bool to_space) {
  return [=](TypeContext& c) {
    const std::span<const Dim> x = c.input(0).dims();
    const Dim block = Option(c, "block_size");
    if (x.size() != 4 || block.size() < 1) return;
    const auto spatial = [&](Dim size) {
      return to_space ? size * block : FloorDiv(size, block);
    };
    SetShape(c,
             {x[0], spatial(x[1]), spatial(x[2]),
              to_space ? FloorDiv(x[3], block * block) : x[3] * block * block});
  };
}

TypeRule Batches(bool to_space) {
  return [=](TypeContext& c) {
    Dims dims = DimsOf(c.input(0));
    const std::optional<Dims> block = c.elements(1);
    if (!block || block->size() >= dims.size()) return;
    const Dims margins = MarginsAt(c, 2, block->size());
    dims[0] = to_space ? FloorDiv(dims[0], Product(*block))
                       : dims[0] * Product(*block);
    for (size_t i = 0; i < block->size(); ++i) {
      Dim& size = dims[i + 1];
      size = to_space ? size * (*block)[i] - margins[i]
                      : FloorDiv(size + margins[i], (*block)[i]);
    }
    SetShape(c, std::move(dims));
  };
}

void AddElementwise(OpTable& table) {
  table.SetTypeRule(
      "ADD_N CUMSUM DENSIFY DYNAMIC_UPDATE_SLICE FAKE_QUANT INSTANCE_NORM "
      "L2_NORMALIZATION LEAKY_RELU LOCAL_RESPONSE_NORMALIZATION LOG_SOFTMAX "
      "MATRIX_SET_DIAG RELU6 RELU_0_TO_1 RELU_N1_TO_1 REVERSE_SEQUENCE "
      "REVERSE_V2 RMS_NORM ROPE RSQRT SOFTMAX SQUARE ZEROS_LIKE",
      InferLikeInput);
  table.SetTypeRule("BUCKETIZE COMPLEX_ABS DEQUANTIZE IMAG QUANTIZE REAL",
                    [](TypeContext& c) {
                      c.set_result(0, c.input(0).WithElementType(kUnknown));
                    });
  table.SetTypeRule("ATAN2 BITWISE_XOR PRELU RIGHT_SHIFT SQUARED_DIFFERENCE",
                    InferBroadcast);
  table.SetTypeRule("FLOOR_DIV", table.at(ops::kDiv).infer_types);
  table.SetTypeRule("FLOOR_MOD", table.at(Op("Mod")).infer_types);
  table.SetTypeRule("NOT_EQUAL", InferPredicate);
  table.SetTypeRule("SELECT", [](TypeContext& c) {
    // LiteRT gives the condition's shape if all operands have one element.
    if (c.input(1).rank() >= c.input(0).rank()) c.set_result(0, c.input(1));
  });
}

void AddMoves(OpTable& table) {
  const auto standard = [&](Op op) { return table.at(op).infer_types; };
  table.SetTypeRule("BATCH_TO_SPACE_ND", Batches(true));
  table.SetTypeRule("BROADCAST_ARGS", BroadcastArgs);
  table.SetTypeRule("BROADCAST_TO", Listed(1, 0));
  table.SetTypeRule(
      "CONCATENATION", [plain = standard(ops::kConcat)](TypeContext& c) {
        ViewConcat(c.node()) ? plain(c) : InferJoin(c, Option(c, "axis"));
      });
  table.SetTypeRule("DEPTH_TO_SPACE", Blocks(true));
  table.SetTypeRule("EMBEDDING_LOOKUP", EmbeddingLookup);
  table.SetTypeRule("EXPAND_DIMS", ExpandDims);
  table.SetTypeRule("FILL", Fill);
  table.SetTypeRule("GATHER", [plain = standard(ops::kGather)](TypeContext& c) {
    Option(c, "batch_dims") == 0 ? plain(c) : GatherInBatches(c);
  });
  table.SetTypeRule("GATHER_ND", GatherNd);
  table.SetTypeRule("MATRIX_DIAG", MatrixDiag);
  table.SetTypeRule("MIRROR_PAD PAD PADV2", Pad);
  table.SetTypeRule("ONE_HOT", OneHot);
  table.SetTypeRule("PACK", Pack);
  table.SetTypeRule("RANGE", [counted = standard(ops::kRange)](TypeContext& c) {
    SetShape(c, {Dim()});
    counted(c);
  });
  table.SetTypeRule("RANK", Rank);
  table.SetTypeRule("RESHAPE", Reshape);
  table.SetTypeRule("SCATTER_ND", Listed(2, 1));
  table.SetTypeRule("SHAPE", Shape);
  table.SetTypeRule("SLICE", Slice);
  table.SetTypeRule("SPACE_TO_BATCH_ND", Batches(false));
  table.SetTypeRule("SPACE_TO_DEPTH", Blocks(false));
  table.SetTypeRule("SPARSE_TO_DENSE", Listed(1, 2));
  table.SetTypeRule("SPLIT SPLIT_V", Split);
  table.SetTypeRule("SQUEEZE", Squeeze);
  table.SetTypeRule("STRIDED_SLICE", StridedSlice);
  table.SetTypeRule("TILE", standard(ops::kTile));
  table.SetTypeRule("TRANSPOSE", Transpose);
  table.SetTypeRule("UNIQUE", Unique);
  table.SetTypeRule("UNPACK", Unpack);
  table.SetTypeRule("WHERE", Where);
}

void AddLayers(OpTable& table) {
  table.SetTypeRule("ARG_MAX ARG_MIN", Search);
  table.SetTypeRule("AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D", Pool);
  table.SetTypeRule("BATCH_MATMUL", BatchMatMul);
  table.SetTypeRule("CONV_2D", Convolution(4, 1, 0));
  table.SetTypeRule("CONV_3D", Convolution(5, 0, 4));
  table.SetTypeRule("CONV_3D_TRANSPOSE TRANSPOSE_CONV", Listed(0, 2));
  table.SetTypeRule("DEPTHWISE_CONV_2D", Convolution(4, 1, 3));
  table.SetTypeRule("FULLY_CONNECTED", FullyConnected);
  table.SetTypeRule(
      "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM",
      Reduce);
  table.SetTypeRule("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", Resize);
  table.SetTypeRule("RFFT2D", RealFourier);
  table.SetTypeRule("RNN UNIDIRECTIONAL_SEQUENCE_RNN", Recurrent(1, 0));
  table.SetTypeRule(
      "SEGMENT_SUM UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN "
      "UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_SUM",
      Segments);
  table.SetTypeRule("TOPK_V2", TopK);
  table.SetTypeRule("UNIDIRECTIONAL_SEQUENCE_LSTM", Recurrent(8, 1));
}

}  // namespace
}  // namespace shape_rules

void AddShapeRules(OpTable& table) {
  shape_rules::AddElementwise(table);
  shape_rules::AddMoves(table);
  shape_rules::AddLayers(table);
}

}  // namespace graphir::circle
