#include "passes/cleanup/simplify/ramps.h"

#include <span>
#include <utility>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/common/values.h"

namespace graphir::simplify {
namespace {

using Axes = std::vector<Ramp::Axis>;

constexpr size_t kMostNodes = 24;
constexpr int64_t kMostElements = int64_t{1} << 16;

// The axes of the ramp that every `count`-th element of `data` forms, from
// `first` on.
std::optional<Axes> AxesOfData(const Tensor& data, int64_t first,
                               int64_t count) {
  const int64_t total = data.num_elements();
  if (data.element_type() != ElementType::kI64 || total == 0 ||
      total > kMostElements || data.IntAt(first) != 0)
    return std::nullopt;
  Axes axes(data.rank());
  int64_t stride = count;
  for (size_t axis = axes.size() - (count > 1 ? 1 : 0); axis-- > 0;) {
    const int64_t size = data.dims()[axis];
    const int64_t step = size == 1 ? 0 : data.IntAt(first + stride);
    // All that lies before `stride` has been seen to fit.
    for (int64_t i = first + stride; i < stride * size; i += count) {
      if (Dim(data.IntAt(i - stride)) + step != data.IntAt(i))
        return std::nullopt;
    }
    axes[axis] = {size, step};
    stride *= size;
  }
  return axes;
}

// Unknown unless it has one element.
Dim NumberIn(const Value* value) {
  const auto elements = value ? ViewDims(*value) : std::nullopt;
  return elements && elements->size() == 1 ? elements->front() : Dim();
}

class Reader {
 public:
  explicit Reader(const Graph& graph) : graph_(graph) {}

  std::optional<Axes> Read(const Value* value) {
    if (!value || !value->type().rank() ||
        value->type().element_type() != ElementType::kI64)
      return std::nullopt;
    if (const auto data = ViewConstant(*value)) return AxesOfData(*data, 0, 1);
    const Node* node = ProducerIn(graph_, *value);
    if (!node || nodes_.size() >= kMostNodes) return std::nullopt;
    nodes_.push_back(node);
    Axes axes;
    for (const Dim size : value->type().dims()) axes.push_back({size});
    if (!Fill(*node, axes)) return std::nullopt;
    return axes;
  }

  std::vector<const Node*> TakeNodes() { return std::move(nodes_); }

 private:
  bool Fill(const Node& node, Axes& axes) {
    if (Applies(node, ops::kRange)) {
      if (axes.size() != 1 || NumberIn(node.input(0)) != 0 ||
          NumberIn(node.input(2)) != 1 ||
          NumberIn(node.input(1)) != axes[0].size)
        return false;
      if (axes[0].size != 1) axes[0] = {axes[0].size, 1, node.input(1)};
      return true;
    }
    if (IsReshape(node)) {
      std::optional<Axes> old = Read(node.input(0));
      if (old)
        old = Regrouped(*old, DimsOf(node.input(0)), DimsOf(node.output(0)),
                        Ramp::Axis());
      if (old) axes = *old;
      return old.has_value();
    }
    if (Applies(node, ops::kExpand)) return Add(node.input(0), 1, axes);
    const std::optional<ArithmeticView> view = ViewArithmetic(node);
    if (view && view->op == ops::kAdd)
      return Add(view->lhs, 1, axes) && Add(view->rhs, 1, axes);
    if (!view || view->op != ops::kMul) return false;
    return NumberIn(view->rhs).is_known()
               ? Add(view->lhs, NumberIn(view->rhs), axes)
               : Add(view->rhs, NumberIn(view->lhs), axes);
  }

  bool Add(const Value* input, Dim factor, Axes& axes) {
    const auto term = factor.is_known() ? Read(input) : std::nullopt;
    if (!term || term->size() > axes.size()) return false;
    auto axis = axes.end() - std::ssize(*term);
    for (const Ramp::Axis& mine : *term) {
      // A size that is 1 in some runs would be broadcast in those.
      if (mine.step != 0 && mine.size != axis->size) return false;
      axis->step = axis->step + mine.step * factor;
      if (mine.size == axis->size && mine.limit) axis->limit = mine.limit;
      ++axis;
    }
    return true;
  }

  const Graph& graph_;
  std::vector<const Node*> nodes_;
};

}  // namespace

std::optional<Ramp> ViewRamp(const Value& value) {
  Reader reader(value.graph());
  std::optional<Axes> axes = reader.Read(&value);
  if (!axes) return std::nullopt;
  return Ramp{*std::move(axes), reader.TakeNodes()};
}

std::optional<std::vector<Ramp>> ViewStackedRamps(const Value& value,
                                                  int64_t count) {
  const std::span<const Dim> dims = value.type().dims();
  if (dims.empty() || dims.back() != count || count < 2) return std::nullopt;
  const std::optional<Tensor> data = ViewConstant(value);
  const auto concat =
      value.producer() ? ViewConcat(*value.producer()) : std::nullopt;
  if (!data && (!concat || std::ssize(concat->inputs) != count ||
                NormalizeAxis(concat->axis, value.type()) != dims.size() - 1))
    return std::nullopt;
  std::vector<Ramp> ramps;
  for (int64_t i = 0; i < count; ++i) {
    Reader reader(value.graph());
    std::optional<Axes> axes = data ? AxesOfData(*data, i, count)
                                    : reader.Read(value.producer()->input(i));
    if (!axes || axes->size() != dims.size() || axes->back().size != 1)
      return std::nullopt;
    ramps.push_back({*std::move(axes), reader.TakeNodes()});
    if (!data) ramps.back().nodes.push_back(value.producer());
  }
  return ramps;
}

}  // namespace graphir::simplify
