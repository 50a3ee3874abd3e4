// Matches the parts of a pattern that are not sums or products: calls, their
// inputs, constants, names and choices.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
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

bool Admits(const Expr& call, const Node& node, Op op) {
  if (!op.domain().empty() && call.op == op) return true;
  if (!Applies(node, node.op())) return false;
  if (!call.among) return call.op == op;
  const auto& [name, ops, traits] = *call.among;
  const OpInfo* info = OpRegistry::Of(node.graph().module()).Find(op);
  return (ops.empty() && traits.empty()) || std::ranges::count(ops, op) > 0 ||
         (info && std::ranges::any_of(
                      traits, [&](Trait each) { return info->Has(each); }));
}

bool NamesAnInput(const Expr& call, Op op) {
  return call.operands.size() == 1 &&
         call.operands[0].expr().kind != Kind::kVariadic &&
         std::ranges::any_of(call.attributes,
                             [&](const AttributePattern& each) {
                               return BecameInput(op, each.name);
                             });
}

std::string DescribeOperators(const Expr& call) {
  if (!call.among) return call.op ? call.op->ToString() : "";
  if (!call.among->traits.empty())
    return "an operator that can be " + call.among->name;
  return absl::StrJoin(call.among->ops, " or ", [](std::string* text, Op op) {
    *text += op.ToString();
  });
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
    case Kind::kThrough:
      return MatchThrough(expr, *value, at, next, is_root);
    case Kind::kUsers:
      return MatchUsers(expr, *value, next);
    case Kind::kVariadic:
      return is_root && MatchAllResults(expr, *value, next);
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
  std::optional<ScalarView> scalar = ViewScalar(value);
  if (!scalar && at.producer() && ViewConstant(value))
    scalar = ViewNumber(value, *at.producer());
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
        [&] {
          return Fault{expr.guard.description, value.type().ToString(),
                       expr.operands.empty() && !ViewConstant(value)};
        },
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
  const auto fail = [&] {
    return Fail(value, [&] {
      return Fault{DescribeOperators(call), DescribeSource(value)};
    });
  };
  if (!node) return fail();
  Spelt spelt{*node, value, AsStandardCall(*node)};
  if (spelt.standard && !Admits(call, *node, spelt.op()))
    spelt.standard.reset();
  if (!Admits(call, *node, spelt.op()) ||
      (call.among && !node->regions().empty()))
    return fail();
  if (!spelt.standard && node->inputs().size() > 1 &&
      NamesAnInput(call, node->op())) {
    spelt.standard = WithInputsAsAttributes(*node);
  }
  const size_t num_outputs = WithoutOmittedTail(node->outputs()).size();
  if (value.index() != output ||
      (call.num_outputs > 0 && num_outputs != call.num_outputs)) {
    return Fail(value, [&] {
      return Fault{absl::StrCat("output ", output, " of ", call.num_outputs),
                   absl::StrCat("output ", value.index(), " of ", num_outputs)};
    });
  }
  const OpInfo* info = FindOpInfo(*node);
  if (info && call.op && info->meaning_since_version > 1 &&
      node->graph().opset(call.op->domain()) < info->meaning_since_version) {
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

  const auto match_node = [&] {
    return With(result_.nodes_, node, [&] {
      const auto rest = [&] { return MatchOperands(call, spelt, next); };
      // Arithmetic is too common to count as progress, even on integers.
      return call.forms.empty() ? Advance(rest) : rest();
    });
  };
  return With(calls_, {&call, node}, match_node);
}

bool Matcher::MatchOperands(const Expr& call, const Spelt& spelt, Next next) {
  const Value& at = spelt.at;
  std::span<Value* const> inputs = spelt.node.inputs();
  if (spelt.standard) inputs = inputs.first(spelt.standard->num_inputs);
  inputs = WithoutOmittedTail(inputs);
  // Before opset 11, and in RELU6, the bounds are not inputs.
  if (spelt.op() == ops::kClip && inputs.size() == 1 &&
      call.operands.size() == 3 && call.attributes.empty() &&
      !spelt.attributes().empty()) {
    const auto bound = [&](size_t index, const char* name, Next then) {
      return MatchBound(call.operands[index].expr(),
                        spelt.attributes().Get<float>(name), at, then);
    };
    return Match(call.operands[0].expr(), inputs[0], at, [&] {
      return bound(1, "min", [&] { return bound(2, "max", next); });
    });
  }
  return MatchAttributes(call, spelt, 0, [&] {
    if (MatchInputs(call, inputs, at, 0, next)) return true;
    // A Variadic would be left holding a temporary.
    if (inputs.size() != 2 || call.operands.size() != 2 ||
        inputs[0] == inputs[1] || !HasTrait(spelt.node, Trait::kCommutes) ||
        std::ranges::any_of(call.operands, [](const Tree& operand) {
          return operand.expr().kind == Kind::kVariadic;
        }))
      return false;
    Value* const swapped[] = {inputs[1], inputs[0]};
    return With(respelt_, &spelt.node,
                [&] { return MatchInputs(call, swapped, at, 0, next); });
  });
}

bool Matcher::MatchBound(const Expr& expr, const float* bound, const Value& at,
                         Next next) {
  for (size_t i = 0; expr.is_choice() && i < expr.operands.size(); ++i) {
    const Choice choice{&expr, i};
    if (Choose({&choice, 1}, [&] {
          return MatchBound(expr.operands[i].expr(), bound, at, next);
        }))
      return true;
  }
  if (!bound) return expr.kind == Kind::kOmitted && next();
  const Scale found{*bound, Epsilon(ElementType::kF32)};
  if (expr.kind == Kind::kScalar) return BindScalar(expr, found, at, next);
  return expr.kind == Kind::kNumber && found.Equals(expr.number) &&
         Advance(next);
}

bool Matcher::MatchReduction(const Expr& call, Value& value, Next next) {
  Node* last = LocalProducer(value);
  if (last && last == NodeOf(call)) return next();
  const std::vector<Op> candidates =
      call.op ? std::vector{*call.op}
              : OperatorsIn(call.among.value_or(Operators()),
                            value.graph().module());
  for (const Op op : candidates) {
    const std::optional<Reduction> found =
        last ? ReadReduction(op, value) : std::nullopt;
    if (!found) continue;
    const Spelt spelt{
        *found->nodes.back(), value,
        StandardCall{
            op, 1, {{"axes", found->axes}, {"keepdims", found->keeps_dims}}}};
    const auto match_input = [&] {
      return Match(call.operands.front().expr(), found->input, value, next);
    };
    return With(calls_, {&call, last}, [&] {
      return CoverNodes(found->nodes, [&] {
        return Advance(
            [&] { return MatchAttributes(call, spelt, 0, match_input); });
      });
    });
  }
  return Fail(value, [&] {
    return Fault{DescribeOperators(call) + " over known axes",
                 DescribeSource(value)};
  });
}

bool Matcher::MatchAllResults(const Expr& expr, Value& value, Next next) {
  const std::span<Value* const> results = value.producer()->outputs();
  if (std::ranges::count(results, nullptr) > 0) return false;
  result_.roots_.assign(results.begin(), results.end());
  if (MatchVariadic(expr, results, value, next)) return true;
  result_.roots_.resize(1);
  return false;
}

bool Matcher::CoverNodes(std::span<Node* const> nodes, Next next) {
  return nodes.empty() ? next() : With(result_.nodes_, nodes.front(), [&] {
    return CoverNodes(nodes.subspan(1), next);
  });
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
  const size_t rank = ViewScalar(*input) ? input->type().dims().size() : 0;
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
      [&] {
        const auto bind = [&] { return Bind(expr.name, values, next); };
        if (expr.operands.empty()) return bind();
        const Node* source =
            !values.empty() && values[0] ? values[0]->producer() : nullptr;
        return source && std::ranges::equal(source->outputs(), values) &&
               MatchCall(expr.operands.front().expr(), 0, *values[0], bind);
      });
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

bool Matcher::PeelCast(Node& node, absl::FunctionRef<bool(Value&)> next,
                       int depth) {
  const std::optional<CastView> cast =
      depth < kMaxCastChain ? ViewCast(node) : std::nullopt;
  const Value& result = *result_.roots_.front();
  if (!cast || !IsMixedPrecision(cast->to, result) ||
      !IsMixedPrecision(ElementIfAny(cast->input), result)) {
    return false;
  }
  return With(casts_, &node, [&] {
    return With(result_.nodes_, &node,
                [&] { return PeelCasts(*cast->input, next, depth + 1); });
  });
}

}  // namespace graphir::pattern::internal
