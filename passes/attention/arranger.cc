#include "passes/attention/arranger.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "graphir/ops/standard.h"
#include "passes/common/emit.h"

namespace graphir::attention {
namespace {

constexpr int64_t kAllowZeroOpset = 14;

// How to take a part out of a tensor.
struct Extraction {
  Layout whole;  // The parts lie along the outermost factor of `axis`.
  size_t axis;
  Layout part;
};

Extraction PlanExtraction(Layout layout, Factor among) {
  auto axis = std::ranges::find_if(
      layout, [&](const Axis& each) { return Has(each, among); });
  if (axis->front() != among) {
    const auto at = std::ranges::find(*axis, among);
    Layout pieces = {{axis->begin(), at}, {among}};
    if (at + 1 != axis->end()) pieces.emplace_back(at + 1, axis->end());
    axis = layout.insert(layout.erase(axis), pieces.begin(), pieces.end()) + 1;
  }
  Extraction plan = {layout, static_cast<size_t>(axis - layout.begin())};
  axis->erase(axis->begin());
  if (axis->empty()) layout.erase(axis);
  plan.part = std::move(layout);
  return plan;
}

int64_t StaticPart(const Axis& axis) {
  return SizeOf(Without(axis, Symbolic(axis))).size();
}

// The axes at which an Unsqueeze turns `from` into `to`, if one does.
std::optional<std::vector<int64_t>> NewAxes(const Layout& from,
                                            const Layout& to) {
  std::vector<int64_t> axes;
  auto next = from.begin();
  for (int64_t axis = 0; axis < std::ssize(to); ++axis) {
    if (next != from.end() && *next == to[axis]) {
      ++next;
    } else if (to[axis].empty()) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  if (next != from.end()) return std::nullopt;
  return axes;
}

}  // namespace

std::optional<size_t> CostOfFetching(const Link& link, const Layout& by_head,
                                     const Layout& to) {
  if (link.rotary &&
      (link.rotary_layout != by_head || !SizeOf(by_head[1]).is_static()))
    return std::nullopt;
  size_t cost = link.rotary ? 1 : 0;
  Layout layout = link.layout;
  if (link.part) {
    Extraction plan = PlanExtraction(layout, link.part->among);
    cost += plan.whole == layout ? 1 : 2;
    layout = std::move(plan.part);
  }
  if (!Without(Flatten(layout), Flatten(to)).empty()) return std::nullopt;
  return cost + Route(layout, to).size();
}

bool IsUnsqueezing(const Layout& from, const Layout& to) {
  return NewAxes(from, to).has_value();
}

void Arranger::Offer(Value* value, Layout layout) {
  offers_.emplace_back(value, std::move(layout));
}

Value* Arranger::Arrange(Value* value, Layout from, const Layout& to) {
  for (Layout& next : Route(from, to)) {
    const Axis given = Flatten(from);
    if (given == Flatten(next)) {
      value = Reshape(value, from, next);
    } else if (given.size() == Flatten(next).size()) {
      value = Transpose(value, from, next);
    } else {
      Layout added = next;
      for (Axis& axis : added) axis = Without(axis, given);
      value = Expand(value, added);
    }
    from = std::move(next);
  }
  return value;
}

Value* Arranger::Fetch(const Link& link, const Layout& by_head,
                       const Layout& to) {
  Value* value =
      link.part
          ? Arrange(TakePart(link, *link.part),
                    PlanExtraction(link.layout, link.part->among).part, to)
          : Arrange(link.value, link.layout, to);
  if (!link.rotary) return value;
  const auto inputs = link.rotary->inputs();
  NodeSpec rotary = {link.rotary->op(),
                     {inputs.begin(), inputs.end()},
                     link.rotary->attributes()};
  rotary.inputs[0] = value;
  if (to != by_head)
    rotary.attributes.Set("num_heads", SizeOf(by_head[1]).size());
  return rewrite_.Emit(std::move(rotary)).front();
}

Value* Arranger::Expand(Value* value, const Layout& layout) {
  std::vector<Size> sizes;
  for (const Axis& axis : layout) sizes.push_back(Measure(axis));
  return rewrite_.Emit(ops::kExpand, {value, List(sizes)});
}

Value* Arranger::TakePart(const Link& link, Part part) {
  const auto [among, index] = part;
  const Extraction plan = PlanExtraction(link.layout, among);
  Value* whole = Arrange(link.value, link.layout, plan.whole);
  if (plan.part.size() < plan.whole.size()) {
    return rewrite_.Emit(ops::kGather, {whole, EmitInt(rewrite_, index)},
                         {{"axis", plan.axis}});
  }
  const auto count = static_cast<size_t>(among.size.size());
  std::vector<Value*>& parts = splits_[{whole, plan.axis}];
  if (parts.size() != count) {
    parts = rewrite_.Emit({ops::kSplit,
                           {whole},
                           {{"axis", plan.axis}, {"num_outputs", count}},
                           count});
  }
  return parts[index];
}

Value* Arranger::Reshape(Value* value, const Layout& from, const Layout& to) {
  if (const auto axes = NewAxes(from, to))
    return rewrite_.Emit(ops::kUnsqueeze, {value, EmitInts(rewrite_, *axes)});
  std::vector<Size> sizes(to.size());
  size_t symbolic = 0;
  bool copies_all = true;
  for (size_t i = 0; i < to.size(); ++i) {
    if (SizeOf(to[i]).is_static()) {
      sizes[i].number = SizeOf(to[i]).size();
      continue;
    }
    const bool is_copied = i < from.size() && from[i] == to[i];
    sizes[i].number = is_copied ? 0 : -1;
    copies_all &= is_copied;
    ++symbolic;
  }
  Offer(value, from);
  if (copies_all || symbolic == 1)
    return rewrite_.Emit(ops::kReshape, {value, List(sizes)});

  Layout squeezed = from;
  std::erase(squeezed, Axis());
  const auto dropped = NewAxes(squeezed, from);
  if (dropped && !dropped->empty() && IsUnsqueezing(squeezed, to)) {
    value = rewrite_.Emit(ops::kSqueeze, {value, EmitInts(rewrite_, *dropped)});
    return squeezed == to ? value : Reshape(value, squeezed, to);
  }

  // A -1 cannot be worked out beside a size of 0, so each size is measured.
  if (rewrite_.site().graph().opset() < kAllowZeroOpset) {
    rewrite_.Refuse(absl::StrCat("needs opset ", kAllowZeroOpset,
                                 ": pass --opset ", kAllowZeroOpset));
  }
  // Where it can be, on the value itself, which may have been broadcast.
  Arranger measurer = *this;
  std::ranges::rotate(measurer.offers_, measurer.offers_.end() - 1);
  for (size_t i = 0; i < to.size(); ++i) sizes[i] = measurer.Measure(to[i]);
  return rewrite_.Emit(ops::kReshape, {value, List(sizes)}, {{"allowzero", 1}});
}

Value* Arranger::Transpose(Value* value, const Layout& from, const Layout& to) {
  std::vector<int64_t> permutation;
  for (const Axis& axis : to) {
    // Axes of size 1 look alike.
    int64_t source = 0;
    while (from[source] != axis || std::ranges::count(permutation, source) > 0)
      ++source;
    permutation.push_back(source);
  }
  return rewrite_.Emit(ops::kTranspose, {value}, {{"perm", permutation}});
}

Arranger::Size Arranger::Measure(const Axis& axis) {
  const Axis symbolic = Symbolic(axis);
  const int64_t multiple = StaticPart(axis);
  if (symbolic.empty()) return {multiple};
  std::vector<Size> sizes;
  if (const std::optional<Size> all = MeasureAtOnce(symbolic)) {
    sizes.push_back(*all);
  } else {
    for (const Factor factor : symbolic) {
      const std::optional<Size> size = MeasureAtOnce({factor});
      if (!size) rewrite_.Refuse("needs a size that no tensor's shape holds");
      sizes.push_back(size.value_or(Size{1}));
    }
  }
  if (multiple != 1) sizes.push_back({multiple});
  Value* product = List({sizes.front()});
  for (size_t i = 1; i < sizes.size(); ++i)
    product = rewrite_.Emit(ops::kMul, {product, List({sizes[i]})});
  return {.computed = product};
}

std::optional<Arranger::Size> Arranger::MeasureAtOnce(const Axis& symbolic) {
  for (const auto& [value, layout] : offers_) {
    for (int64_t i = 0; i < std::ssize(layout); ++i) {
      if (!std::ranges::is_permutation(Symbolic(layout[i]), symbolic)) continue;
      Value* size = rewrite_.Emit(
          ops::kGather,
          {rewrite_.Emit(ops::kShape, {value}), EmitInts(rewrite_, {i})});
      if (const int64_t multiple = StaticPart(layout[i]); multiple != 1)
        size = rewrite_.Emit(ops::kDiv, {size, EmitInts(rewrite_, {multiple})});
      return Size{.computed = size};
    }
  }
  return std::nullopt;
}

Value* Arranger::List(const std::vector<Size>& sizes) {
  std::vector<Value*> pieces;
  std::vector<int64_t> numbers;
  for (const auto& [number, computed] : sizes) {
    if (!computed) {
      numbers.push_back(number);
      continue;
    }
    if (!numbers.empty())
      pieces.push_back(EmitInts(rewrite_, std::exchange(numbers, {})));
    pieces.push_back(computed);
  }
  if (!numbers.empty() || pieces.empty())
    pieces.push_back(EmitInts(rewrite_, numbers));
  if (pieces.size() == 1) return pieces.front();
  return rewrite_.Emit(ops::kConcat, std::move(pieces), {{"axis", 0}});
}

}  // namespace graphir::attention
