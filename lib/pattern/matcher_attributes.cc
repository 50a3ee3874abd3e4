// Matches a call's attributes.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/text/printer.h"
#include "lib/ops/effective_attribute.h"
#include "lib/pattern/matcher.h"

namespace graphir::pattern::internal {
namespace {

std::string DescribeOrNone(const std::optional<Attribute>& attribute) {
  return attribute ? Describe(*attribute) : "none";
}

// 0.166667 is a sixth.
bool AgreeToSixDigits(const Attribute& found, const Attribute& written) {
  const auto* a = found.get_if<float>();
  const auto* b = written.get_if<float>();
  return a && b && std::abs(*a - *b) <= kSixDigits * std::abs(*b);
}

}  // namespace

std::optional<Attribute> Matcher::Spelt::DefaultOf(
    std::string_view name) const {
  const Attribute* known = standard ? standard->defaults.Find(name) : nullptr;
  return known ? *known : SchemaDefault(node, name);
}

bool Matcher::MatchAttributes(const Expr& call, const Spelt& spelt,
                              size_t index, Next next) {
  if (index == call.attributes.size())
    return MatchOtherAttributes(call, spelt, next);
  const AttributePattern& pattern = call.attributes[index];
  const Attribute* given = spelt.attributes().Find(pattern.name);
  std::optional<Attribute> found =
      given ? *given : spelt.DefaultOf(pattern.name);
  const bool is_implied = !found;
  if (is_implied) found = ImpliedAttribute(spelt.node, pattern.name);
  const auto rest = [&] {
    return MatchAttributes(call, spelt, index + 1, next);
  };

  std::optional<Attribute> expected;
  const auto* captured = std::get_if<Captured>(&pattern.value);
  if (!captured) {
    expected = std::get<Attribute>(pattern.value);
  } else if (!result_.Has(captured->name)) {
    return With(
        result_.bindings_,
        {captured->name, found, is_implied ? pattern.name : std::string_view()},
        rest);
  } else if (const Attribute* bound = result_.attribute(captured->name)) {
    expected = *bound;
  }
  const bool agree =
      found && expected
          ? MeanTheSame(*found, *expected, spelt.node, pattern.name) ||
                (!captured && AgreeToSixDigits(*found, *expected))
          : found == expected;
  if (agree && !captured && (is_implied || found != expected))
    return With(respelt_, &spelt.node, rest);
  return Expect(
      agree, spelt.at,
      [&] {
        return Fault{
            absl::StrCat(pattern.name, " = ", DescribeOrNone(expected)),
            DescribeOrNone(found)};
      },
      rest);
}

bool Matcher::MatchOtherAttributes(const Expr& call, const Spelt& spelt,
                                   Next next) {
  if (call.any_other_attributes && call.rest.empty()) return next();
  Attributes others;
  bool is_respelt = false;
  for (const NamedAttribute& other : spelt.attributes()) {
    if (std::ranges::count(call.attributes, other.name,
                           &AttributePattern::name) > 0)
      continue;
    if (call.any_other_attributes) {
      others.Set(other.name, other.value);
      continue;
    }
    std::optional<Attribute> usual = spelt.DefaultOf(other.name);
    is_respelt |= usual != other.value;
    if (!usual) usual = ImpliedAttribute(spelt.node, other.name);
    if (usual && MeanTheSame(other.value, *usual, spelt.node, other.name))
      continue;
    return Expect(
        false, spelt.at,
        [&] {
          return Fault{"the default for " + other.name, Describe(other.value)};
        },
        next);
  }
  if (call.rest.empty())
    return is_respelt ? With(respelt_, &spelt.node, next) : next();
  const auto* earlier = std::get_if<MatchResult::Rest>(result_.Find(call.rest));
  if (!earlier)
    return Bind(call.rest,
                MatchResult::Rest{&spelt.node, spelt.op(), std::move(others)},
                next);
  const Node& first = *earlier->node;
  return Expect((!call.among || earlier->op == spelt.op()) &&
                    AreSameAttributes(earlier->attributes, others),
                spelt.at,
                [&] {
                  return Fault{"a node like " + Describe(first),
                               Describe(spelt.node)};
                },
                next);
}

}  // namespace graphir::pattern::internal
