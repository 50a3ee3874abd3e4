// Guards, patterns and rules.

#include "bindings/python/native/bindings.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"
#include "graphir/pattern/recurrence.h"
#include "graphir/pattern/rule_file.h"
#include "nanobind/stl/map.h"

namespace graphir::python {
namespace {

using pattern::Computed;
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

pattern::Operators MakeOperators(std::string name,
                                 const std::vector<std::string>& members) {
  pattern::Operators operators{std::move(name)};
  for (const std::string& member : members) {
    if (const std::optional<Trait> trait = pattern::KindOfOperators(member)) {
      operators.traits.push_back(*trait);
      continue;
    }
    const Op op = operators.ops.emplace_back(ParseOp(member));
    if (op.domain().empty() && !OpRegistry::Builtin().Find(op))
      throw Error(member + " is neither an operator nor a kind of them");
  }
  return operators;
}

Pattern WithAttributes(Pattern call, const Dict& attributes,
                       const std::map<std::string, std::string>& captures,
                       const std::map<std::string, Computed>& computed) {
  for (const auto& [name, value, doc] : AttributesFromPython(attributes))
    call = call.With(name, value);
  for (const auto& [name, capture] : captures)
    call = call.With(name, pattern::Captured{capture});
  for (const auto& [name, value] : computed) call = call.With(name, value);
  return call;
}

Attribute OnlyAttribute(const Dict& attributes) {
  return AttributesFromPython(attributes).begin()->value;
}

void BindComputed(nb::module_& module) {
  nb::class_<Computed>(module, "Computed")
      .def_static("real", [](double number) { return Computed(number); })
      .def_static(
          "literal",
          [](const Dict& one) { return Computed::Literal(OnlyAttribute(one)); })
      .def_static(
          "element",
          [](const std::string& name) {
            return Computed(ElementTypeFromName(name).value_or(ElementType{}));
          })
      .def_static("named",
                  [](const std::string& name) {
                    return Computed(pattern::Input(name));
                  })
      .def_static("captured",
                  [](const std::string& name) {
                    return Computed(pattern::Captured{name});
                  })
      .def_static("call",
                  [](const std::string& function,
                     const std::vector<Computed>& arguments) {
                    return Computed::Call(function, arguments);
                  })
      .def("to_text", &Computed::ToString);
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

  nb::class_<pattern::Operators>(module, "Operators")
      .def_static("make", &MakeOperators);
  BindComputed(module);

  using Patterns = const std::vector<Pattern>&;
  nb::class_<Pattern>(module, "Pattern")
      .def_static("number", [](double number) { return Pattern(number); })
      .def_static("tensor", [](const Tensor& data) { return Pattern(data); })
      .def_static("input", &pattern::Input)
      .def_static("scalar", &pattern::Scalar)
      .def_static("variadic", &pattern::Variadic)
      .def_static("omitted", &pattern::Omitted)
      .def_static("computed",
                  [](const Computed& computed) { return Pattern(computed); })
      .def_static("call",
                  [](const std::string& op, Patterns inputs) {
                    return pattern::Call(ParseOp(op), inputs);
                  })
      .def_static("call_among",
                  [](const pattern::Operators& among, Patterns inputs) {
                    return pattern::Call(among, inputs);
                  })
      .def_static("call_defined",
                  [](const std::string& op, Patterns parameters,
                     const Pattern& formula, Patterns inputs) {
                    return pattern::Call(
                        pattern::Definition{ParseOp(op), parameters, formula},
                        inputs);
                  })
      .def_static("reduce",
                  [](const std::string& op, const Pattern& x) {
                    return pattern::Reduce(ParseOp(op), x, {});
                  })
      .def_static("reduce_among",
                  [](const pattern::Operators& among, const Pattern& x) {
                    return pattern::Reduce(among, x, {});
                  })
      .def_static("affine", &pattern::Affine)
      .def("through",
           [](const Pattern& self, const Pattern& link, const Pattern& step) {
             return pattern::Through(self, link, step);
           })
      .def("through_among",
           [](const Pattern& self, const pattern::Operators& among) {
             return pattern::Through(self, among);
           })
      .def("users", &pattern::Users)
      .def("with_attributes", &WithAttributes)
      .def("with_any_attributes", &Pattern::WithAnyOtherAttributes)
      .def("with_other_attributes",
           [](const Pattern& self, const std::string& name) {
             return self.WithOtherAttributes({name});
           })
      .def("as_written", &Pattern::AsWritten)
      .def("all_results", &Pattern::AllResults)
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
      .def("once", &Rule::Once)
      .def("approximate", &Rule::Approximate)
      .def("where",
           [](const Rule& self, const Computed& condition) {
             return self.Where(condition);
           })
      .def("example", [](const Rule& self, const std::string& name,
                         const Type& type) { return self.Example(name, type); })
      .def("example",
           [](const Rule& self, const std::string& name, const Tensor& data) {
             return self.Example(name, data);
           })
      .def("example_attribute",
           [](const Rule& self, const std::string& name, const Dict& one) {
             return self.Example(pattern::Captured{name}, OnlyAttribute(one));
           })
      .def("validate", [](const Rule& self) { Unwrap(self.Validate()); })
      .def("name", &Rule::name);
}

}  // namespace graphir::python
