#include "passes/fuse/attention/chain.h"

#include <cmath>
#include <set>
#include <utility>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/targets/onnxruntime.h"

namespace graphir::attention {
namespace {

// These keep the work at one site constant.
constexpr size_t kLongestChain = 24;
constexpr size_t kMostNodesSearched = 4096;

constexpr int64_t kMostParts = 3;  // Queries, keys and values.

// A part that is one of a few of equal size.
std::optional<PartView> ViewEqualPart(const Value& value) {
  if (std::ssize(value.producer()->outputs()) > kMostParts) return std::nullopt;
  const std::optional<PartView> part = ViewPart(value);
  if (!part || part->step != 1 || part->whole % part->size != 0 ||
      part->start % part->size != 0 || part->whole == part->size ||
      part->whole / part->size > kMostParts)
    return std::nullopt;
  return part;
}

std::optional<Layout> LayoutBeforeExpand(Layout layout, const Type& input,
                                         const Type& output) {
  if (input.dims().size() > layout.size()) return std::nullopt;
  layout.erase(layout.begin(), layout.end() - std::ssize(input.dims()));
  const auto expanded = output.dims().last(layout.size());
  for (size_t i = 0; i < layout.size(); ++i) {
    if (input.dims()[i] == 1) {
      layout[i].clear();
    } else if (input.dims()[i] != expanded[i]) {
      return std::nullopt;
    }
  }
  return layout;
}

// The only node that reads the elements of `value`, or null.
const Node* SoleReader(const Value& value) {
  const Node* reader = nullptr;
  for (const Use& use : value.uses()) {
    if (use.user() && HasTrait(*use.user(), Trait::kReadsOnlyShape)) continue;
    if (reader || !use.user() || &use.user()->graph() != &value.graph())
      return nullptr;
    reader = use.user();
  }
  return reader;
}

// Steps from `link` to the value that `node` computes it from.
std::optional<Link> LinkBefore(Link link, const Node& node, Scaling scaling,
                               Factors& factors) {
  const Value& output = *link.value;
  if (const std::optional<ScaleView> scale = ViewScale(node)) {
    if (scaling == Scaling::kKeep) return std::nullopt;
    link.value = scale->input;
    link.scale *= scale->scale;
    return link;
  }
  link.value = node.input(0);
  if (!link.value || !link.value->type().rank()) return std::nullopt;
  const Type& input = link.value->type();
  std::optional<Layout> layout;
  if (const auto transpose = ViewTranspose(node)) {
    if (transpose->permutation.size() != link.layout.size())
      return std::nullopt;
    layout = Permuted(link.layout, InverseOrder(transpose->permutation));
  } else if (IsReshape(node)) {
    layout = factors.Reshaped(link.layout, input.dims());
  } else if (Applies(node, ops::kExpand) && !link.rotary && !link.part) {
    layout = LayoutBeforeExpand(link.layout, input, output.type());
  } else if (Applies(node, ops::kRotaryEmbedding) ||
             Applies(node, ort::kRotaryEmbedding)) {
    // One that stays for another user would be computed twice.
    if (link.rotary || link.part || input.rank() != 4 || !SoleReader(output))
      return std::nullopt;
    link.rotary = &node;
    layout = link.rotary_layout = link.layout;
  } else if (const auto part = ViewEqualPart(output); part && !link.part) {
    link.part = {factors.NewAxis(part->whole / part->size).front(),
                 part->start / part->size};
    layout = link.layout;
    const auto at = layout->begin() + static_cast<ptrdiff_t>(part->axis);
    Axis& axis = part->drops_axis ? *layout->emplace(at) : *at;
    axis.insert(axis.begin(), link.part->among);
  }
  if (!layout || layout->size() != input.dims().size()) return std::nullopt;
  link.layout = *std::move(layout);
  return link;
}

}  // namespace

Chain ReadSources(Value& operand, Layout layout, Scaling scaling,
                  Factors& factors) {
  Chain chain = {{&operand, std::move(layout)}};
  while (chain.size() < kLongestChain) {
    const Link& last = chain.back();
    const Node* node = ProducerIn(operand.graph(), *last.value);
    std::optional<Link> link =
        node ? LinkBefore(last, *node, scaling, factors) : std::nullopt;
    if (!link) break;
    chain.push_back(*std::move(link));
  }
  // Sizes that disagree may have cut the factor that the parts lie along.
  std::erase_if(chain, [&](const Link& link) {
    return link.part && factors.Refined({link.part->among}).size() > 1;
  });
  return chain;
}

Chain ReadDestinations(Value& result, Layout layout, Factors& factors) {
  Chain chain = {{&result, std::move(layout)}};
  while (chain.size() < kLongestChain) {
    const Node* node = SoleReader(*chain.back().value);
    std::optional<Layout> next =
        node && OnlyMoves(*node)
            ? LayoutAfter(*node, chain.back().layout, factors)
            : std::nullopt;
    if (!next) break;
    chain.push_back({node->output(0), *std::move(next)});
  }
  return chain;
}

void Refine(Chain& chain, const Factors& factors) {
  for (Link& link : chain) {
    link.layout = factors.Refined(link.layout);
    link.rotary_layout = factors.Refined(link.rotary_layout);
  }
}

bool OnlyMoves(const Node& node) {
  return node.input(0) && node.output(0) &&
         (IsReshape(node) || ViewTranspose(node));
}

std::optional<Layout> LayoutAfter(const Node& node, const Layout& input,
                                  Factors& factors) {
  const Type& output = node.output(0)->type();
  if (!output.rank()) return std::nullopt;
  const std::optional<TransposeView> transpose = ViewTranspose(node);
  if (!transpose) return factors.Reshaped(input, output.dims());
  if (transpose->permutation.size() != input.size()) return std::nullopt;
  return Permuted(input, transpose->permutation);
}

std::optional<ScaleView> ViewScale(const Node& node) {
  std::optional<ArithmeticView> view = ViewArithmetic(node);
  if (!view || (view->op != ops::kMul && view->op != ops::kDiv))
    return std::nullopt;
  if (view->op == ops::kMul && ViewScalar(*view->lhs))
    std::swap(view->lhs, view->rhs);
  const std::optional<ScalarView> scalar = ViewScalar(*view->rhs);
  if (!scalar || !view->lhs->type().rank() ||
      scalar->rank > view->lhs->type().dims().size() || scalar->number <= 0 ||
      !std::isfinite(scalar->number))
    return std::nullopt;
  return ScaleView{view->lhs,
                   view->op == ops::kMul ? scalar->number : 1 / scalar->number};
}

bool DependsOn(const Value& value, const Node& node) {
  std::set<const Node*> seen;
  for (std::vector<const Value*> pending = {&value}; !pending.empty();) {
    const Value* next = pending.back();
    pending.pop_back();
    const Node* producer = next ? ProducerIn(node.graph(), *next) : nullptr;
    if (!producer || producer->IsBefore(node) || !seen.insert(producer).second)
      continue;
    if (producer == &node || !producer->regions().empty() ||
        seen.size() + pending.size() + producer->inputs().size() >
            kMostNodesSearched)
      return true;
    pending.insert(pending.end(), producer->inputs().begin(),
                   producer->inputs().end());
  }
  return false;
}

}  // namespace graphir::attention
