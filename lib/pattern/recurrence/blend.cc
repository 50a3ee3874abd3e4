#include "lib/pattern/recurrence/blend.h"

#include <algorithm>
#include <utility>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/views.h"
#include "lib/pattern/recurrence/constant_matrix.h"

namespace graphir::recurrence {
namespace {

// The deepest spelling in use, h + (-z + 1) * (n - h), has four levels.
constexpr int kMostLevels = 5;
constexpr size_t kMostOutputs = 12;
constexpr size_t kMostUsesVisited = 64;
constexpr size_t kMostCandidates = 6;

class BlendFinder {
 public:
  BlendFinder(const Formula& formula, const Blend& blend, const Value& matrix,
              const IndexScope& scope)
      : formula_(formula),
        blend_(blend),
        scope_(scope),
        columns_(matrix.type().dims().back().size()),
        atoms_(blend.activations.size()) {}

  std::optional<BlendMatch> FindAfter(Value& anchor) {
    atoms_[formula_.anchor] = &anchor;
    // A part of a blend may pass for one with a zero state, and a branch of a
    // Where for the whole, so the last wins.
    std::optional<BlendMatch> found;
    for (Value* output : PossibleOutputs(anchor)) {
      const bool has_state = found && (found->state || !blend_.state);
      if (has_state && output->producer()->op() != ops::kWhere) continue;
      const std::optional<BlendMatch> match = MatchAt(*output);
      if (match && match->atoms[formula_.anchor].value &&
          (match->state || !has_state))
        found = match;
    }
    return found;
  }

  std::optional<BlendMatch> MatchAt(Value& output) {
    output_ = &output;
    found_.reset();
    leaves_ = LeavesOf(output);
    Assign(0);
    return found_;
  }

 private:
  std::optional<ArithmeticView> Arithmetic(const Value& value) const {
    if (!value.producer() || !HasColumns(value, columns_)) return std::nullopt;
    // PyTorch's lerp chooses between two ways to round one polynomial.
    if (const Node& node = *value.producer();
        Applies(node, ops::kWhere) && node.input(1) && node.input(2) &&
        node.input(1)->type() == value.type() &&
        node.input(2)->type() == value.type()) {
      return ArithmeticView{ops::kWhere, node.input(1), node.input(2)};
    }
    const auto view = ViewArithmetic(*value.producer());
    if (!view || (view->op != ops::kAdd && view->op != ops::kSub &&
                  view->op != ops::kMul && view->op != ops::kNeg)) {
      return std::nullopt;
    }
    return view;
  }

  // The anchor and the nearest results of arithmetic on it, in the graph's
  // order.
  std::vector<Value*> PossibleOutputs(Value& anchor) const {
    std::vector<Value*> reached = {&anchor};
    for (size_t i = 0; i < reached.size(); ++i) {
      size_t visited = 0;
      for (const Use& use : reached[i]->uses()) {
        if (reached.size() > kMostOutputs || ++visited > kMostUsesVisited)
          break;
        const Node* user = use.user();
        if (!user || &user->graph() != &anchor.graph()) continue;
        Value* output = user->output(0);
        if (output && (Arithmetic(*output) || IsReshape(*user)) &&
            std::ranges::count(reached, output) == 0) {
          reached.push_back(output);
        }
      }
    }
    std::erase_if(reached, [&](const Value* v) {
      return v != &anchor && !Arithmetic(*v);
    });
    std::ranges::sort(
        reached, &Node::IsBefore,
        [](const Value* v) -> const Node& { return *v->producer(); });
    return reached;
  }

  // What the arithmetic that gives `output` starts from, the nearest first.
  std::vector<Value*> LeavesOf(Value& output) const {
    std::vector<Value*> leaves;
    std::vector<std::pair<Value*, int>> reached = {{&output, kMostLevels}};
    for (size_t i = 0; i < reached.size(); ++i) {
      const auto [value, levels] =
          std::pair(MatrixOrigin(reached[i].first, scope_), reached[i].second);
      if (const auto view = levels > 0 ? Arithmetic(*value) : std::nullopt) {
        reached.emplace_back(view->lhs, levels - 1);
        if (view->rhs) reached.emplace_back(view->rhs, levels - 1);
      } else if (HasColumns(*value, columns_) &&
                 std::ranges::count(leaves, value) == 0) {
        leaves.push_back(value);
      }
    }
    return leaves;
  }

  // Tries each leaf, and then none, for the activations from `index` on.
  // Returns whether the match is as good as any.
  bool Assign(size_t index) {
    if (index == atoms_.size()) {
      if (!Compare(false)) Compare(true);
      return found_ && (found_->state || !blend_.state);
    }
    if (atoms_[index]) return Assign(index + 1);
    const Op op = formula_.activations[blend_.activations[index]].op;
    size_t tried = 0;
    for (Value* leaf : leaves_) {
      if (std::ranges::count(atoms_, leaf) > 0 ||
          !ReadActivation(op, leaf, scope_) || ++tried > kMostCandidates)
        continue;
      atoms_[index] = leaf;
      const bool is_done = Assign(index + 1);
      atoms_[index] = nullptr;
      if (is_done) return true;
    }
    return Assign(index + 1);
  }

  bool InvolvesAtom(Value* value, int levels) const {
    value = MatrixOrigin(value, scope_);
    if (std::ranges::count(atoms_, value) > 0) return true;
    const auto view = levels > 0 ? Arithmetic(*value) : std::nullopt;
    return view && (InvolvesAtom(view->lhs, levels - 1) ||
                    (view->rhs && InvolvesAtom(view->rhs, levels - 1)));
  }

  std::optional<double> Number(Value* value) const {
    if (is_state_flat_ && HasColumns(*value, columns_)) return std::nullopt;
    if (const std::optional<double> number = ReadSplat(value, scope_))
      return number;
    // ones_like(z). Zeros of a size that may vary are taken for a state.
    const std::optional<double> fill = ReadFill(value, scope_);
    return fill != 0 && value->type() == output_->type() ? fill : std::nullopt;
  }

  // What involves no activation, and is no number, must be the state.
  std::optional<Polynomial> Expand(Value* value, int levels) {
    value = MatrixOrigin(value, scope_);
    if (const auto atom = std::ranges::find(atoms_, value);
        atom != atoms_.end())
      return Polynomial{{Variable(atom - atoms_.begin()), 1}};
    if (!InvolvesAtom(value, levels)) {
      if (const std::optional<double> number = Number(value))
        return Combine(ops::kAdd, {}, {{0, *number}});
      if ((state_ && state_ != value) || !HasColumns(*value, columns_))
        return std::nullopt;
      state_ = value;
      return Polynomial{{Variable(kStateVariable), 1}};
    }
    const std::optional<ArithmeticView> view = Arithmetic(*value);
    auto lhs = view ? Expand(view->lhs, levels - 1) : std::nullopt;
    if (!view || !lhs) return std::nullopt;
    if (!view->rhs) return Combine(ops::kSub, {}, *lhs);
    const std::optional<Polynomial> rhs = Expand(view->rhs, levels - 1);
    if (!rhs) return std::nullopt;
    if (view->op == ops::kWhere) return lhs == rhs ? rhs : std::nullopt;
    return Combine(view->op, *std::move(lhs), *rhs);
  }

  bool Compare(bool is_state_flat) {
    is_state_flat_ = is_state_flat;
    state_ = nullptr;
    const std::optional<Polynomial> expanded = Expand(output_, kMostLevels);
    const auto variant =
        std::ranges::find_if(blend_.variants, [&](const Blend::Variant& each) {
          return each.has_state == (state_ != nullptr) &&
                 each.polynomial == expanded;
        });
    if (variant == blend_.variants.end() || variant->polynomial.empty())
      return false;
    if (found_ && !state_) return true;
    uint64_t powers = 0;
    for (const auto& term : variant->polynomial) powers |= term.first;
    found_ = {output_, state_, {}};
    for (size_t i = 0; i < atoms_.size(); ++i) {
      const bool counts = (powers & 0xff * Variable(i)) != 0;
      found_->atoms.push_back(
          {counts ? atoms_[i] : nullptr, (variant->flipped >> i & 1) != 0});
    }
    return true;
  }

  const Formula& formula_;
  const Blend& blend_;
  const IndexScope& scope_;
  const int64_t columns_;
  // Of the match that is being tried.
  Value* output_ = nullptr;
  std::vector<Value*> leaves_;
  std::vector<Value*> atoms_;
  Value* state_ = nullptr;
  // Whether a matrix of equal numbers is the state, as when that starts as
  // ones.
  bool is_state_flat_ = false;
  std::optional<BlendMatch> found_;
};

}  // namespace

std::optional<BlendMatch> MatchBlend(const Formula& formula, const Blend& blend,
                                     Value& output, const IndexScope& scope) {
  return BlendFinder(formula, blend, output, scope).MatchAt(output);
}

std::optional<BlendMatch> FindBlend(const Formula& formula, Value& anchor,
                                    const IndexScope& scope) {
  return BlendFinder(formula, formula.blends[0], anchor, scope)
      .FindAfter(anchor);
}

}  // namespace graphir::recurrence
