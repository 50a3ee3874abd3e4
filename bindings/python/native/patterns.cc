// Guards, patterns and rules.

#include "bindings/python/native/bindings.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"
#include "graphir/pattern/rule_file.h"
#include "nanobind/stl/map.h"

namespace graphir::python {
namespace {

using pattern::Pattern;

pattern::Guard Varies() {
  return {"not a constant",
          [](const Value& value) { return !ViewConstant(value); }};
}

pattern::Guard MakeGuard(bool is_float, const std::vector<std::string>& types,
                         std::optional<size_t> rank,
                         std::optional<bool> constant, bool one_use) {
  pattern::Guard guard;
  if (is_float) guard = pattern::IsFloat();
  std::vector<ElementType> elements;
  for (const std::string& name : types)
    elements.push_back(ElementTypeFromName(name).value_or(ElementType{}));
  if (!elements.empty()) guard = guard && pattern::IsOneOf(elements);
  if (rank) guard = guard && pattern::HasRank(*rank);
  if (constant) guard = guard && (*constant ? pattern::IsConstant() : Varies());
  if (one_use) guard = guard && pattern::HasOneUse();
  return guard;
}

Pattern MakeCall(const std::string& op, const std::vector<Pattern>& inputs,
                 const Dict& attributes,
                 const std::map<std::string, std::string>& captures,
                 bool any_other_attributes) {
  Pattern call = pattern::Call(ParseOp(op), inputs);
  for (const auto& [name, value, doc] : AttributesFromPython(attributes))
    call = call.With(name, value);
  for (const auto& [name, capture] : captures)
    call = call.With(name, pattern::Captured{capture});
  return any_other_attributes ? call.WithAnyOtherAttributes() : call;
}

// Without replacements, a Job gives it a function.
Rule MakeRule(std::string name, const std::vector<Pattern>& patterns,
              const std::optional<std::vector<Pattern>>& replacements,
              bool through_casts) {
  Rule rule = Rule(std::move(name)).MatchAll(patterns);
  rule = replacements ? rule.ReplaceAll(*replacements)
                      : rule.ReplaceWith([](const MatchResult&, Rewrite&) {
                          return std::vector<Value*>();
                        });
  Unwrap(rule.Validate());
  return through_casts ? rule.ThroughCasts() : rule;
}

}  // namespace

void BindPatterns(nb::module_& module) {
  module.def("is_standard_operator", [](const std::string& name) {
    return OpRegistry::Builtin().Find(Op(name)) != nullptr;
  });

  nb::class_<pattern::Guard>(module, "Guard").def_static("make", &MakeGuard);

  nb::class_<Pattern>(module, "Pattern")
      .def_static("number", [](double number) { return Pattern(number); })
      .def_static("tensor", [](const Tensor& data) { return Pattern(data); })
      .def_static("input", &pattern::Input)
      .def_static("scalar", &pattern::Scalar)
      .def_static("variadic", &pattern::Variadic)
      .def_static("omitted", &pattern::Omitted)
      .def_static("call", &MakeCall)
      .def_static("one_of", &pattern::OneOf)
      .def("optional", &pattern::Optional)
      .def("named", &Pattern::As)
      .def("where", &Pattern::Where)
      .def("results", [](const Pattern& self, size_t count) {
        return self.Results(CheckedCount(count, "outputs"));
      });

  nb::class_<Rule>(module, "Rule")
      .def_static("make", &MakeRule)
      .def_static(
          "parse",
          [](const std::string& text) { return Unwrap(ParseRules(text)); })
      .def_static(
          "load",
          [](const std::string& path) { return Unwrap(LoadRules(path)); })
      .def("allow_unchecked", &Rule::AllowUnchecked)
      .def("name", &Rule::name);
}

}  // namespace graphir::python
