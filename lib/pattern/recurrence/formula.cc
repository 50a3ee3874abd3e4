#include "lib/pattern/recurrence/formula.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/pattern/expr.h"

namespace graphir::recurrence {
namespace {

using pattern::internal::Expr;
using pattern::internal::Kind;
using pattern::internal::Tree;

bool IsArithmetic(const Expr& expr) {
  return !expr.forms.empty() && (expr.op == ops::kAdd || expr.op == ops::kSub ||
                                 expr.op == ops::kMul || expr.op == ops::kNeg);
}

// Each method refuses what the search cannot find.
class FormulaReader {
 public:
  explicit FormulaReader(const Recurrence& recurrence)
      : recurrence_(recurrence) {}

  Formula Read() && {
    Require(recurrence_.write && !recurrence_.states.empty(),
            "it needs a state and a replacement");
    for (const auto& [state, next] : recurrence_.states) {
      Require(Tree::Of(next).error.empty(), Tree::Of(next).error);
      formula_.states.push_back(Tree::Of(state).name);
    }
    for (const auto& [state, next] : recurrence_.states)
      formula_.blends.push_back(ReadBlend(Tree::Of(next)));
    for (size_t state = 0; state < formula_.states.size(); ++state) {
      Require(state == 0 || std::ranges::count(formula_.activations, state,
                                               &Activation::of_state) > 0,
              "the first state must be computed from ", formula_.states[state]);
      if (std::ranges::count(formula_.blends, state, &Blend::state) > 0)
        continue;
      Require(!formula_.hidden_state,
              "only one state may be read by Affines alone");
      formula_.hidden_state = state;
    }
    // Gates may be packed before their Sigmoid, and so have no node each.
    const std::vector<size_t>& outer = formula_.blends[0].activations;
    for (size_t i = 0; i < outer.size(); ++i) {
      if (formula_.activations[outer[i]].op != ops::kSigmoid)
        formula_.anchor = i;
    }
    return std::move(formula_);
  }

 private:
  std::optional<size_t> StateOf(const Expr& expr) const {
    const auto it = std::ranges::find(formula_.states, expr.name);
    if (expr.kind != Kind::kValue || it == formula_.states.end())
      return std::nullopt;
    return it - formula_.states.begin();
  }

  // The gate and the other factor of a product.
  std::pair<size_t, const Expr*> ReadGated(const Expr& product) {
    Require(product.op == ops::kMul && IsArithmetic(product),
            "an Affine or a state may only be scaled by a gate");
    const size_t side = product.operands[0].expr().op == ops::kSigmoid ? 0 : 1;
    Require(product.operands[side].expr().op == ops::kSigmoid,
            "a gate must be a Sigmoid");
    return {ReadActivation(product.operands[side].expr()),
            &product.operands[1 - side].expr()};
  }

  Layer ReadLayer(const Expr& affine) {
    Require(affine.kind == Kind::kAffine,
            "an activation needs an Affine, or the next value of a state");
    Layer layer{affine.name, {}};
    for (const Tree& each : affine.operands) {
      const Expr* operand = &each.expr();
      std::optional<size_t> gate;
      if (operand->is_call()) std::tie(gate, operand) = ReadGated(*operand);
      layer.operands.push_back({StateOf(*operand), gate});
      Require(StateOf(*operand) ||
                  (!gate && operand->name == Tree::Of(recurrence_.input).name),
              "an Affine takes the input and the states");
    }
    return layer;
  }

  Argument ReadArgument(const Expr& sum) {
    if (sum.op != ops::kAdd || !IsArithmetic(sum))
      return {TextOf(sum), ReadLayer(sum)};
    const size_t side = sum.operands[0].expr().kind == Kind::kAffine ? 0 : 1;
    const auto [gate, gated] = ReadGated(sum.operands[1 - side].expr());
    return {TextOf(sum), ReadLayer(sum.operands[side].expr()), gate,
            ReadLayer(*gated)};
  }

  size_t ReadActivation(const Expr& call) {
    if (const auto it = indices_.find(&call); it != indices_.end())
      return it->second;
    if (!call.op || call.operands.size() != 1 || !call.forms.empty() ||
        !call.attributes.empty())
      Refuse(
          "a state's next value must be a polynomial in activations without "
          "attributes");
    const Expr& input = call.operands[0].expr();
    Activation activation{*call.op, TextOf(call)};
    for (size_t i = 1; i < recurrence_.states.size(); ++i) {
      if (&Tree::Of(recurrence_.states[i].second) == &input)
        activation.of_state = i;
    }
    if (input.kind == Kind::kOneOf) {
      for (const Tree& each : input.operands)
        activation.arguments.push_back(ReadArgument(each.expr()));
      const auto& both = activation.arguments;
      Require(both.size() == 2 && !both[0].gate != !both[1].gate,
              "a OneOf must be of an Affine and an Affine + gate * Affine");
    } else if (activation.of_state == 0) {
      activation.arguments = {ReadArgument(input)};
    }
    formula_.activations.push_back(std::move(activation));
    return indices_[&call] = formula_.activations.size() - 1;
  }

  // It adds the variables that it meets to `blend`.
  Polynomial Expand(const Expr& expr, const Blend::Variant& variant,
                    Blend& blend) {
    if (expr.kind == Kind::kNumber)
      return Combine(ops::kAdd, {}, {{0, expr.number}});
    if (const std::optional<size_t> state = StateOf(expr)) {
      Require(blend.state.value_or(*state) == *state,
              "a next value may have only one state outside its activations");
      blend.state = state;
      return variant.has_state ? Polynomial{{Variable(kStateVariable), 1}}
                               : Polynomial();
    }
    if (IsArithmetic(expr)) {
      Polynomial first = Expand(expr.operands[0].expr(), variant, blend);
      if (expr.op == ops::kNeg) return Combine(ops::kSub, {}, first);
      return Combine(expr.op.value_or(ops::kAdd), std::move(first),
                     Expand(expr.operands[1].expr(), variant, blend));
    }
    const size_t activation = ReadActivation(expr);
    const size_t variable = std::ranges::find(blend.activations, activation) -
                            blend.activations.begin();
    if (variable == blend.activations.size())
      blend.activations.push_back(activation);
    Require(variable < kMostActivations, "a next value may have at most ",
            kMostActivations, " activations");
    const bool flips = (variant.flipped >> variable & 1) != 0;
    return flips ? Polynomial{{0, 1}, {Variable(variable), -1}}
                 : Polynomial{{Variable(variable), 1}};
  }

  Blend ReadBlend(const Expr& next) {
    Blend blend{TextOf(next), {}, {}, {}};
    Expand(next, {{}, 0, true}, blend);
    Require(!blend.activations.empty(), "a next value needs an activation");
    uint32_t gates = 0;
    for (size_t i = 0; i < blend.activations.size(); ++i) {
      const Activation& each = formula_.activations[blend.activations[i]];
      if (each.op == ops::kSigmoid && !each.arguments.empty()) gates |= 1U << i;
    }
    for (uint32_t flipped = 0; flipped <= gates; ++flipped) {
      for (const bool has_state : {true, false}) {
        if ((flipped & ~gates) != 0 || (has_state && !blend.state)) continue;
        blend.variants.push_back({Expand(next, {{}, flipped, has_state}, blend),
                                  flipped, has_state});
      }
    }
    return blend;
  }

  // An activation of Affines goes by the name of the first.
  static std::string TextOf(const Expr& expr, bool is_factor = false) {
    const auto join = [&](std::string_view sign, bool are_factors) {
      return absl::StrJoin(expr.operands, sign,
                           [&](std::string* text, const Tree& operand) {
                             *text += TextOf(operand.expr(), are_factors);
                           });
    };
    if (expr.kind == Kind::kAffine) return "Affine(" + join(", ", false) + ")";
    if (!expr.op)
      return expr.kind == Kind::kNumber ? absl::StrCat(expr.number) : expr.name;
    if (expr.op == ops::kMul) return join(" * ", true);
    if (pattern::internal::IsSum(*expr.op)) {
      const std::string sum = join(expr.op == ops::kAdd ? " + " : " - ", false);
      return is_factor ? "(" + sum + ")" : sum;
    }
    const Expr* first = &expr;
    do {
      first = first->operands.empty() ? nullptr : &first->operands[0].expr();
    } while (first && (first->kind == Kind::kOneOf || first->op == ops::kAdd));
    return first && first->kind == Kind::kAffine
               ? first->name
               : expr.op->name() + "(" + join(", ", false) + ")";
  }

  static constexpr size_t kMostActivations = 4;

  const Recurrence& recurrence_;
  Formula formula_{.name = recurrence_.name,
                   .subject = absl::AsciiStrToUpper(recurrence_.name),
                   .write = recurrence_.write};
  std::map<const Expr*, size_t> indices_;
};

}  // namespace

Polynomial Combine(Op op, Polynomial a, const Polynomial& b) {
  Polynomial result;
  if (op != ops::kMul) result.swap(a);
  for (const auto& [powers, coefficient] : b) {
    if (op != ops::kMul)
      result[powers] += op == ops::kAdd ? coefficient : -coefficient;
    for (const auto& [others, factor] : a)
      result[powers + others] += coefficient * factor;
  }
  std::erase_if(result, [](const auto& term) { return term.second == 0; });
  return result;
}

Formula Formula::From(const Recurrence& recurrence) {
  return FormulaReader(recurrence).Read();
}

}  // namespace graphir::recurrence
