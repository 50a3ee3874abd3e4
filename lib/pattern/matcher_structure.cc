// Matches the parts of a pattern that are not sums or products: calls, their
// attributes and inputs, constants, names and choices.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "graphir/text/printer.h"
#include "lib/pattern/matcher.h"
#include "lib/pattern/reduction.h"

namespace graphir::pattern::internal {
namespace {

constexpr int kMaxCastChain = 4;

// A stretch in f64 is there for its precision, unless the result has 16 bits:
// PyTorch writes one so that a tiny epsilon survives.
bool IsMixedPrecision(ElementType type, const Value& result) {
  return graphir::IsFloat(type) &&
         (type != ElementType::kF64 ||
          BitWidth(result.type().element_type()) == 16);
}

std::optional<Attribute> DefaultOf(const Node& node, std::string_view name) {
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  return schemas ? schemas->DefaultAttribute(node, name) : std::nullopt;
}

bool IsCallOf(const Node& node, Op op) {
  if (!op.domain().empty()) return node.op() == op;
  return StandardOp(node) == op && Applies(node, node.op());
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

bool Matcher::Match(const Expr& expr, Value* value, const Value& at, Next next,
                    bool is_root) {
  if (--steps_left_ < 0) return false;
  if (expr.is_choice()) {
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
      if (!expr.forms.empty() && graphir::IsFloat(ElementIfAny(value))) {
        return std::ranges::any_of(expr.forms, [&](const Product& form) {
          return Choose(form.choices,
                        [&] { return MatchForm(form, *value, is_root, next); });
        });
      }
      return PeelCasts(*value, [&](Value& v) {
        return expr.is_reduction ? MatchReduction(expr, v, next)
                                 : MatchCall(expr, 0, v, next);
      });
    default:
      return MatchConstant(expr, *value, at, next);
  }
}

bool Matcher::MatchConstant(const Expr& expr, Value& value, const Value& at,
                            Next next) {
  if (expr.tensor) {
    const std::optional<Tensor> data = ViewConstant(value);
    return Expect(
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
  return Expect(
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
    return Expect(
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
    // The search tries constants last, so one that fails here explains nothing.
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
  if (!node || !call.op || !IsCallOf(*node, *call.op)) {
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
  const bool is_literal = node->op() == call.op;
  const Attributes standard =
      is_literal ? Attributes() : StandardAttributes(*node);
  const auto match_node = [&] {
    return With(result_.nodes_, node, [&] {
      const auto rest = [&] {
        return MatchAttributes(call, is_literal ? node->attributes() : standard,
                               value, 0, match_inputs);
      };
      // Arithmetic is too common to count as progress, even on integers.
      return call.forms.empty() ? Advance(rest) : rest();
    });
  };
  return With(calls_, {&call, node}, match_node);
}

bool Matcher::MatchReduction(const Expr& call, Value& value, Next next) {
  GRAPHIR_CHECK(call.op.has_value());
  const Op op = *call.op;
  Node* last = LocalProducer(value);
  if (last && last == NodeOf(call)) return next();
  const std::optional<Reduction> found =
      last ? ReadReduction(op, value) : std::nullopt;
  if (!found) {
    return Fail(value, [&] {
      return Fault{op.ToString() + " over known axes", DescribeSource(value)};
    });
  }
  const Attributes attributes = {{"axes", found->axes},
                                 {"keepdims", found->keeps_dims ? 1 : 0}};
  const auto match_input = [&] {
    return Match(call.operands.front().expr(), found->input, value, next);
  };
  return With(calls_, {&call, last}, [&] {
    return CoverNodes(found->nodes, [&] {
      return Advance([&] {
        return MatchAttributes(call, attributes, value, 0, match_input);
      });
    });
  });
}

bool Matcher::CoverNodes(std::span<Node* const> nodes, Next next) {
  return nodes.empty() ? next() : With(result_.nodes_, nodes.front(), [&] {
    return CoverNodes(nodes.subspan(1), next);
  });
}

bool Matcher::MatchAttributes(const Expr& call, const Attributes& attributes,
                              const Value& value, size_t index, Next next) {
  const Node& node = *value.producer();
  if (index == call.attributes.size()) {
    for (const NamedAttribute& other : attributes) {
      if (call.any_other_attributes ||
          std::ranges::count(call.attributes, other.name,
                             &AttributePattern::name) > 0 ||
          DefaultOf(node, other.name) == other.value) {
        continue;
      }
      return Expect(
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
  const Attribute* given = attributes.Find(pattern.name);
  const std::optional<Attribute> found =
      given ? *given : DefaultOf(node, pattern.name);
  const auto rest = [&] {
    return MatchAttributes(call, attributes, value, index + 1, next);
  };
  std::optional<Attribute> expected;
  if (const auto* captured = std::get_if<Captured>(&pattern.value)) {
    if (!result_.Has(captured->name)) return Bind(captured->name, found, rest);
    if (const Attribute* bound = result_.attribute(captured->name))
      expected = *bound;
  } else {
    expected = std::get<Attribute>(pattern.value);
  }
  return Expect(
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
  if (!input || !operand.expr().is_scalar())
    return Match(operand.expr(), input, at, rest);
  const size_t rank = input->type().dims().size();
  const auto is_as_high = [&](const Value* other) {
    return other && other->type().dims().size() >= rank && !ViewScalar(*other);
  };
  return Expect(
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
  return Expect(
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
  return Expect(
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
  const Value& result = *result_.roots_.front();
  if (!cast || !IsMixedPrecision(cast->to, result) ||
      !IsMixedPrecision(ElementIfAny(cast->input), result)) {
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

}  // namespace graphir::pattern::internal
