#include "passes/fuse/gru/blend.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "passes/fuse/gru/constant_matrix.h"

namespace graphir::gru {
namespace {

// The deepest spelling in use, h + (-z + 1) * (n - h), has four levels.
constexpr int kMostLevels = 5;
constexpr size_t kMostOutputs = 12;
constexpr size_t kMostUsesVisited = 64;

// Coefficients by the powers of z, n and h. None is zero.
using Polynomial = std::map<std::array<int, 3>, double>;
constexpr std::array kOne = {0, 0, 0};
constexpr std::array kZ = {1, 0, 0};
constexpr std::array kN = {0, 1, 0};
constexpr std::array kH = {0, 0, 1};
constexpr std::array kZN = {1, 1, 0};
constexpr std::array kZH = {1, 0, 1};

void AddTerm(Polynomial& sum, std::array<int, 3> powers, double coefficient) {
  sum[powers] += coefficient;
  if (sum[powers] == 0) sum.erase(powers);
}

Polynomial Combine(Op op, Polynomial a, const Polynomial& b) {
  if (op != ops::kMul) {
    for (const auto& [powers, coefficient] : b)
      AddTerm(a, powers, op == ops::kAdd ? coefficient : -coefficient);
    return a;
  }
  Polynomial product;
  for (const auto& [p, x] : a) {
    for (const auto& [q, y] : b)
      AddTerm(product, {p[0] + q[0], p[1] + q[1], p[2] + q[2]}, x * y);
  }
  return product;
}

class BlendFinder {
 public:
  BlendFinder(Value& candidate, const IndexScope& scope)
      : candidate_(candidate),
        scope_(scope),
        columns_(candidate.type().dims().back().size()) {}

  std::optional<Blend> Find() {
    // A part of a blend may pass for one with a zero state, and a branch of a
    // Where for the whole, so the last wins.
    std::optional<Blend> found;
    for (Value* output : PossibleOutputs()) {
      const bool has_state = found && found->state;
      if (has_state && output->producer()->op() != ops::kWhere) continue;
      std::vector<Value*> gates;
      CollectGates(output, kMostLevels, gates);
      for (Value* gate : gates) {
        std::optional<Blend> blend = Match(output, gate, false);
        if (!blend) blend = Match(output, gate, true);
        if (blend && (blend->state || !found || !found->state)) found = blend;
      }
    }
    return found;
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

  // The nearest results of arithmetic on the candidate, in the graph's order.
  std::vector<Value*> PossibleOutputs() const {
    std::vector<Value*> reached = {&candidate_};
    for (size_t i = 0; i < reached.size(); ++i) {
      size_t visited = 0;
      for (const Use& use : reached[i]->uses()) {
        if (reached.size() > kMostOutputs || ++visited > kMostUsesVisited)
          break;
        const Node* user = use.user();
        if (!user || &user->graph() != &candidate_.graph()) continue;
        Value* output = user->output(0);
        if (output && (Arithmetic(*output) || IsReshape(*user)) &&
            std::ranges::count(reached, output) == 0) {
          reached.push_back(output);
        }
      }
    }
    std::erase_if(reached, [&](const Value* v) { return !Arithmetic(*v); });
    std::ranges::sort(reached, [](const Value* a, const Value* b) {
      return a->producer()->IsBefore(*b->producer());
    });
    return reached;
  }

  void CollectGates(Value* value, int levels,
                    std::vector<Value*>& gates) const {
    value = MatrixOrigin(value, scope_);
    if (const auto view = levels > 0 ? Arithmetic(*value) : std::nullopt) {
      CollectGates(view->lhs, levels - 1, gates);
      if (view->rhs) CollectGates(view->rhs, levels - 1, gates);
    } else if (HasColumns(*value, columns_) && ReadGate(value, scope_) &&
               std::ranges::count(gates, value) == 0) {
      gates.push_back(value);
    }
  }

  bool InvolvesGateOrCandidate(Value* value, int levels) const {
    value = MatrixOrigin(value, scope_);
    if (value == gate_ || value == &candidate_) return true;
    const auto view = levels > 0 ? Arithmetic(*value) : std::nullopt;
    return view &&
           (InvolvesGateOrCandidate(view->lhs, levels - 1) ||
            (view->rhs && InvolvesGateOrCandidate(view->rhs, levels - 1)));
  }

  std::optional<double> Number(Value* value) const {
    if (is_state_flat_ && HasColumns(*value, columns_)) return std::nullopt;
    if (const std::optional<double> number = ReadSplat(value, scope_))
      return number;
    // ones_like(z). Zeros of a size that may vary are taken for a state.
    const std::optional<double> fill = ReadFill(value, scope_);
    return fill != 0 && value->type() == gate_->type() ? fill : std::nullopt;
  }

  // What involves neither z nor n, and is no number, must be h.
  std::optional<Polynomial> Expand(Value* value, int levels) {
    value = MatrixOrigin(value, scope_);
    if (value == gate_) return Polynomial{{kZ, 1}};
    if (value == &candidate_) return Polynomial{{kN, 1}};
    if (!InvolvesGateOrCandidate(value, levels)) {
      if (const std::optional<double> number = Number(value))
        return *number == 0 ? Polynomial() : Polynomial{{kOne, *number}};
      if ((state_ && state_ != value) || !HasColumns(*value, columns_))
        return std::nullopt;
      state_ = value;
      return Polynomial{{kH, 1}};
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

  std::optional<Blend> Match(Value* output, Value* gate, bool is_state_flat) {
    is_state_flat_ = is_state_flat;
    gate_ = gate;
    state_ = nullptr;
    const std::optional<Polynomial> found = Expand(output, kMostLevels);
    const std::optional<Columns> input = ReadGate(gate, scope_);
    if (!found || !input) return std::nullopt;
    Polynomial plain = {{kN, 1}, {kZN, -1}};
    Polynomial flipped = {{kZN, 1}};
    if (state_) {
      plain.insert({kZH, 1});
      flipped.insert({{kH, 1}, {kZH, -1}});
    }
    if (*found != plain && *found != flipped) return std::nullopt;
    return Blend{output, state_, *input, *found == flipped};
  }

  Value& candidate_;
  const IndexScope& scope_;
  const int64_t columns_;
  // Of the match that is being tried.
  Value* gate_ = nullptr;
  Value* state_ = nullptr;
  // Whether a matrix of equal numbers is h, as when the first state is ones.
  bool is_state_flat_ = false;
};

}  // namespace

std::optional<Blend> FindBlend(Value& candidate, const IndexScope& scope) {
  return BlendFinder(candidate, scope).Find();
}

}  // namespace graphir::gru
