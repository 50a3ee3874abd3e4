#include "passes/fuse/rotary/site.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "graphir/ops/axes.h"
#include "graphir/ops/views.h"

namespace graphir::rotary {
namespace {

using Dims = std::vector<Dim>;

// The value of the graph that `name` matched. While a rule is emitting, the
// match may hold a new Cast of that value instead; see Rule::ThroughCasts.
Value* Matched(const MatchResult& match, std::string_view name) {
  Value* value = match.value(name);
  if (!value || !value->producer()) return value;
  for (const Graph* graph = &match.roots().front()->graph(); graph;
       graph = graph->parent() ? &graph->parent()->graph() : nullptr) {
    if (graph == &value->graph()) return value;
  }
  return value->producer()->input(0);
}

// The elements in a row of `value`, if its first axes are `leading`.
std::optional<int64_t> WidthAfter(const Dims& leading, const Value& value) {
  const std::span<const Dim> dims = value.type().dims();
  if (dims.size() <= leading.size() ||
      !std::ranges::equal(leading, dims.first(leading.size())))
    return std::nullopt;
  return RowWidth(dims.subspan(leading.size()));
}

// How many consecutive elements a Concat takes from each of its first two parts
// in turn: 1 if it interleaves them.
std::optional<int64_t> RunLengthOf(const Node& node) {
  const std::optional<ConcatView> concat = ViewConcat(node);
  if (!concat) return std::nullopt;
  const Type& part = concat->inputs[0]->type();
  const std::optional<size_t> axis = NormalizeAxis(concat->axis, part);
  if (!axis || !HaveSameShape(part, concat->inputs[1]->type()))
    return std::nullopt;
  return RowWidth(part.dims().subspan(*axis));
}

class Reader {
 public:
  Reader(const MatchResult& match, bool has_wide_tables)
      : match_(match),
        root_(*match.roots().front()),
        x_(has_wide_tables ? Matched(match, "x") : nullptr),
        x1_(Matched(match, "x1")),
        x2_(Matched(match, "x2")) {}

  std::optional<Site> Read() {
    site_.tables = {Matched(match_, "cos"), Matched(match_, "sin")};
    site_.has_wide_tables = x_ != nullptr;
    if (!ReadPairs() || !ReadRest() || !ReadSource() || !FitsResult())
      return std::nullopt;
    return std::move(site_);
  }

 private:
  bool ReadPairs() {
    const Type& type = (x_ ? x_ : x1_)->type();
    const Type& partner = (x_ ? Matched(match_, "turned") : x2_)->type();
    const auto run = RunLengthOf(*Matched(match_, "joined")->producer());
    std::span<const Dim> dims = type.dims();
    site_.has_unit_axis = !x_ && dims.size() == 5 && dims.back() == 1;
    if (site_.has_unit_axis) dims = dims.first(4);
    if (!run || dims.empty() || !HaveSameShape(type, partner)) return false;
    const std::optional<int64_t> last = RowWidth(dims.last(1));
    if (!last || (x_ && *last % 2 != 0)) return false;
    site_.pairs = x_ ? *last / 2 : *last;
    site_.interleaved = *run != site_.pairs;
    site_.leading.assign(dims.begin(), dims.end() - 1);
    return !site_.interleaved || *run == 1;
  }

  bool ReadRest() {
    site_.width = 2 * site_.pairs;
    rest_ = Matched(match_, "rest");
    for (Value* tail : match_.values("tail")) {
      if (rest_ || site_.interleaved || Matched(match_, "joined") != &root_)
        return false;
      rest_ = tail;
    }
    if (!rest_) return true;
    const std::optional<ConcatView> concat = ViewConcat(*root_.producer());
    const std::optional<int64_t> width = WidthAfter(site_.leading, *rest_);
    site_.width += width.value_or(0);
    return concat && width &&
           NormalizeAxis(concat->axis, root_.type()) == site_.leading.size();
  }

  // The channels of x1 and x2 in the order in which they are joined.
  Ints Joined(const Ints& first, const Ints& second) const {
    Ints order(2 * site_.pairs);
    for (int64_t pair = 0; pair < site_.pairs; ++pair) {
      order[site_.interleaved ? 2 * pair : pair] = first[pair];
      order[site_.interleaved ? 2 * pair + 1 : site_.pairs + pair] =
          second[pair];
    }
    return order;
  }

  bool ReadSource() {
    const int64_t rotated = 2 * site_.pairs;
    std::vector<Rows> parts = {{x1_, site_.pairs}, {x2_, site_.pairs}};
    if (x_) parts.push_back({x_, rotated});
    if (rest_) parts.push_back({rest_, site_.width - rotated});
    std::optional<Origin> origin = FindOrigin(parts, root_.graph());
    if (!origin) return false;
    Ints order = Joined(origin->channels[0], origin->channels[1]);
    if (x_ && origin->channels[2] != order) return false;
    site_.cuts = std::move(origin->nodes);
    if (x_ && !rest_) {
      site_.source = {x_, rotated};
      return true;
    }
    if (rest_) {
      const Ints& rest = origin->channels.back();
      order.insert(order.end(), rest.begin(), rest.end());
    }
    site_.source = origin->whole;
    site_.offset = order.front();
    const auto has_gap = [](int64_t a, int64_t b) { return b != a + 1; };
    return std::ranges::adjacent_find(order, has_gap) == order.end() &&
           WidthAfter(site_.leading, *site_.source.value) == site_.source.width;
  }

  bool FitsResult() const {
    Dims leading = site_.leading;
    const size_t trailing = site_.has_unit_axis ? 2 : 1;
    for (const Value* table : site_.tables) {
      const std::span<const Dim> dims = table->type().dims();
      if (dims.size() < trailing || dims.size() > leading.size() + trailing ||
          RowWidth(dims.last(trailing)) != site_.pairs * (x_ ? 2 : 1) ||
          (site_.has_unit_axis && dims.back() != 1))
        return false;
      leading = BroadcastDims(leading, dims.first(dims.size() - trailing));
    }
    // A product of complex numbers commutes, so x1 and x2 may be the tables.
    for (size_t axis = 0; !x_ && axis < leading.size(); ++axis) {
      if (site_.leading[axis] == 1 && leading[axis] != 1) return false;
    }
    return WidthAfter(leading, root_) == site_.width;
  }

  const MatchResult& match_;
  const Value& root_;
  Value* const x_;
  Value* const x1_;
  Value* const x2_;
  Value* rest_ = nullptr;
  Site site_;
};

}  // namespace

std::optional<Site> ReadSite(const MatchResult& match, bool has_wide_tables) {
  return Reader(match, has_wide_tables).Read();
}

}  // namespace graphir::rotary
