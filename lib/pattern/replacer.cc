#include "lib/pattern/replacer.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/support/status.h"
#include "lib/pattern/definitions.h"
#include "lib/pattern/spelling.h"
#include "lib/support/hash_tables.h"

namespace graphir::pattern::internal {
namespace {

bool IsOneOperator(const Tree& replacement) {
  const Expr& expr = replacement.expr();
  return expr.is_call() && expr.forms.empty() &&
         std::ranges::none_of(expr.operands, [](const Tree& operand) {
           return operand.expr().is_call();
         });
}

bool TakesFellowsType(const Expr& expr) {
  return IsNumber(expr) || expr.computed ||
         (expr.kind == Kind::kOneOf &&
          TakesFellowsType(expr.operands.front().expr()));
}

// Whether a node from `first_new` on reads `value`.
bool HasNewUser(const Value& value, uint32_t first_new) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    return use.user() && use.user()->id() >= first_new;
  });
}

// Whether `value` is `old` again, as when a pattern has matched the spelling
// that its replacement has. Nodes from `first_new` on are the replacement's.
bool IsRewrittenAsItWas(const Value* value, const Value* old,
                        uint32_t first_new) {
  HashSet<std::pair<const Value*, const Value*>> seen;
  std::vector pending = {std::pair(value, old)};
  while (!pending.empty()) {
    const auto [a, b] = pending.back();
    pending.pop_back();
    if (a == b || !seen.emplace(a, b).second) continue;
    if (!a || !b) return false;
    const Node* node = a->producer();
    if (!node || node->id() < first_new) {
      const std::optional<Tensor> data = ViewConstant(*a);
      if (!data || data != ViewConstant(*b)) return false;
      continue;
    }
    const Node* other = b->producer();
    if (!other || a->index() != b->index() || node->op() != other->op() ||
        !node->regions().empty() ||
        node->inputs().size() != other->inputs().size() ||
        node->outputs().size() != other->outputs().size() ||
        !AreSameAttributes(node->attributes(), other->attributes()))
      return false;
    for (size_t i = 0; i < node->inputs().size(); ++i)
      pending.emplace_back(node->input(i), other->input(i));
  }
  return value->producer() && value->producer()->id() >= first_new;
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
  if (rule.max_error) rewrite_.Approximate(*rule.max_error);
}

absl::StatusOr<bool> Replacer::Run(bool is_fallback) {
  const uint32_t first_new = rewrite_.site().graph().module().node_id_limit();
  GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Value*> results, Write());
  if (is_fallback && rewrite_.refusal()) return false;
  const auto is_same = [&](const Value* result, const Value* root) {
    return IsRewrittenAsItWas(result, root, first_new);
  };
  if (std::ranges::equal(results, match_.roots(), is_same)) return false;
  for (size_t i = 0; i < results.size(); ++i) {
    Value* root = match_.roots()[i];
    if (rule_.once && HasNewUser(*root, first_new)) {
      rewrite_.InsertAfter(root, results[i]);
    } else {
      rewrite_.Replace(root, results[i]);
    }
  }
  return rewrite_.Commit();
}

absl::StatusOr<std::vector<Value*>> Replacer::Write() {
  std::vector<Value*> results;
  // The rule's own code must not be shown placeholders for what it matched.
  if (rule_.through_casts && !WidenInputs()) return results;
  const std::span<Value* const> roots = match_.roots();
  results =
      rule_.replace ? rule_.replace(match_, rewrite_) : BuildReplacements();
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

std::vector<Value*> Replacer::BuildReplacements() {
  const std::span<Value* const> roots = match_.roots();
  if (rule_.patterns.front().expr().is_many()) {
    const Expr& all = rule_.replacements.front().expr();
    return all.is_call() ? BuildCall(all, ElementIfAny(roots[0]))
                         : BuildList(all, ElementIfAny(roots[0]));
  }
  // Arithmetic that is wrapped has no node of its own to stand for.
  for (size_t i = 0; rule_.once && leftovers_.empty() && i < roots.size();
       ++i) {
    const Expr& pattern = rule_.patterns[i].expr();
    if (!pattern.forms.empty()) built_[&pattern] = {roots[i]};
  }
  std::vector<Value*> results;
  for (const Tree& replacement : rule_.replacements)
    results.push_back(
        Build(replacement.expr(), ElementIfAny(roots[results.size()])));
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
    case Kind::kValue:
      if (expr.name.empty()) return Build(expr.operands.front().expr(), like);
      [[fallthrough]];
    case Kind::kScalar:
    case Kind::kComputed: {
      const std::vector<Value*> list = BuildList(expr, like);
      return list.size() == 1 ? list.front() : nullptr;
    }
    case Kind::kThrough:
      return BuildSteps(expr, like);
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

std::vector<Value*> Replacer::BuildList(const Expr& expr, ElementType like) {
  if (expr.computed) {
    const Term& term = Term::Of(*expr.computed);
    return BuildFact(term.Evaluate(match_), term.text, like);
  }
  if (expr.name.empty()) return {Build(expr, like)};
  const Fact bound = Term::Lookup(expr.name, match_);
  const Fact::List* items = bound.As<Fact::List>();
  if (!items) {
    return expr.kind == Kind::kVariadic ? std::vector<Value*>()
                                        : BuildFact(bound, expr.name, like);
  }
  std::vector<Value*> values;
  for (const Fact& item : *items)
    std::ranges::copy(BuildFact(item, expr.name, like),
                      std::back_inserter(values));
  return values;
}

std::vector<Value*> Replacer::BuildFact(const Fact& fact, std::string_view text,
                                        ElementType like) {
  if (fact.As<Fact::Absent>()) return {nullptr};
  if (fact.As<Value*>()) return {*fact.As<Value*>()};
  if (const std::optional<double> number = fact.ToNumber())
    return {BuildNumber(*number, like)};
  const Fact::List* items = fact.As<Fact::List>();
  const auto is_value = [](const Fact& item) { return item.As<Value*>(); };
  std::vector<Value*> values;
  if (items && !items->empty() && std::ranges::all_of(*items, is_value)) {
    for (const Fact& item : *items) values.push_back(*item.As<Value*>());
    return values;
  }
  const Attribute known = fact.ToAttribute().value_or("");
  if (const auto* data = known.get_if<Tensor>())
    return {rewrite_.Constant(*data)};
  if (const auto* integers = known.get_if<Ints>())
    return {rewrite_.Constant(Tensor::Int64s(*integers))};
  if (items && known.get_if<std::vector<float>>()) {
    std::vector<double> numbers;
    for (const Fact& item : *items)
      numbers.push_back(item.ToData().ToNumber().value_or(0));
    return {rewrite_.Constant(
        Tensor::FromDoubles(graphir::IsFloat(like) ? like : ElementType::kF32,
                            {std::ssize(numbers)}, numbers))};
  }
  rewrite_.Refuse(absl::StrCat("needs ", text, " to be known ahead of a run"));
  return {nullptr};
}

// Copies the nodes of each step, with another value flowing through them.
Value* Replacer::BuildSteps(const Expr& through, ElementType like) {
  Value* result = Build(through.operands.front().expr(), like);
  for (const MatchResult& step : match_.steps()) {
    if (!step.Has(through.link)) continue;
    std::vector<Node*> nodes(step.nodes().begin(), step.nodes().end());
    std::ranges::sort(
        nodes, [](const Node* a, const Node* b) { return a->IsBefore(*b); });
    HashMap<const Value*, Value*> copies = {{step.value(through.link), result}};
    for (const Node* node : nodes) {
      NodeSpec spec = SpecOf(*node);
      for (Value*& input : spec.inputs) {
        if (copies.contains(input)) input = copies[input];
      }
      if (std::ranges::equal(spec.inputs, node->inputs())) continue;
      const std::vector<Value*> outputs = rewrite_.Emit(std::move(spec));
      for (const Value* output : node->outputs()) {
        if (output) copies[output] = outputs[output->index()];
      }
    }
    result = copies.try_emplace(step.roots().front(), step.roots().front())
                 .first->second;
  }
  return result;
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
  if (const auto it = built_.find(&call); it != built_.end()) return it->second;
  if (const Node* matched = matcher_.NodeOf(call)) {
    std::vector<Value*>& outputs = built_[&call];
    for (Value* output : matched->outputs())
      outputs.push_back(CastTo(output, widest_));
    return outputs;
  }
  const auto* rest =
      call.rest.empty()
          ? nullptr
          : std::get_if<MatchResult::Rest>(match_.Find(call.rest));
  if (call.any_other_attributes && !rest)
    rewrite_.Refuse("needs a node of an alternative that did not match");
  const bool is_all = rule_.patterns.front().expr().is_many() &&
                      &call == &rule_.replacements.front().expr();
  NodeSpec spec{call.op.value_or(rest ? rest->op : ops::kIdentity),
                BuildInputs(call, like), BuildAttributes(call),
                is_all ? match_.roots().size() : call.num_outputs};
  const Graph& graph = rewrite_.site().graph();
  MoveAttributesToInputs(spec, graph.opset().value_or(0), [&](Tensor data) {
    return rewrite_.Constant(std::move(data));
  });
  const bool calls_function = graph.module().FindFunction(spec.op);
  std::vector<Value*> results = rewrite_.Emit(std::move(spec));
  if (calls_function && !rewrite_.refusal() && results.front()->producer()) {
    const absl::Status status = InferCall(*results.front()->producer());
    if (!status.ok()) rewrite_.Refuse(std::string(status.message()));
  }
  return built_[&call] = std::move(results);
}

// Numbers come last, as they take the type of their fellows.
std::vector<Value*> Replacer::BuildInputs(const Expr& call, ElementType like) {
  std::vector<std::vector<Value*>> lists(call.operands.size());
  std::optional<ElementType> fellow;
  for (const bool numbers : {false, true}) {
    for (size_t i = 0; i < lists.size(); ++i) {
      const Expr& operand = call.operands[i].expr();
      if (TakesFellowsType(operand) != numbers) continue;
      lists[i] = BuildList(operand, numbers ? fellow.value_or(like) : like);
      for (const Value* value : lists[i]) {
        const ElementType element = ElementIfAny(value);
        if (!numbers && !fellow &&
            (graphir::IsFloat(element) || IsInteger(element)))
          fellow = element;
      }
    }
  }
  std::vector<Value*> inputs;
  for (const std::vector<Value*>& list : lists)
    inputs.insert(inputs.end(), list.begin(), list.end());
  if (!call.forms.empty() && std::ranges::count(inputs, nullptr) > 0)
    rewrite_.Refuse("left a name of the replacement unbound");
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  return inputs;
}

Attributes Replacer::BuildAttributes(const Expr& call) {
  const Attributes* others =
      call.rest.empty() ? nullptr : match_.other_attributes(call.rest);
  Attributes attributes = others ? *others : Attributes();
  for (const auto& [name, value] : call.attributes) {
    if (const auto* captured = std::get_if<Captured>(&value)) {
      SetCaptured(name, *captured, attributes);
    } else if (const auto* computed = std::get_if<Computed>(&value)) {
      const Fact fact = Term::Of(*computed).Evaluate(match_).ToData();
      attributes.Erase(name);
      if (const std::optional<Attribute> known = fact.ToAttribute()) {
        attributes.Set(name, *known);
      } else if (!fact.As<Fact::Absent>()) {
        rewrite_.Refuse(absl::StrCat("needs ", computed->ToString(),
                                     " to be known ahead of a run"));
      }
    } else {
      attributes.Set(name, std::get<Attribute>(value));
    }
  }
  return attributes;
}

void Replacer::SetCaptured(const std::string& attribute,
                           const Captured& captured, Attributes& attributes) {
  const Attribute* bound = match_.attribute(captured.name);
  const auto binding = std::ranges::find(match_.bindings_, captured.name,
                                         &MatchResult::Binding::name);
  // What was left out stays so: a Conv may not have `pads` beside `auto_pad`.
  if (bound && binding->implied == attribute) return;
  if (bound) return attributes.Set(attribute, *bound);
  if (const std::optional<double> number = match_.scalar(captured.name))
    return attributes.Set(attribute, *number);
  if (rule_.step_names.contains(captured.name)) {
    rewrite_.Refuse(absl::StrCat("needs one '", captured.name,
                                 "', and each step has its own"));
  } else if (match_.Has(captured.name) &&
             !OpRegistry::Of(rewrite_.site().graph().module()).schemas()) {
    rewrite_.Refuse(absl::StrCat("needs the default of '", captured.name,
                                 "', and the module has no schemas"));
  }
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
