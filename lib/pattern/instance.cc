#include "lib/pattern/instance.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "lib/pattern/definitions.h"
#include "lib/pattern/sample.h"
#include "lib/pattern/speller.h"
#include "lib/pattern/spelling.h"
#include "lib/support/errors.h"

namespace graphir::pattern::internal {
namespace {

constexpr int kVariadicCount = 3;
constexpr int kStepCount = 2;
constexpr int64_t kSplitCountOpset = 18;

bool IsSumPattern(const Expr& expr) {
  return !expr.forms.empty() && expr.op && IsSum(*expr.op);
}

class InstanceBuilder {
 public:
  InstanceBuilder(const RuleDefinition& rule, const InstanceSpec& spec,
                  const SelfTestOptions& options, Instance& instance)
      : rule_(rule),
        spec_(spec),
        options_(options),
        instance_(instance),
        graph_(instance.module.main()),
        speller_(graph_, spec.seed.value_or(0)),
        widens_(spec.seed && rule.through_casts &&
                graphir::IsFloat(spec.element) &&
                BitWidth(spec.element) == 16 && speller_.OneIn(4)) {}

  void Run() {
    instance_.module.set_op_registry(options_.registry);
    instance_.module.opsets().Set("", spec_.opset);
    for (const Tree& pattern : rule_.patterns) NoteNames(pattern);
    AddDefinitions(rule_, instance_.module);
    for (Value* root : BuildRoots()) {
      if (!root || !root->producer()) return Fail("it has no operator");
      instance_.roots.push_back(root->producer()->id());
      if (widens_ && ElementIfAny(root) == ElementType::kF32)
        root = Cast(root, spec_.element);
      graph_.AddOutput(*root).set_name(
          absl::StrCat("result", instance_.roots.size() - 1));
    }
    const OpRegistry& registry = OpRegistry::Of(instance_.module);
    const OpSchemas* schemas = registry.schemas();
    for (const Node& node : graph_.nodes()) {
      const OpInfo* info = registry.Find(node.op());
      if (info && node.op().domain().empty() &&
          info->since_version > spec_.opset)
        Fail(node.op().ToString(), " needs opset ", info->since_version);
      if (schemas) instance_.status.Update(schemas->Validate(node));
    }
  }

 private:
  // All that the pattern says of one name.
  struct Name {
    std::vector<const Guard*> guards;
    const Tree* definition = nullptr;  // What stands under its As.
    std::vector<Value*> values;        // Empty until built.
  };

  template <typename... Parts>
  void Fail(const Parts&... parts) {
    instance_.status.Update(Invalid(parts...));
  }

  const Expr& Chosen(const Tree& tree) const {
    const Expr& expr = tree.expr();
    const auto choice = spec_.choices.find(&expr);
    return choice == spec_.choices.end() || !expr.is_choice()
               ? expr
               : Chosen(expr.operands[choice->second]);
  }

  // Whether it is arithmetic that may be spelt otherwise.
  bool Regroups(const Expr& expr) const {
    return !expr.forms.empty() &&
           (expr.op != ops::kPow ||
            Chosen(expr.operands.back()).kind == Kind::kNumber);
  }

  void NoteNames(const Tree& tree, std::vector<const Guard*> guards = {}) {
    const Expr& expr = Chosen(tree);
    guards.push_back(&expr.guard);
    if (!expr.name.empty()) {
      Name& name = names_[expr.name];
      name.guards.insert(name.guards.end(), guards.begin(), guards.end());
      if (!expr.operands.empty() && expr.kind == Kind::kValue)
        name.definition = &expr.operands.front();
    }
    if (expr.kind != Kind::kValue) guards.clear();
    for (const Tree& operand : expr.operands) NoteNames(operand, guards);
  }

  std::vector<Value*> BuildRoots() {
    const Expr& first = rule_.patterns.front().expr();
    if (first.kind == Kind::kVariadic) return BuildName(first, spec_.element);
    std::vector<Value*> roots;
    for (int i = 0; first.kind == Kind::kUsers && i < kVariadicCount; ++i)
      roots.push_back(BuildStep(first, nullptr));
    for (size_t i = roots.size(); i < rule_.patterns.size(); ++i)
      roots.push_back(Build(rule_.patterns[i], spec_.element));
    return roots;
  }

  // Builds the part that `repetition` repeats, with new values for its names.
  Value* BuildStep(const Expr& repetition, Value* input) {
    const Tree& step = repetition.operands.back();
    ForEachExpr(step.expr(), [&](const Expr& expr) {
      built_.erase(&expr);
      if (rule_.step_names.contains(expr.name))
        names_[expr.name].values.clear();
    });
    NoteNames(step);
    if (input) names_[repetition.link].values = {input};
    ++num_steps_;
    return Build(step, spec_.element);
  }

  // `like` is the element type for a number.
  Value* Build(const Tree& tree, ElementType like) {
    const Expr& expr = Chosen(tree);
    if (expr.tensor) return &graph_.AddConstant(*expr.tensor);
    if (!expr.name.empty()) return BuildName(expr, like).front();
    switch (expr.kind) {
      case Kind::kNumber:
        return &graph_.AddConstant(
            Tensor::Scalar(like, Checked(expr.number, like)));
      case Kind::kValue:
        return Build(expr.operands.front(), like);
      case Kind::kCall:
        return BuildCall(expr, like).front();
      case Kind::kResult:
        return BuildCall(expr.operands.front().expr(), like)[expr.index];
      case Kind::kThrough: {
        if (const auto it = built_.find(&expr); it != built_.end())
          return it->second.front();
        Value* value = Build(expr.operands.front(), like);
        for (int i = 0; value && i < kStepCount; ++i)
          value = BuildStep(expr, value);
        return (built_[&expr] = {value}).front();
      }
      default:
        return nullptr;
    }
  }

  double Checked(double number, ElementType element) {
    if (!Holds(element, number))
      Fail(ToString(element), " cannot hold the constant ", number);
    return number;
  }

  const std::vector<Value*>& BuildName(const Expr& expr, ElementType like) {
    Name& name = names_[expr.name];
    if (!name.values.empty()) return name.values;
    // Taken first, so that a name within its own definition is an input.
    if (const Tree* definition = std::exchange(name.definition, nullptr)) {
      Value* value = Build(*definition, like);
      return name.values = std::vector{value};
    }
    const bool variadic = expr.kind == Kind::kVariadic;
    if (variadic && !expr.operands.empty())
      return name.values = BuildCall(expr.operands.front().expr(), like);
    const std::string stem = rule_.step_names.contains(expr.name)
                                 ? absl::StrCat(expr.name, num_steps_)
                                 : expr.name;
    for (int i = 0; i < (variadic ? kVariadicCount : 1); ++i) {
      Value* value = &AddSample(graph_, variadic ? absl::StrCat(stem, i) : stem,
                                SampleFor(expr, like));
      const bool widens = widens_ && ElementIfAny(value) == spec_.element;
      name.values.push_back(widens ? Cast(value, ElementType::kF32) : value);
    }
    return name.values;
  }

  Sample SampleFor(const Expr& expr, ElementType like) {
    const std::vector<const Guard*>& guards = names_[expr.name].guards;
    const size_t salt = num_samples_++;
    std::optional<Sample> sample;
    if (const auto given = options_.inputs.find(expr.name);
        given != options_.inputs.end()) {
      sample = InElementType(given->second, spec_.element);
      if (!Passes(*sample, guards)) sample = AsConstant(*sample, salt);
    } else if (expr.kind == Kind::kScalar) {
      // Distinct, and exact in every float type.
      sample = Tensor::Scalar(like, 1.25 + static_cast<double>(salt));
    } else {
      sample = FindSample(guards, spec_.element, salt);
    }
    if (!sample || !Passes(*sample, guards)) {
      instance_.status.Update(absl::NotFoundError(absl::StrCat(
          "nothing that was tried passes the guard of '", expr.name, "'")));
    }
    return sample.value_or(Type::Tensor(spec_.element, {}));
  }

  // The element type of the first numeric operand that has one of its own.
  // Arithmetic is looked through and not built, as it may yet be regrouped.
  std::optional<ElementType> OperandType(const Expr& call, ElementType like) {
    for (const Tree& operand : call.operands) {
      if (IsNumber(operand.expr(), spec_.choices)) continue;
      const Expr& expr = Chosen(operand);
      if (expr.kind == Kind::kVariadic && call.among) continue;
      const std::optional<ElementType> element =
          expr.forms.empty() ? ElementIfAny(Build(operand, like))
                             : OperandType(expr, like);
      if (element && (graphir::IsFloat(*element) || IsInteger(*element)))
        return element;
    }
    return std::nullopt;
  }

  const std::vector<Value*>& BuildCall(const Expr& call, ElementType like) {
    if (const auto it = built_.find(&call); it != built_.end())
      return it->second;
    const OperatorSample sample = OperatorFor(call);
    const Op op = sample.op;
    like = OperandType(call, like).value_or(like);
    const bool respells = spec_.seed && Regroups(call);
    if (respells && graphir::IsFloat(like)) {
      Value* value = IsSumPattern(call) ? SpellSum(call, 1, like)
                                        : SpellProduct(call, 1, like);
      return built_[&call] = std::vector{value};
    }

    NodeSpec spec{op,
                  {},
                  AttributesOf(call),
                  call.num_outputs > 0 ? call.num_outputs : kStepCount};
    for (const Tree& operand : call.operands) {
      if (operand.expr().kind == Kind::kVariadic && call.among &&
          spec.inputs.size() == 1) {
        for (const Sample& other : sample.other_operands) {
          spec.inputs.push_back(
              &AddSample(graph_, absl::StrCat("operand", num_samples_++),
                         InElementType(other, spec_.element)));
        }
      } else if (operand.expr().kind == Kind::kVariadic) {
        for (Value* value : BuildName(operand.expr(), like))
          spec.inputs.push_back(value);
      } else {
        spec.inputs.push_back(Build(operand, like));
      }
    }
    while (!spec.inputs.empty() && !spec.inputs.back()) spec.inputs.pop_back();
    MoveAttributesToInputs(spec, spec_.opset, [&](Tensor data) {
      return &graph_.AddConstant(std::move(data));
    });
    if (op == ops::kSplit && spec.inputs.size() == 1 &&
        call.any_other_attributes && spec_.opset >= kSplitCountOpset)
      spec.attributes.Set("num_outputs", spec.num_outputs);
    const OpInfo* info = OpRegistry::Builtin().Find(op);
    if (spec_.seed && info && info->Has(Trait::kCommutes) &&
        spec.inputs.size() == 2 && speller_.OneIn(2))
      std::ranges::reverse(spec.inputs);
    return built_[&call] = Emit(std::move(spec));
  }

  OperatorSample OperatorFor(const Expr& call) {
    const std::vector<OperatorSample> samples = SamplesOf(call);
    const auto choice = spec_.choices.find(&call);
    if (choice == spec_.choices.end())
      return {call.op.value_or(ops::kIdentity)};
    if (call.rest.empty() || rule_.step_names.contains(call.rest))
      return samples[choice->second];
    return operators_.try_emplace(call.rest, samples[choice->second])
        .first->second;
  }

  Attributes AttributesOf(const Expr& call) const {
    Attributes attributes;
    for (const auto& [name, value] : call.attributes) {
      const auto* captured = std::get_if<Captured>(&value);
      const Attribute* given = captured
                                   ? options_.attributes.Find(captured->name)
                                   : &std::get<Attribute>(value);
      if (given) attributes.Set(name, *given);
    }
    return attributes;
  }

  std::vector<Value*> Emit(NodeSpec spec) {
    if (const std::string_view domain = spec.op.domain(); !domain.empty()) {
      instance_.module.opsets().Set(
          domain, options_.target.domains.Find(domain).value_or(1));
    }
    Node& node = graph_.AddNode(std::move(spec));
    InferTypes(node);
    if (instance_.module.FindFunction(node.op()))
      instance_.status.Update(InferCall(node));
    return {node.outputs().begin(), node.outputs().end()};
  }

  Value* Cast(Value* value, ElementType element) {
    return Emit({ops::kCast, {value}, {{"to", element}}}).front();
  }

  // Both build `scale * expr`.
  Value* SpellSum(const Expr& expr, double scale, ElementType element) {
    std::vector<Part> terms;
    AppendTerms(expr, false, scale, element, terms);
    return speller_.Sum(std::move(terms));
  }

  Value* SpellProduct(const Expr& expr, double scale, ElementType element) {
    Factors factors;
    if (scale != 1) factors.numbers.push_back(scale);
    std::vector<std::pair<const Tree*, bool>> others;
    AppendFactors(expr, false, element, factors, others);
    for (const auto& [tree, inverse] : others) {
      // A power of two may be multiplied into a sum, as that is exact.
      int exponent = 0;
      const bool distributes =
          IsSumPattern(Chosen(*tree)) && !inverse && !factors.numbers.empty() &&
          std::frexp(factors.numbers.back(), &exponent) == 0.5 &&
          speller_.OneIn(3);
      if (distributes) {
        factors.parts.push_back(
            {SpellSum(Chosen(*tree), factors.numbers.back(), element)});
        factors.numbers.pop_back();
      } else {
        factors.parts.push_back({BuildOperand(*tree, element), inverse});
      }
    }
    return speller_.Product(std::move(factors), element);
  }

  Value* BuildOperand(const Tree& tree, ElementType element) {
    if (Value* value = Build(tree, element)) return value;
    Fail("an operand of a sum or product is omitted");
    return &graph_.AddConstant(Tensor::Scalar(element, 0));
  }

  void AppendTerms(const Expr& sum, bool inverse, double scale,
                   ElementType element, std::vector<Part>& terms) {
    for (const Tree& operand : sum.operands) {
      const Expr& term = Chosen(operand);
      if (sum.op == ops::kSub && &operand == &sum.operands.back())
        inverse = !inverse;
      if (IsSumPattern(term)) {
        AppendTerms(term, inverse, scale, element, terms);
      } else if (scale == 1) {
        terms.push_back({BuildOperand(operand, element), inverse});
      } else if (Regroups(term)) {
        terms.push_back({SpellProduct(term, scale, element), inverse});
      } else if (term.kind == Kind::kNumber) {
        const Tensor scaled = Tensor::Scalar(element, scale * term.number);
        terms.push_back({&graph_.AddConstant(scaled), inverse});
      } else {
        const Factors factors{{{BuildOperand(operand, element)}}, {scale}};
        terms.push_back({speller_.Product(factors, element), inverse});
      }
    }
  }

  // What is neither a number nor a product goes to `others`, not yet built.
  void AppendFactors(const Expr& product, bool inverse, ElementType element,
                     Factors& factors,
                     std::vector<std::pair<const Tree*, bool>>& others) {
    const auto append = [&](const Tree& operand, bool inverts) {
      const Expr& factor = Chosen(operand);
      if (factor.kind == Kind::kNumber) {
        (inverse != inverts ? factors.divisors : factors.numbers)
            .push_back(Checked(factor.number, element));
      } else if (!Regroups(factor) || IsSumPattern(factor)) {
        others.emplace_back(&operand, inverse != inverts);
      } else {
        AppendFactors(factor, inverse != inverts, element, factors, others);
      }
    };
    const Tree& first = product.operands.front();
    const Tree& last = product.operands.back();
    if (product.op == ops::kPow) {
      const double exponent = Chosen(last).number;
      for (int i = 0; i < std::abs(exponent); ++i) append(first, exponent < 0);
      return;
    }
    factors.negated ^= product.op == ops::kNeg;
    append(first, product.op == ops::kReciprocal);
    if (&last != &first) append(last, product.op == ops::kDiv);
  }

  const RuleDefinition& rule_;
  const InstanceSpec& spec_;
  const SelfTestOptions& options_;
  Instance& instance_;
  Graph& graph_;
  Speller speller_;
  // Whether 16-bit floats are cast to f32 on the way in, and back at the end.
  const bool widens_;
  std::map<std::string, Name> names_;
  std::map<const Expr*, std::vector<Value*>> built_;
  std::map<std::string, OperatorSample>
      operators_;  // By the name of their set.
  size_t num_samples_ = 0;
  int num_steps_ = 0;
};

}  // namespace

Instance BuildInstance(const RuleDefinition& rule, const InstanceSpec& spec,
                       const SelfTestOptions& options) {
  Instance instance;
  InstanceBuilder(rule, spec, options, instance).Run();
  return instance;
}

}  // namespace graphir::pattern::internal
