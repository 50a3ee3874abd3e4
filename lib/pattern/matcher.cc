#include "lib/pattern/matcher.h"

#include <algorithm>
#include <limits>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/text/printer.h"

namespace graphir::pattern::internal {
namespace {

using Kind = Expr::Kind;

// These keep the work at one node constant, whatever the graph.
constexpr int64_t kMaxSteps = 100'000;
constexpr int kMaxCastChain = 4;
constexpr size_t kMaxUsesSearched = 512;

constexpr size_t kMaxFaults = 2;

int SizeOf(const Expr& expr) {
  const bool is_choice =
      expr.kind == Kind::kOneOf || expr.kind == Kind::kOptional;
  int size = is_choice ? std::numeric_limits<int>::max()
             : (expr.op && expr.forms.empty()) || expr.kind == Kind::kNumber
                 ? 1
                 : 0;
  for (const Tree& operand : expr.operands) {
    const int part = SizeOf(operand.expr());
    size = is_choice ? std::min(size, part) : size + part;
  }
  return size;
}

bool IsMixedPrecision(ElementType type) {
  return graphir::IsFloat(type) && type != ElementType::kF64;
}

bool IsScalarPattern(const Tree& pattern) {
  return pattern.expr().kind == Kind::kNumber ||
         pattern.expr().kind == Kind::kScalar;
}

std::optional<Attribute> DefaultOf(const Node& node, std::string_view name) {
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  return schemas ? schemas->DefaultAttribute(node, name) : std::nullopt;
}

std::string DescribeOrNone(const std::optional<Attribute>& attribute) {
  return attribute ? Describe(*attribute) : "none";
}

std::span<Value* const> WithoutOmittedTail(std::span<Value* const> values) {
  while (!values.empty() && !values.back())
    values = values.first(values.size() - 1);
  return values;
}

}  // namespace

std::string DescribeSource(const Value& value) {
  if (const std::optional<ScalarView> scalar = ViewScalar(value)) {
    return absl::StrCat("the constant ", scalar->number);
  }
  if (ViewConstant(value)) return "a constant of " + value.type().ToString();
  return value.producer() ? value.producer()->op().ToString() : "an input";
}

Matcher::Matcher(const RuleDefinition& rule) : rule_(rule) {
  result_.names_ = rule.names;
  for (const Tree& pattern : rule.patterns) size_ += SizeOf(pattern.expr());
  ForEachExpr(rule.patterns.front().expr(), [&](const Expr& expr) {
    num_root_outputs_ = std::max(num_root_outputs_, expr.num_outputs);
  });
}

Node* Matcher::NodeOf(const Expr& call) const {
  const auto it =
      std::ranges::find(calls_, &call, &std::pair<const Expr*, Node*>::first);
  return it == calls_.end() ? nullptr : it->second;
}

std::optional<size_t> Matcher::ChoiceAt(const Expr& among) const {
  const auto it = std::ranges::find(choices_, &among, &Choice::among);
  return it == choices_.end() ? std::nullopt : std::optional(it->index);
}

bool Matcher::MatchAt(Node& root) {
  explaining_ = false;
  return Search(root);
}

std::optional<RankedMiss> Matcher::ExplainAt(Node& root) {
  explaining_ = true;
  closest_.reset();
  Search(root);
  return std::move(closest_);
}

bool Matcher::Search(Node& root) {
  root_ = &root;
  steps_left_ = kMaxSteps;
  progress_ = 0;
  result_.roots_.clear();
  result_.nodes_.clear();
  result_.bindings_.clear();
  leftovers_.clear();
  calls_.clear();
  choices_.clear();
  casts_.clear();
  for (size_t i = 0; i < num_root_outputs_; ++i) {
    Value* value = root.output(i);
    if (value && With(result_.roots_, value, [&] {
          return Match(
              rule_.patterns.front().expr(), value, *value,
              [&] { return MatchOtherRoots(1); }, true);
        })) {
      return true;
    }
  }
  return false;
}

bool Matcher::MatchOtherRoots(size_t index) {
  // `x * 1` is also any bare value; a match must cover the node that it
  // replaces.
  if (std::ranges::count(result_.nodes_, result_.roots_.back()->producer()) ==
      0)
    return false;
  if (index == rule_.patterns.size()) {
    return CheckCastsKeepPrecision([&] { return Finish(0); });
  }
  for (const Node* node : NodesAbove()) {
    for (Value* value : node->outputs()) {
      if (!value || std::ranges::count(result_.roots_, value) > 0) continue;
      if (With(result_.roots_, value, [&] {
            return Match(rule_.patterns[index].expr(), value, *value,
                         [&] { return MatchOtherRoots(index + 1); });
          })) {
        return true;
      }
    }
  }
  return false;
}

// The matched nodes, and those that use what has been matched, nearest first.
std::vector<Node*> Matcher::NodesAbove() const {
  std::vector<Node*> nodes;
  absl::flat_hash_set<const Node*> seen;
  const auto add = [&](Node* node) {
    if (node && &node->graph() == &root_->graph() && seen.insert(node).second) {
      nodes.push_back(node);
    }
  };
  size_t num_uses = 0;
  const auto add_users = [&](const Value* value) {
    if (!value) return;
    for (const Use& use : value->uses()) {
      if (++num_uses > kMaxUsesSearched) return;
      add(use.user());
    }
  };
  std::ranges::for_each(result_.nodes_, add);
  for (const auto& binding : result_.bindings_)
    add_users(result_.value(binding.name));
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < nodes.size(); ++i) {
    std::ranges::for_each(nodes[i]->outputs(), add_users);
  }
  return nodes;
}

bool Matcher::Finish(size_t condition) {
  if (condition < rule_.conditions.size()) {
    // A predicate may count on the guards, so it is not asked past a fault.
    const auto& check = rule_.conditions[condition];
    return Require(
        !faults_.empty() || check.second(result_), *result_.roots_.front(),
        [&] { return Fault{check.first, "otherwise"}; },
        [&] { return Finish(condition + 1); });
  }
  if (faults_.empty()) return true;
  Record(true, *faults_.front().first, faults_.front().second);
  return false;
}

// Rounding to fewer bits than go in or come out is a part of the computation.
bool Matcher::CheckCastsKeepPrecision(Next next) {
  for (const Node* cast : casts_) {
    for (const Value* side : {cast->input(0), cast->output(0)}) {
      const ElementType type = side->type().element_type();
      const auto is_held = [&](const Value* end) {
        return end && HoldsEvery(type, end->type().element_type());
      };
      if (std::ranges::any_of(result_.roots_, is_held) ||
          std::ranges::any_of(result_.bindings_, [&](const auto& binding) {
            return is_held(result_.value(binding.name));
          })) {
        continue;
      }
      return Require(
          false, *side,
          [&] {
            return Fault{"no less precision than the input or the result has",
                         std::string(ToString(type))};
          },
          next);
    }
  }
  return next();
}

bool Matcher::Match(const Expr& expr, Value* value, const Value& at, Next next,
                    bool is_root) {
  if (--steps_left_ < 0) return false;
  if (expr.kind == Kind::kOneOf || expr.kind == Kind::kOptional) {
    for (size_t i = 0; i < expr.operands.size(); ++i) {
      const Choice choice{&expr, i};
      if (Choose({&choice, 1}, [&] {
            return Match(expr.operands[i].expr(), value, at, next, is_root);
          })) {
        return true;
      }
    }
    return false;
  }
  if (!value || expr.kind == Kind::kOmitted) {
    if (!value && expr.kind == Kind::kOmitted) return next();
    return Fail(at, [&] {
      return value ? Fault{"an omitted input", Describe(*value)}
                   : Fault{"another input", "none"};
    });
  }
  switch (expr.kind) {
    case Kind::kValue:
      return PeelCasts(*value,
                       [&](Value& v) { return MatchValue(expr, v, at, next); });
    case Kind::kResult:
      return PeelCasts(*value, [&](Value& v) {
        return MatchCall(expr.operands.front().expr(), expr.index, v, next);
      });
    case Kind::kCall:
      if (!expr.forms.empty() &&
          graphir::IsFloat(value->type().element_type())) {
        return std::ranges::any_of(expr.forms, [&](const Product& form) {
          return Choose(form.choices,
                        [&] { return MatchForm(form, *value, is_root, next); });
        });
      }
      return PeelCasts(*value,
                       [&](Value& v) { return MatchCall(expr, 0, v, next); });
    default:
      return MatchConstant(expr, *value, at, next);
  }
}

bool Matcher::MatchConstant(const Expr& expr, Value& value, const Value& at,
                            Next next) {
  if (expr.tensor) {
    const std::optional<Tensor> data = ViewConstant(value);
    return Require(
        data == expr.tensor, at,
        [&] {
          return Fault{
              Describe(*expr.tensor),
              data ? Describe(data->WithNotes({})) : DescribeSource(value)};
        },
        [&] { return Advance(next); });
  }
  const std::optional<ScalarView> scalar = ViewScalar(value);
  if (!scalar) {
    return Fail(at, [&] {
      return Fault{"a constant with one element", DescribeSource(value)};
    });
  }
  const Scale found{scalar->number, scalar->relative_error};
  if (expr.kind == Kind::kScalar) return BindScalar(expr, found, at, next);
  const bool is_float = graphir::IsFloat(value.type().element_type());
  return Require(
      is_float ? found.Equals(expr.number) : found.value == expr.number, at,
      [&] {
        return Fault{absl::StrCat("the constant ", expr.number),
                     absl::StrCat(found.value)};
      },
      [&] { return Advance(next); });
}

bool Matcher::MatchValue(const Expr& expr, Value& value, const Value& at,
                         Next next) {
  const auto match_within = [&] {
    return Require(
        !expr.guard.accepts || expr.guard.accepts(value), value,
        [&] { return Fault{expr.guard.description, value.type().ToString()}; },
        [&] {
          return expr.operands.empty()
                     ? next()
                     : Match(expr.operands.front().expr(), &value, at, next);
        });
  };
  const Value* bound = expr.name.empty() ? nullptr : result_.value(expr.name);
  if (!bound) return Bind(expr.name, &value, match_within);
  if (bound != &value) {
    // A constant is tried only for want of a better operand.
    return !(explaining_ && ViewScalar(value)) && Fail(at, [&] {
      return Fault{Describe(*bound) + " again", Describe(value)};
    });
  }
  // One fault is not counted again at each use of the name.
  const bool known_bad = std::ranges::any_of(
      faults_, [&](const auto& fault) { return fault.first == &value; });
  return Advance([&] {
    return known_bad && expr.operands.empty() ? next() : match_within();
  });
}

bool Matcher::MatchCall(const Expr& call, size_t output, Value& value,
                        Next next) {
  Node* node = LocalProducer(value);
  if (!node || !call.op || node->op() != *call.op ||
      (call.op->domain().empty() && !Applies(*node, *call.op))) {
    return Fail(value, [&] {
      return Fault{call.op ? call.op->ToString() : "", DescribeSource(value)};
    });
  }
  const size_t num_outputs = WithoutOmittedTail(node->outputs()).size();
  if (value.index() != output || num_outputs != call.num_outputs) {
    return Fail(value, [&] {
      return Fault{absl::StrCat("output ", output, " of ", call.num_outputs),
                   absl::StrCat("output ", value.index(), " of ", num_outputs)};
    });
  }
  const OpInfo* info = FindOpInfo(*node);
  if (info &&
      node->graph().opset(call.op->domain()) < info->meaning_since_version &&
      info->meaning_since_version > 1) {
    return Fail(value, [&] {
      return Fault{absl::StrCat(call.op->ToString(), " of opset ",
                                info->meaning_since_version, " or later"),
                   "an older one"};
    });
  }
  if (const Node* earlier = NodeOf(call)) {
    if (earlier == node) return next();
    // A second node will do if matching the same pattern makes it equal.
    const bool is_pure =
        info && info->effect == Effect::kNone && call.op != ops::kDropout;
    if (!is_pure || call.any_other_attributes || call.num_outputs > 1) {
      return Fail(value, [&] {
        return Fault{"an output of " + Describe(*earlier), Describe(*node)};
      });
    }
  }

  const auto match_inputs = [&] {
    const std::span<Value* const> inputs = WithoutOmittedTail(node->inputs());
    if (MatchInputs(call, inputs, value, 0, next)) return true;
    if (inputs.size() != 2 || (call.op != ops::kAdd && call.op != ops::kMul))
      return false;
    Value* const swapped[] = {inputs[1], inputs[0]};
    return !call.forms.empty() && MatchInputs(call, swapped, value, 0, next);
  };
  const auto match_node = [&] {
    return With(result_.nodes_, node, [&] {
      return Advance(
          [&] { return MatchAttributes(call, value, 0, match_inputs); });
    });
  };
  return With(calls_, {&call, node}, match_node);
}

bool Matcher::MatchAttributes(const Expr& call, const Value& value,
                              size_t index, Next next) {
  const Node& node = *value.producer();
  if (index == call.attributes.size()) {
    for (const NamedAttribute& other : node.attributes()) {
      if (call.any_other_attributes ||
          std::ranges::count(call.attributes, other.name,
                             &AttributePattern::name) > 0 ||
          DefaultOf(node, other.name) == other.value) {
        continue;
      }
      return Require(
          false, value,
          [&] {
            return Fault{"the default for " + other.name,
                         Describe(other.value)};
          },
          next);
    }
    return next();
  }

  const AttributePattern& pattern = call.attributes[index];
  const Attribute* given = node.attributes().Find(pattern.name);
  const std::optional<Attribute> found =
      given ? *given : DefaultOf(node, pattern.name);
  const auto rest = [&] {
    return MatchAttributes(call, value, index + 1, next);
  };
  std::optional<Attribute> expected;
  if (const auto* captured = std::get_if<Captured>(&pattern.value)) {
    if (!result_.Has(captured->name)) return Bind(captured->name, found, rest);
    if (const Attribute* bound = result_.attribute(captured->name))
      expected = *bound;
  } else {
    expected = std::get<Attribute>(pattern.value);
  }
  return Require(
      found == expected, value,
      [&] {
        return Fault{
            absl::StrCat(pattern.name, " = ", DescribeOrNone(expected)),
            DescribeOrNone(found)};
      },
      rest);
}

// `inputs` are those that remain for the operands from `index` on.
bool Matcher::MatchInputs(const Expr& call, std::span<Value* const> inputs,
                          const Value& at, size_t index, Next next) {
  if (index == call.operands.size()) {
    if (inputs.empty()) return next();
    return Fail(at, [&] {
      return Fault{absl::StrCat(index, " inputs"),
                   absl::StrCat(index + inputs.size())};
    });
  }
  const Tree& operand = call.operands[index];
  const size_t after = call.operands.size() - index - 1;
  const bool variadic = operand.expr().kind == Kind::kVariadic;
  const size_t count = variadic ? std::max(inputs.size(), after) - after
                                : std::min<size_t>(inputs.size(), 1);
  const auto rest = [&] {
    return MatchInputs(call, inputs.subspan(count), at, index + 1, next);
  };
  if (variadic)
    return MatchVariadic(operand.expr(), inputs.first(count), at, rest);

  Value* input = inputs.empty() ? nullptr : inputs.front();
  if (!input || !IsScalarPattern(operand))
    return Match(operand.expr(), input, at, rest);
  const size_t rank = input->type().dims().size();
  const auto is_as_high = [&](const Value* other) {
    return other && other->type().dims().size() >= rank && !ViewScalar(*other);
  };
  return Require(
      rank == 0 || std::ranges::any_of(at.producer()->inputs(), is_as_high), at,
      [&] {
        return Fault{"a constant that does not raise the rank",
                     input->type().ToString()};
      },
      [&] { return Match(operand.expr(), input, at, rest); });
}

bool Matcher::MatchVariadic(const Expr& expr, std::span<Value* const> values,
                            const Value& at, Next next) {
  if (result_.Has(expr.name) &&
      !std::ranges::equal(result_.values(expr.name), values)) {
    return Fail(at, [&] {
      return Fault{"the inputs " + expr.name + " again", "others"};
    });
  }
  const auto bad = std::ranges::find_if(values, [&](const Value* value) {
    return expr.guard.accepts && (!value || !expr.guard.accepts(*value));
  });
  return Require(
      bad == values.end(), at,
      [&] {
        return Fault{expr.guard.description + " at each input",
                     *bad ? Describe(**bad) : "none"};
      },
      [&] { return Bind(expr.name, values, next); });
}

bool Matcher::BindScalar(const Expr& expr, Scale found, const Value& at,
                         Next next) {
  const std::optional<double> bound = result_.scalar(expr.name);
  if (!bound) return Bind(expr.name, found.value, next);
  return Require(
      *bound == found.value, at,
      [&] {
        return Fault{absl::StrCat(*bound, " again"), absl::StrCat(found.value)};
      },
      next);
}

bool Matcher::Choose(std::span<const Choice> choices, Next next) {
  if (choices.empty()) return next();
  const Choice choice = choices.front();
  return ChoiceAt(*choice.among).value_or(choice.index) == choice.index &&
         With(choices_, choice,
              [&] { return Choose(choices.subspan(1), next); });
}

bool Matcher::Bind(std::string_view name, MatchResult::Bound bound, Next next) {
  return name.empty() ? next()
                      : With(result_.bindings_, {name, std::move(bound)}, next);
}

// Tries the value itself, then what it was cast from.
bool Matcher::PeelCasts(Value& value, absl::FunctionRef<bool(Value&)> next,
                        int depth) {
  if (next(value)) return true;
  Node* node = rule_.through_casts && depth < kMaxCastChain
                   ? LocalProducer(value)
                   : nullptr;
  const std::optional<CastView> cast = node ? ViewCast(*node) : std::nullopt;
  if (!cast || !IsMixedPrecision(cast->to) ||
      !IsMixedPrecision(cast->input->type().element_type())) {
    return false;
  }
  return With(casts_, node, [&] {
    return With(result_.nodes_, node,
                [&] { return PeelCasts(*cast->input, next, depth + 1); });
  });
}

// A match stays in one graph: reaching out of a loop would move work into it.
Node* Matcher::LocalProducer(const Value& value) const {
  Node* node = value.producer();
  return node && &node->graph() == &root_->graph() ? node : nullptr;
}

bool Matcher::Fail(const Value& at, Wording wording) {
  if (explaining_ && faults_.empty() && progress_ > 0 &&
      2 * progress_ >= size_) {
    Record(false, at, wording);
  }
  return false;
}

bool Matcher::Require(bool holds, const Value& at, Wording wording, Next next) {
  if (holds) return next();
  return explaining_ && faults_.size() < kMaxFaults &&
         With(faults_, {&at, wording}, next);
}

void Matcher::Record(bool complete, const Value& at, Wording wording) {
  const decltype(RankedMiss::closeness) closeness = {
      complete, -static_cast<int>(faults_.size()),
      -static_cast<int>(leftovers_.size()), progress_,
      complete ? result_.nodes_.size() : 0};
  if (closest_ && closest_->closeness >= closeness) return;
  Fault fault = wording();
  closest_ = {
      closeness,
      {rule_.name, Describe(at), at.producer() ? at.producer()->name() : "",
       std::move(fault.expected), std::move(fault.found)}};
}

bool Matcher::Advance(Next next) {
  ++progress_;
  if (next()) return true;
  --progress_;
  return false;
}

}  // namespace graphir::pattern::internal
