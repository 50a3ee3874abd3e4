#include "passes/fuse/attention/layout_writer.h"

#include <algorithm>

#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"

namespace graphir::attention {
namespace {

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
  return InsertedAxes(from, to, Axis()).has_value();
}

void LayoutWriter::Offer(Value* value, Layout layout) {
  offers_.emplace_back(value, std::move(layout));
}

Value* LayoutWriter::Arrange(Value* value, Layout from, const Layout& to) {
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

Value* LayoutWriter::Fetch(const Link& link, const Layout& by_head,
                           const Layout& to) {
  Value* value =
      link.part
          ? Arrange(TakePart(link, *link.part),
                    PlanExtraction(link.layout, link.part->among).part, to)
          : Arrange(link.value, link.layout, to);
  if (!link.rotary) return value;
  NodeSpec rotary = SpecOf(*link.rotary);
  rotary.inputs[0] = value;
  if (to != by_head)
    rotary.attributes.Set("num_heads", SizeOf(by_head[1]).size());
  return emit_.Emit(std::move(rotary)).front();
}

Value* LayoutWriter::Expand(Value* value, const Layout& layout) {
  Sizes sizes;
  for (const Axis& axis : layout) sizes.push_back(Measure(axis));
  return emit_.Call(ops::kExpand, {value, emit_.List(sizes)});
}

Value* LayoutWriter::TakePart(const Link& link, Part part) {
  const auto [among, index] = part;
  const Extraction plan = PlanExtraction(link.layout, among);
  Value* whole = Arrange(link.value, link.layout, plan.whole);
  if (plan.part.size() < plan.whole.size()) {
    return emit_.Call(ops::kGather, {whole, emit_.Scalar(index)},
                      {{"axis", plan.axis}});
  }
  const auto count = static_cast<size_t>(among.size.size());
  Values& parts = splits_[{whole, plan.axis}];
  if (parts.size() != count) {
    parts = emit_.Emit({ops::kSplit,
                        {whole},
                        {{"axis", plan.axis}, {"num_outputs", count}},
                        count});
  }
  return parts[index];
}

Value* LayoutWriter::Reshape(Value* value, const Layout& from,
                             const Layout& to) {
  if (const auto axes = InsertedAxes(from, to, Axis()))
    return emit_.Unsqueeze(value, *axes);
  Sizes sizes(to.size(), 0);
  size_t symbolic = 0;
  bool copies_all = true;
  for (size_t i = 0; i < to.size(); ++i) {
    if (SizeOf(to[i]).is_static()) {
      sizes[i] = SizeOf(to[i]).size();
      continue;
    }
    const bool is_copied = i < from.size() && from[i] == to[i];
    sizes[i] = is_copied ? 0 : -1;
    copies_all &= is_copied;
    ++symbolic;
  }
  Offer(value, from);
  if (copies_all || symbolic == 1)
    return emit_.Call(ops::kReshape, {value, emit_.List(sizes)});

  Layout squeezed = from;
  std::erase(squeezed, Axis());
  const auto dropped = InsertedAxes(squeezed, from, Axis());
  if (dropped && !dropped->empty() && IsUnsqueezing(squeezed, to)) {
    value = emit_.Squeeze(value, *dropped);
    return squeezed == to ? value : Reshape(value, squeezed, to);
  }

  // A -1 cannot be resolved beside a size of 0, so each size is measured. The
  // offer of `value` itself goes first, as it may have been broadcast.
  LayoutWriter measurer = *this;
  std::ranges::rotate(measurer.offers_, measurer.offers_.end() - 1);
  for (size_t i = 0; i < to.size(); ++i) sizes[i] = measurer.Measure(to[i]);
  return emit_.Reshape(value, sizes);
}

Value* LayoutWriter::Transpose(Value* value, const Layout& from,
                               const Layout& to) {
  Ints permutation;
  for (const Axis& axis : to) {
    // All axes of size 1 compare equal, so skip those that are taken.
    int64_t source = 0;
    while (from[source] != axis || std::ranges::count(permutation, source) > 0)
      ++source;
    permutation.push_back(source);
  }
  return emit_.Transpose(value, permutation);
}

Size LayoutWriter::Measure(const Axis& axis) {
  const Axis symbolic = Symbolic(axis);
  if (symbolic.empty()) return StaticPart(axis);
  if (const std::optional<Size> all = MeasureAtOnce(symbolic))
    return *all * StaticPart(axis);
  Size product = 1;
  for (const Factor factor : symbolic) {
    const std::optional<Size> size = MeasureAtOnce({factor});
    if (!size) Refuse("needs a size that no tensor's shape holds");
    product = product * *size;
  }
  return product * StaticPart(axis);
}

std::optional<Size> LayoutWriter::MeasureAtOnce(const Axis& symbolic) {
  for (const auto& [value, layout] : offers_) {
    for (int64_t i = 0; i < std::ssize(layout); ++i) {
      if (std::ranges::is_permutation(Symbolic(layout[i]), symbolic))
        return emit_.SizeOf(value, i) / StaticPart(layout[i]);
    }
  }
  return std::nullopt;
}

}  // namespace graphir::attention
