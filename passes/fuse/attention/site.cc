#include "passes/fuse/attention/site.h"

#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <utility>

#include "graphir/ir/graph.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/refuse.h"
#include "passes/fuse/attention/path.h"
#include "passes/fuse/attention/roles.h"

namespace graphir::attention {
namespace {

using Kind = Step::Kind;
using AxesByLabel = std::map<char, Axis>;

[[noreturn]] void RefuseSizesAt(const Node& node) {
  Refuse("needs sizes that can be shown to agree at the ", node.op().name());
}

// The layout of an operand of a product. New labels get new factors.
std::optional<Layout> Bind(const std::string& labels, const Value& operand,
                           AxesByLabel& axes, Factors& factors) {
  Layout layout;
  for (const Dim size : operand.type().dims()) {
    Axis& known = axes[labels[layout.size()]];
    if (known.empty()) known = factors.NewAxis(size);
    std::optional<Axis> axis = WithSize(known, size);
    if (!axis || size == 0) return std::nullopt;
    layout.push_back(*std::move(axis));
  }
  return layout;
}

Layout LayoutOf(const std::string& labels, const AxesByLabel& axes) {
  Layout layout;
  for (const char label : labels) layout.push_back(axes.at(label));
  return layout;
}

// The factors of the labels that `others` lacks.
Axis OnlyIn(const std::string& labels, const std::string& others,
            const AxesByLabel& axes) {
  std::string own = labels;
  std::erase_if(own,
                [&](char label) { return others.find(label) != others.npos; });
  return Flatten(LayoutOf(own, axes));
}

// The layout of `operand`, which is broadcast to `whole`.
std::optional<Layout> BroadcastTo(const Layout& whole, const Value& operand) {
  const Type& type = operand.type();
  if (!type.rank() || type.dims().size() > whole.size()) return std::nullopt;
  Layout layout;
  auto next = whole.end() - std::ssize(type.dims());
  for (const Dim size : type.dims()) {
    std::optional<Axis> axis = WithSize(*next++, size);
    if (!axis) return std::nullopt;
    layout.push_back(*std::move(axis));
  }
  return layout;
}

void Refine(Site& site, Roles& roles, const Factors& factors) {
  for (Chain* chain : {&site.queries.sources, &site.keys.sources,
                       &site.values.sources, &site.destinations})
    Refine(*chain, factors);
  for (Adjustment& adjustment : site.adjustments) {
    adjustment.scores = factors.Refined(adjustment.scores);
    adjustment.operand = factors.Refined(adjustment.operand);
  }
  for (Axis* axis : {&roles.batch, &roles.heads, &roles.queries, &roles.keys,
                     &roles.channels, &roles.value_channels})
    *axis = factors.Refined(*axis);
}

// Follows the factors from the first product to the second.
class FormulaReader {
 public:
  Site Read(const Node& product, const Value& weights, const Path& path) {
    ReadFirstProduct(*path.first_product);
    for (const Step& step : path.steps) ReadStep(step);
    site_.core.insert(site_.core.end(), path.broadcasts.begin(),
                      path.broadcasts.end());
    ReadSecondProduct(product, weights);
    TellQueriesFromKeys(*path.first_product);
    Refine(site_, roles_, factors_);
    FindHeads(site_, roles_);
    AssignRoles(roles_, site_);
    ReadPast(site_, factors_);
    return std::move(site_);
  }

 private:
  ProductView AddProduct(const Node& node) {
    site_.core.push_back(&node);
    std::optional<ProductView> product = ViewProduct(node);
    if (!product) Refuse("needs products of matrices of known rank");
    return *std::move(product);
  }

  void ReadFirstProduct(const Node& node) {
    const ProductView product = AddProduct(node);
    AxesByLabel axes;
    for (const size_t i : {0, 1}) {
      std::optional<Layout> layout =
          Bind(product.operands[i], *node.input(i), axes, factors_);
      if (!layout) RefuseSizesAt(node);
      operands_[i] = *std::move(layout);
      free_[i] = OnlyIn(product.operands[i], product.operands[1 - i], axes);
    }
    site_.may_broadcast_channels = node.op() == ops::kEinsum;
    roles_.channels = OnlyIn(product.operands[0], product.result, axes);
    first_scores_ = current_ = LayoutOf(product.result, axes);
  }

  void ReadStep(const Step& step) {
    const Node& node = *step.node;
    site_.core.push_back(&node);
    std::optional<Layout> layout = Layout();
    if (step.kind == Kind::kMove) {
      layout = LayoutAfter(node, current_, factors_);
      current_ = layout.value_or(Layout());
    } else if (step.kind == Kind::kSoftmax) {
      return ReadSoftmax(node);
    } else if (step.kind == Kind::kGuard) {
      site_.is_guarded = true;
      site_.core.push_back(step.operand->producer());
    } else if (step.kind != Kind::kCast) {
      if (step.operand) layout = BroadcastTo(current_, *step.operand);
      if (layout) site_.adjustments.push_back({step, current_, *layout});
    }
    if (!layout || node.output(0)->type().rank() != current_.size())
      RefuseSizesAt(node);
  }

  void ReadSoftmax(const Node& node) {
    const Type& type = node.input(0)->type();
    const bool flattens = node.graph().opset() < kOneAxisSoftmaxOpset;
    const auto given =
        node.attributes().GetOr<int64_t>("axis", flattens ? 1 : -1);
    const auto axis = given ? NormalizeAxis(*given, type) : std::nullopt;
    if (!axis) Refuse("needs a Softmax whose axis is known");
    const auto first = current_.begin() + static_cast<ptrdiff_t>(*axis);
    roles_.keys = Flatten({first, flattens ? current_.end() : first + 1});
    site_.softmax_type = type.element_type();
  }

  void ReadSecondProduct(const Node& node, const Value& weights) {
    const ProductView product = AddProduct(node);
    site_.may_broadcast_values = node.op() == ops::kEinsum;
    const size_t side = node.input(0) == &weights ? 0 : 1;
    const std::string& of_weights = product.operands[side];
    const std::string& of_values = product.operands[1 - side];
    Value& values = *node.input(1 - side);
    AxesByLabel axes;
    for (size_t i = 0; i < current_.size(); ++i)
      axes[of_weights[i]] = factors_.Refined(current_[i]);
    const std::optional<Layout> layout =
        Bind(of_values, values, axes, factors_);
    if (!layout) RefuseSizesAt(node);
    roles_.keys = factors_.Refined(roles_.keys);
    Require(!roles_.keys.empty(), "needs more than one key");
    const Axis summed = OnlyIn(of_weights, product.result, axes);
    Require(std::ranges::is_permutation(summed, roles_.keys),
            "needs a Softmax over the keys");
    // Values may be batched where the weights are not.
    roles_.value_channels =
        Without(Flatten(*layout), factors_.Refined(Flatten(current_)));
    site_.values.sources = ReadOperand(values, *layout);
    site_.destinations = ReadDestinations(
        *node.output(0), LayoutOf(product.result, axes), factors_);
  }

  void TellQueriesFromKeys(const Node& product) {
    const Axis keys = factors_.Refined(roles_.keys);
    const auto has_keys = [&](size_t i) {
      return Without(keys, factors_.Refined(free_[i])).empty();
    };
    Require(has_keys(0) || has_keys(1), "needs a Softmax over the keys");
    const size_t side = has_keys(0) ? 1 : 0;
    Require(!ViewConstant(*product.input(1 - side)),
            "needs keys that are not weights");
    roles_.queries =
        Without(factors_.Refined(free_[side]),
                factors_.Refined(Flatten(site_.values.sources.front().layout)));
    // A first guess, which FindHeads may correct: of the scores' axes that are
    // neither queries nor keys, the last is the heads and the rest the batch.
    Layout outer;
    const Axis positions = Flatten({roles_.queries, keys});
    for (const Axis& axis : factors_.Refined(first_scores_)) {
      if (Common(axis, positions) != axis || axis.empty())
        outer.push_back(Without(axis, positions));
    }
    if (roles_.queries.empty() && !outer.empty() && outer.back().empty())
      outer.pop_back();
    if (outer.size() > 1) roles_.heads = outer.back();
    // Only the standard operator takes a dynamic number of heads.
    if (product.graph().opset() < kAttentionOpset)
      roles_.heads = Without(roles_.heads, Symbolic(roles_.heads));
    roles_.batch = Without(Flatten(outer), roles_.heads);
    site_.queries.sources = ReadOperand(*product.input(side), operands_[side]);
    site_.keys.sources =
        ReadOperand(*product.input(1 - side), operands_[1 - side]);
  }

  Chain ReadOperand(Value& value, const Layout& layout) {
    const Graph& graph = site_.core.front()->graph();
    if (&value.graph() != &graph) return {{&value, layout}};
    const bool are_values = site_.values.sources.empty();
    return ReadSources(value, layout,
                       are_values ? Scaling::kKeep : Scaling::kAbsorb,
                       factors_);
  }

  Site site_;
  Factors factors_;
  Roles roles_;
  // For each operand of the first product: its layout, and the factors that the
  // other operand lacks.
  std::array<Layout, 2> operands_;
  std::array<Axis, 2> free_;
  Layout first_scores_;
  Layout current_;
};

}  // namespace

Site ReadFormula(const Node& product, const Value& weights, const Path& path) {
  return FormulaReader().Read(product, weights, path);
}

std::optional<Site> ReadOperator(const Node& attention) {
  const auto is_by_head = [&](size_t i) {
    const Value* input = attention.input(i);
    return input && input->type().rank() == 4 &&
           &input->graph() == &attention.graph() &&
           input->type().dims()[1].size() > 0;
  };
  if (!is_by_head(0) || !is_by_head(1) || !is_by_head(2) ||
      !attention.output(0))
    return std::nullopt;
  const auto dims = [&](size_t i) { return attention.input(i)->type().dims(); };
  if (dims(0)[1].size() % dims(1)[1].size() != 0) return std::nullopt;
  Factors factors;
  AxesByLabel axes = {{'g', factors.NewAxis(dims(1)[1])}};
  axes['h'] = Flatten(
      {axes['g'], factors.NewAxis(dims(0)[1].size() / dims(1)[1].size())});
  Site site{.core = {&attention}};
  size_t index = 0;
  for (const auto& [operand, labels] :
       {std::pair(&site.queries, "bhqc"), std::pair(&site.keys, "bgkc"),
        std::pair(&site.values, "bgkv")}) {
    Value& input = *attention.input(index++);
    const std::optional<Layout> layout = Bind(labels, input, axes, factors);
    if (!layout) return std::nullopt;
    operand->sources = ReadSources(input, *layout, Scaling::kKeep, factors);
  }
  site.destinations =
      ReadDestinations(*attention.output(0), LayoutOf("bhqv", axes), factors);
  Roles roles = {axes['b'], axes['h'], axes['q'],
                 axes['k'], axes['c'], axes['v']};
  Refine(site, roles, factors);
  AssignRoles(roles, site);
  return site;
}

}  // namespace graphir::attention
