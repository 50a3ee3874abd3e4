#include "lib/pattern/replacer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "lib/pattern/reduction.h"

namespace graphir::pattern::internal {
namespace {

bool IsOneOperator(const Tree& replacement) {
  const Expr& expr = replacement.expr();
  return expr.op && expr.forms.empty() &&
         std::ranges::none_of(expr.operands, [](const Tree& operand) {
           return operand.expr().op.has_value();
         });
}

}  // namespace

Replacer::Replacer(const RuleDefinition& rule, const Matcher& matcher,
                   Rewrite& rewrite)
    : rule_(rule),
      matcher_(matcher),
      match_(matcher.result()),
      leftovers_(matcher.leftovers().begin(), matcher.leftovers().end()),
      rewrite_(rewrite) {
  if (rule.allow_unchecked) rewrite_.AllowUnchecked();
}

absl::StatusOr<bool> Replacer::Run(bool is_fallback) {
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Value*> results, Write());
  if (is_fallback && rewrite_.refusal()) return false;
  for (size_t i = 0; i < results.size(); ++i)
    rewrite_.Replace(match_.roots()[i], results[i]);
  return rewrite_.Commit();
}

absl::StatusOr<std::vector<Value*>> Replacer::Write() {
  std::vector<Value*> results;
  // The rule's own code must not be shown placeholders for what it matched.
  if (rule_.through_casts && !WidenInputs()) return results;
  const std::span<Value* const> roots = match_.roots();
  if (rule_.replace) results = rule_.replace(match_, rewrite_);
  for (const Tree& replacement : rule_.replacements) {
    results.push_back(
        Build(replacement.expr(), ElementIfAny(roots[results.size()])));
  }
  GRAPHIR_RETURN_IF_ERROR(match_.misuse_);
  for (const Node* node : match_.nodes()) rewrite_.Cover(*node);
  if (results.size() != roots.size() ||
      std::ranges::count(results, nullptr) > 0)
    rewrite_.Refuse("got no replacement from the rule");
  if (rewrite_.refusal()) return std::vector<Value*>();
  for (const auto& [op, value] : leftovers_) {
    results.front() =
        rewrite_.Emit(op, {CastTo(results.front(), widest_), value});
  }
  for (size_t i = 0; rule_.through_casts && i < roots.size(); ++i)
    results[i] = CastTo(results[i], ElementIfAny(roots[i]));
  return results;
}

bool Replacer::WidenInputs() {
  std::vector<Value**> inputs;
  for (auto& binding : match_.bindings_) {
    if (auto* value = std::get_if<Value*>(&binding.bound))
      inputs.push_back(value);
  }
  for (Leftover& leftover : leftovers_) inputs.push_back(&leftover.value);

  widest_ = ElementIfAny(match_.roots().front());
  const auto hold = [&](ElementType element) {
    if (!graphir::IsFloat(element) || HoldsEvery(widest_, element)) return;
    const bool unrelated =
        graphir::IsFloat(widest_) && !HoldsEvery(element, widest_);
    widest_ = unrelated ? ElementType::kF32 : element;
  };
  for (Value* const* input : inputs) hold(ElementIfAny(*input));
  if (rule_.replace ||
      !std::ranges::all_of(rule_.replacements, IsOneOperator)) {
    for (const Node* cast : matcher_.casts()) {
      for (const Value* side : {cast->input(0), cast->output(0)}) {
        const ElementType element = ElementIfAny(side);
        hold(element == ElementType::kF64 ? ElementType::kF32 : element);
      }
    }
  }
  for (Value** input : inputs) {
    Value* wide = CastTo(*input, widest_);
    if (wide != *input && rewrite_.refusal()) return false;
    *input = wide;
  }
  return true;
}

// Only between floats: anything else was not reached through a Cast.
Value* Replacer::CastTo(Value* value, ElementType element) {
  if (ElementIfAny(value) == element ||
      !graphir::IsFloat(ElementIfAny(value)) || !graphir::IsFloat(element)) {
    return value;
  }
  return rewrite_.Emit(ops::kCast, {value}, {{"to", element}});
}

Value* Replacer::Build(const Expr& expr, ElementType like) {
  if (expr.tensor) return rewrite_.Constant(*expr.tensor);
  switch (expr.kind) {
    case Kind::kNumber:
      return BuildNumber(expr.number, like);
    case Kind::kScalar: {
      const std::optional<double> number = match_.scalar(expr.name);
      return number ? BuildNumber(*number, like) : nullptr;
    }
    case Kind::kValue:
      return expr.name.empty() ? Build(expr.operands.front().expr(), like)
                               : match_.value(expr.name);
    case Kind::kCall:
      return BuildCall(expr, like).front();
    case Kind::kResult:
      return BuildCall(expr.operands.front().expr(), like)[expr.index];
    case Kind::kOneOf:
    case Kind::kOptional: {
      const size_t by_names =
          IsBound(expr.operands.front().expr()) ? 0 : expr.operands.size() - 1;
      return Build(
          expr.operands[matcher_.ChoiceAt(expr).value_or(by_names)].expr(),
          like);
    }
    default:
      return nullptr;
  }
}

Value* Replacer::BuildNumber(double number, ElementType element) {
  const auto holds = [&](double stored, double tolerance) {
    return stored == number ||
           std::abs(stored - number) <= tolerance * std::abs(number);
  };
  const bool fits =
      graphir::IsFloat(element)
          ? holds(RoundTo(element, number), Epsilon(element))
          : IsInteger(element) &&
                holds(Tensor::Scalar(element, number).DoubleAt(0), 0);
  if (!fits) {
    rewrite_.Refuse(absl::StrCat("needs the constant ", number, " in type ",
                                 ToString(element), ", which cannot hold it"));
  }
  return rewrite_.Constant(
      Tensor::Scalar(fits ? element : ElementType::kF32, number));
}

const std::vector<Value*>& Replacer::BuildCall(const Expr& call,
                                               ElementType like) {
  GRAPHIR_CHECK(call.op.has_value());
  const Op op = *call.op;
  if (const auto it = built_.find(&call); it != built_.end()) return it->second;
  if (const Node* matched = matcher_.NodeOf(call)) {
    std::vector<Value*>& outputs = built_[&call];
    for (Value* output : matched->outputs())
      outputs.push_back(CastTo(output, widest_));
    return outputs;
  }
  if (call.any_other_attributes)
    rewrite_.Refuse("needs a node of an alternative that did not match");
  std::vector<Value*> inputs;
  std::vector<std::pair<size_t, const Expr*>> numbers;
  for (const Tree& operand : call.operands) {
    const Expr& expr = operand.expr();
    if (expr.kind == Kind::kVariadic) {
      const std::span<Value* const> values = match_.values(expr.name);
      inputs.insert(inputs.end(), values.begin(), values.end());
    } else {
      if (IsNumber(expr)) numbers.emplace_back(inputs.size(), &expr);
      inputs.push_back(IsNumber(expr) ? nullptr : Build(expr, like));
    }
  }
  const auto typed = std::ranges::find_if(inputs, [](const Value* input) {
    return graphir::IsFloat(ElementIfAny(input)) ||
           IsInteger(ElementIfAny(input));
  });
  if (typed != inputs.end()) like = ElementIfAny(*typed);
  for (const auto& [index, expr] : numbers) inputs[index] = Build(*expr, like);
  if (!call.forms.empty() && std::ranges::count(inputs, nullptr) > 0) {
    rewrite_.Refuse("left a name of the replacement unbound");
  }
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  NodeSpec spec{op, std::move(inputs), BuildAttributes(call), call.num_outputs};
  if (call.is_reduction) {
    SpellReduction(
        spec, rewrite_.site().graph().opset().value_or(0),
        [&](Tensor axes) { return rewrite_.Constant(std::move(axes)); });
  }
  std::vector<Value*> results = rewrite_.Emit(std::move(spec));
  return built_[&call] = std::move(results);
}

Attributes Replacer::BuildAttributes(const Expr& call) {
  Attributes attributes;
  for (const auto& [name, value] : call.attributes) {
    const auto* captured = std::get_if<Captured>(&value);
    if (!captured) {
      attributes.Set(name, std::get<Attribute>(value));
    } else if (const Attribute* bound = match_.attribute(captured->name)) {
      attributes.Set(name, *bound);
    } else if (const std::optional<double> number =
                   match_.scalar(captured->name)) {
      attributes.Set(name, *number);
    } else if (match_.Has(captured->name) &&
               !OpRegistry::Of(rewrite_.site().graph().module()).schemas()) {
      rewrite_.Refuse(absl::StrCat("needs the default of '", captured->name,
                                   "', and the module has no schemas"));
    }
  }
  return attributes;
}

// Whether the match binds all names in `expr`. Of an Optional, only those in
// its first input count.
bool Replacer::IsBound(const Expr& expr) const {
  if (!expr.name.empty()) return match_.Has(expr.name);
  if (expr.kind == Kind::kOptional) return IsBound(expr.operands.back().expr());
  return std::ranges::all_of(expr.operands, [&](const Tree& operand) {
    return IsBound(operand.expr());
  });
}

}  // namespace graphir::pattern::internal
