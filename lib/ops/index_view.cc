#include "graphir/ops/index_view.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/ops/dialect.h"
#include "lib/ops/dims.h"

namespace graphir::experimental {
namespace {

constexpr int kMostHops = 16;
constexpr int kMostIndexNodes = 64;
constexpr int64_t kLargestInt32 = std::numeric_limits<int32_t>::max();

const Op kCeil("Ceil");
const Op kFloor("Floor");
const Op kSequenceAt("SequenceAt");
const Op kSplitToSequence("SplitToSequence");

// Whether the type holds every number below kIndexLimit.
bool HoldsIndices(ElementType type) {
  using enum ElementType;
  return type == kI32 || type == kI64 || type == kF32 || type == kF64;
}

// Whether the formula's constants and coefficients are below kIndexLimit.
bool IsSmall(Dim formula) {
  return std::ranges::all_of(
      std::initializer_list<int64_t>{0, 1}, [&](int64_t at) {
        const Dim number = formula.Substitute([&](Dim) { return Dim(at); });
        return number.has_size() && std::abs(number.size()) < kIndexLimit;
      });
}

Dim Compute(Op op, Dim a, Dim b) {
  if (!IsSmall(a) || !IsSmall(b)) return {};
  Dim result;
  if (op == ops::kAdd) result = a + b;
  if (op == ops::kSub) result = a - b;
  if (op == ops::kMul || (op == ops::kDiv && (b == 1 || b == -1)))
    result = a * b;
  if (op == ops::kNeg) result = 0 - a;
  return IsSmall(result) ? result : Dim();
}

// `index` after a Cast. A large constant may be rounded, but stays large.
Dim AfterCast(Dim index) {
  const bool fits = index.is_static() && index.size() <= kLargestInt32;
  return fits || IsSmall(index) ? index : Dim();
}

Dim IndexPosition(Dim bound, Dim whole) {
  if (bound.size() >= kLargestInt32) return whole;
  if ((-1 - bound).is_never_negative()) bound = bound + whole;
  if (!bound.has_size() || !whole.is_static()) return bound;
  return std::clamp<int64_t>(bound.size(), 0, whole.size());
}

// A window on the one axis that `slice` cuts, or all of axis 0 if it cuts none.
// Nothing if it cuts several.
std::optional<WindowView> AsWindow(const SliceView& slice) {
  const std::span<const Dim> dims = slice.input->type().dims();
  if (dims.empty()) return std::nullopt;
  std::optional<WindowView> window;
  for (const SliceView::Range& range : slice.ranges) {
    const Dim whole = dims[range.axis];
    const Dim begin = IndexPosition(range.start, whole);
    const Dim end = IndexPosition(range.end, whole);
    if (range.step != 1 || !begin.is_known() || !range.end.is_known())
      return std::nullopt;
    if (begin == 0 && (range.end.size() >= kLargestInt32 ||
                       (end.is_known() && end == whole))) {
      continue;
    }
    if (window) return std::nullopt;
    window = {slice.input, range.axis, begin, end};
  }
  return window.value_or(WindowView{slice.input, 0, 0, dims[0]});
}

bool CopiesItsInput(const Node& node) {
  if (Applies(node, ops::kIdentity)) return node.input(0);
  const std::optional<SliceView> slice = ViewSlice(node);
  const auto window = slice ? AsWindow(*slice) : std::nullopt;
  return window && window->begin == 0 && window->end.is_known() &&
         window->end == window->input->type().dims()[window->axis];
}

// An index that is negative counts from the end.
WindowView SlotOf(Value* input, size_t axis, Dim index) {
  if ((-1 - index).is_never_negative())
    index = index + input->type().dims()[axis];
  return {input, axis, index, index + 1};
}

// Item `index` of a SplitToSequence.
std::optional<WindowView> ItemOf(const Value& sequence, Dim index) {
  const Node* split = sequence.producer();
  if (!split || !Applies(*split, kSplitToSequence) || !index.is_known())
    return std::nullopt;
  const std::optional<size_t> axis = AxisAttributeOf(*split);
  const Value* given = split->input(1);
  const auto sizes = given ? ViewInts(*given) : Ints{1};
  if (!axis || !sizes || sizes->empty()) return std::nullopt;
  const Dim whole = split->input(0)->type().dims()[*axis];
  if (!index.is_static()) {
    if (*sizes != Ints{1}) return std::nullopt;
    return SlotOf(split->input(0), *axis, index);
  }
  Dim begin = index * sizes->front();
  Dim end = begin + sizes->front();
  if (given && given->type().rank() == 1) {
    if (index.size() >= std::ssize(*sizes)) return std::nullopt;
    begin =
        std::accumulate(sizes->begin(), sizes->begin() + index.size(), Dim(0));
    end = begin + (*sizes)[index.size()];
  }
  if (!begin.is_static() || !end.is_static()) return std::nullopt;
  return WindowView{split->input(0), *axis, IndexPosition(begin, whole),
                    IndexPosition(end, whole)};
}

}  // namespace

Dim Trip() {
  static const Dim kTrip =
      internal::AnonymousDim(std::numeric_limits<uint32_t>::max(), 0);
  return kTrip;
}

void IndexScope::BindInvariant(const Value& argument, Value& value) {
  invariants_[&argument] = &value;
}

void IndexScope::BindCounter(const Value& argument, Dim formula) {
  counters_[&argument] = formula;
}

Value* IndexScope::Origin(Value* value) const {
  for (int hop = 0; hop < kMostHops && !value->is_pinned(); ++hop) {
    if (const Node* node = value->producer()) {
      if (!CopiesItsInput(*node)) break;
      value = node->input(0);
    } else if (auto it = invariants_.find(value); it != invariants_.end()) {
      value = it->second;
    } else {
      break;
    }
  }
  return value;
}

Value* IndexScope::Unshaped(Value* value) const {
  value = Origin(value);
  for (int hop = 0; hop < kMostHops; ++hop) {
    if (!value->producer() || !IsReshape(*value->producer())) break;
    value = Origin(value->producer()->input(0));
  }
  return value;
}

std::optional<Dims> IndexScope::Indices(Value* value, int& budget) const {
  value = Unshaped(value);
  const ElementType element = value->type().element_type();
  if (--budget < 0 || !HoldsIndices(element)) return std::nullopt;
  if (const auto it = counters_.find(value); it != counters_.end())
    return Dims{it->second};
  std::optional<Dims> inferred = ViewDims(*value);
  if (inferred && std::ranges::all_of(*inferred, &Dim::is_known))
    return inferred;
  if (const std::optional<ScalarView> scalar = ViewScalar(*value)) {
    const double number = scalar->number;
    if (std::abs(number) < 0x1p63 && number == std::floor(number))
      return Dims{static_cast<int64_t>(number)};
  }
  const Node* node = value->producer();
  if (!node) return inferred;
  if (const std::optional<CastView> cast = ViewCast(*node)) {
    std::optional<Dims> indices = Indices(cast->input, budget);
    if (indices) std::ranges::transform(*indices, indices->begin(), AfterCast);
    return indices;
  }
  if ((Applies(*node, kCeil) || Applies(*node, kFloor)) && node->input(0))
    return Indices(node->input(0), budget);
  if (const std::optional<ArithmeticView> view = ViewArithmetic(*node)) {
    const std::optional<Dims> a = Indices(view->lhs, budget);
    const std::optional<Dims> b = view->rhs ? Indices(view->rhs, budget) : a;
    if (!a || !b || a->size() != 1 || b->size() != 1) return inferred;
    return Dims{Compute(view->op, a->front(), b->front())};
  }
  if (value->type().rank() != 1) return inferred;
  std::optional<ConcatView> list = ViewConcat(*node);
  if (!list) list = ViewStack(*node);
  if (!list) return inferred;
  Dims indices;
  for (Value* input : list->inputs) {
    const std::optional<Dims> part = Indices(input, budget);
    if (!part) return inferred;
    indices.insert(indices.end(), part->begin(), part->end());
  }
  return indices;
}

std::optional<Dims> IndexScope::Indices(Value* value) const {
  int budget = kMostIndexNodes;
  return Indices(value, budget);
}

Dim IndexScope::Index(Value* value) const {
  const std::optional<Dims> indices = Indices(value);
  return indices && indices->size() == 1 ? indices->front() : Dim();
}

const IndexScope::Parts* IndexScope::PartsOf(const Node& split) const {
  if (const auto it = splits_.find(split.id()); it != splits_.end())
    return &it->second;
  const std::optional<SplitView> view = ViewSplit(split);
  if (!view || !view->sizes) return nullptr;
  const auto axis = NormalizeAxis(view->axis, view->input->type());
  if (!axis) return nullptr;
  const size_t input =
      std::ranges::find(split.inputs(), view->input) - split.inputs().begin();
  Ints bounds(view->sizes->size() + 1);
  std::partial_sum(view->sizes->begin(), view->sizes->end(),
                   bounds.begin() + 1);
  return &(splits_[split.id()] = {input, *axis, std::move(bounds)});
}

std::optional<WindowView> IndexScope::Window(const Value& value) const {
  const Node* node = value.producer();
  if (!node) return std::nullopt;
  const size_t part = value.index();
  if (const Parts* parts = PartsOf(*node)) {
    return WindowView{node->input(parts->input), parts->axis,
                      parts->bounds[part], parts->bounds[part + 1]};
  }
  const auto read = [&](Value& bounds) { return Indices(&bounds); };
  if (const std::optional<SliceReading> slice = ReadSlice(*node, read))
    return AsWindow(slice->view);
  if (Applies(*node, kSequenceAt) && node->input(0) && node->input(1))
    return ItemOf(*Origin(node->input(0)), Index(node->input(1)));

  Dim index;
  if (HasForm(*node, Dialect::Form::kUnstack)) {
    index = static_cast<int64_t>(part);
  } else if (node->input(1) && (Applies(*node, ops::kGather) ||
                                HasForm(*node, Dialect::Form::kGather))) {
    index = Index(node->input(1));
  }
  const std::optional<size_t> axis = AxisAttributeOf(*node);
  if (!axis || !index.is_known()) return std::nullopt;
  return SlotOf(node->input(0), *axis, index);
}

}  // namespace graphir::experimental
