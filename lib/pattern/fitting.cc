#include "lib/pattern/fitting.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/base/no_destructor.h"
#include "graphir/eval/evaluator.h"
#include "graphir/eval/inputs.h"
#include "graphir/ops/axes.h"
#include "graphir/ops/inference.h"
#include "lib/pattern/sample.h"

namespace graphir::pattern::internal {
namespace {

constexpr int kFits = std::numeric_limits<int>::max();
constexpr int kMostInstancesInAll = 4000;
constexpr int kMostInstancesForOneFit = 1500;
constexpr int kMostInstancesForOneVariation = 30;

// The operands of an operator, in order. The last stands for any further ones.
using Signature = std::vector<Sample>;

const std::vector<Signature>& Signatures() {
  static const absl::NoDestructor kAll([] {
    using enum ElementType;
    const auto of = [](ElementType element) {
      return Type::Tensor(element, {8, 8});
    };
    const auto list = Tensor::Int64s;
    const auto real = [](double x) { return Tensor::Scalar(kF32, x); };
    const auto whole = [](int64_t x) { return Tensor::Scalar(kI64, x); };
    const Type matrix = of(kF32);
    const Type vector = Type::Tensor(kF32, {8});
    const Type batch = Type::Tensor(kF32, {8, 8, 8});
    const Type image = Type::Tensor(kF32, {2, 8, 8, 8});
    const double scales[] = {1, 1, 2, 2};
    return std::vector<Signature>{
        {matrix},
        {batch},
        {image},
        {of(kBool)},
        {of(kI32)},
        {of(kU8)},
        {of(kBool), matrix},
        // Layers.
        {matrix, vector},
        {image, vector},
        {matrix, matrix, vector},
        {batch, matrix, vector},
        {image, Type::Tensor(kF32, {8, 1, 1})},
        {image, Type::Tensor(kF32, {8, 8, 1, 1}), vector},
        {image, Type::Tensor(kF32, {8, 8, 3, 3}), vector},
        {image, Tensor::FromDoubles(kF32, {4}, scales)},
        // Bounds, and quantisation.
        {matrix, real(0.25), real(2)},
        {matrix, real(0.5), Tensor::Scalar(kBool, 0)},
        {matrix, real(0.125), Tensor::Scalar(kI8, 0)},
        {matrix, real(0.125), Tensor::Scalar(kU8, 0)},
        {of(kI8), real(0.125), Tensor::Scalar(kI8, 0)},
        {of(kU8), real(0.125), Tensor::Scalar(kU8, 0)},
        // Axes, shapes, pads and indices.
        {matrix, list({1}), list({6}), list({0}), list({1})},
        {matrix, list({0})},
        {matrix, list({-1})},
        {Type::Tensor(kF32, {1, 8, 8}), list({0})},
        {matrix, whole(1)},
        {matrix, list({4, 16})},
        {matrix, list({8, 8})},
        {vector, list({8, 8})},
        {matrix, list({3, 5})},
        {matrix, list({1, 0, 1, 2}), real(0)},
        {image, list({0, 0, 1, 1, 0, 0, 1, 1}), real(0)},
        {matrix, of(kI64), matrix},
        {whole(0), whole(5), whole(1)},
        {list({8, 8})},
    };
  }());
  return *kAll;
}

const std::vector<Attribute>& AttributeValues() {
  static const absl::NoDestructor kAll(std::vector<Attribute>{
      0, 1, 2, -1, 0.375, Ints{1}, Ints{-1}, Ints{1, 0}, Ints{1, 1}, Ints{2, 2},
      Ints{3, 3}, Ints{1, 2, 0}, Ints{0, 2, 3, 1}, Ints{1, 1, 1, 1}});
  return *kAll;
}

bool IsLeafName(const Expr& expr) {
  return !expr.name.empty() && expr.operands.empty();
}

// The name whose type the value of `expr` is likeliest to have.
const Expr* FirstNameWithin(const Expr& expr) {
  if (IsLeafName(expr)) return expr.kind == Kind::kScalar ? nullptr : &expr;
  for (const Tree& operand : expr.operands) {
    if (const Expr* name = FirstNameWithin(operand.expr())) return name;
  }
  return nullptr;
}

Type WithDynamicAxis(const Type& type, bool is_first) {
  if (type.dims().empty()) return type;
  std::vector<Dim> dims(type.dims().begin(), type.dims().end());
  (is_first ? dims.front() : dims.back()) = Dim::Symbol("n");
  return Type::Tensor(type.element_type(), std::move(dims));
}

}  // namespace

Fitter::Fitter(const Rule& rule, const SelfTestOptions& given)
    : rule_(rule),
      definition_(RuleDefinition::Of(rule)),
      given_(given),
      random_(given.seed) {
  const auto add = [](auto& list, const auto& item) {
    if (std::ranges::count(list, item) == 0) list.push_back(item);
  };
  for (const Tree& pattern : definition_.patterns) {
    ForEachExpr(pattern.expr(), [&](const Expr& expr) {
      if (expr.kind == Kind::kCall) add(calls_, &expr);
    });
    ForEachName(pattern, [&](const std::string& name, std::string_view role) {
      if (role == kScalarRole && !given.inputs.contains(name))
        add(scalars_, name);
      if (role == kAttributeRole && !given.attributes.Find(name))
        add(attributes_, name);
    });
  }
}

std::optional<SelfTestOptions> Fitter::Fit(const InstanceSpec& spec) {
  SelfTestOptions best = given_;
  int best_score = Score(spec, best);
  for (int i = 0; best_score != kFits; ++i) {
    if (i == kMostInstancesForOneFit || num_instances_ > kMostInstancesInAll)
      return std::nullopt;
    SelfTestOptions next = Changed(best, spec.element);
    if (const int score = Score(spec, next); score > best_score) {
      best = std::move(next);
      best_score = score;
    }
  }
  return best;
}

std::optional<SelfTestOptions> Fitter::Vary(const InstanceSpec& spec,
                                            const SelfTestOptions& fitting) {
  for (int i = 0; i < kMostInstancesForOneVariation &&
                  num_instances_ <= kMostInstancesInAll;
       ++i) {
    SelfTestOptions next = Changed(fitting, spec.element);
    if (OneIn(2)) {
      const bool is_first = OneIn(2);
      const Instance instance = BuildInstance(definition_, spec, next);
      for (const Value* input : instance.module.main().inputs()) {
        const std::string& name = input->name();
        if (!given_.inputs.contains(name) && !OneIn(4) &&
            std::ranges::count(definition_.names, name) > 0)
          next.inputs.insert_or_assign(
              name, WithDynamicAxis(input->type(), is_first));
      }
    }
    if (Score(spec, next) != kFits) continue;
    for (const std::string& name : attributes_) {
      if (OneIn(2)) SetToWhatFits(name, spec, next);
    }
    return next;
  }
  return std::nullopt;
}

// Tries each value in turn. Few are of the attribute's kind, so a random draw
// would mostly miss them.
void Fitter::SetToWhatFits(const std::string& attribute,
                           const InstanceSpec& spec, SelfTestOptions& options) {
  const std::vector<Attribute>& values = AttributeValues();
  const size_t first = random_() % values.size();
  for (size_t i = 0; i < values.size(); ++i) {
    SelfTestOptions next = options;
    next.attributes.Set(attribute, values[(first + i) % values.size()]);
    if (Score(spec, next) != kFits) continue;
    options = std::move(next);
    return;
  }
}

int Fitter::Score(const InstanceSpec& spec, const SelfTestOptions& options) {
  ++num_instances_;
  Instance instance = BuildInstance(definition_, spec, options);
  Module& module = instance.module;
  const OpSchemas* schemas = OpRegistry::Of(module).schemas();
  int score = 0;
  for (const Node& node : module.main().nodes()) {
    if (schemas && !schemas->Validate(node).ok()) break;
    ++score;
  }
  if (!instance.status.ok()) return score;

  InferTypes(module);
  const auto inputs = GenerateInputs(module, {.trials = 1});
  if (!inputs.ok()) return score;
  const absl::Status run =
      Evaluate(module, inputs->front(),
               {.backend = options.backend,
                .observe = [&](const Value&, const Datum&) { ++score; },
                .use_check_limits = true})
          .status();
  // A missing kernel is no fault of the operands.
  if (!run.ok() && !absl::IsUnimplemented(run)) return score + 1;
  return Explain(rule_, module).matches.empty() ? score + 2 : kFits;
}

SelfTestOptions Fitter::Changed(SelfTestOptions options, ElementType element) {
  for (const Expr* call : calls_) {
    if (OneIn(calls_.size() + 1) || OneIn(calls_.size() + 1))
      DrawOperands(*call, element, options);
  }
  for (const std::string& name : scalars_) {
    if (OneIn(2)) {
      options.inputs.insert_or_assign(
          name, Tensor::Scalar(ElementType::kF32, DrawNumber(name)));
    }
  }
  for (const std::string& name : attributes_) {
    if (OneIn(2)) DrawAttribute(name, options);
  }
  return options;
}

void Fitter::DrawOperands(const Expr& call, ElementType element,
                          SelfTestOptions& options) {
  const Signature& signature = Signatures()[random_() % Signatures().size()];
  for (size_t i = 0; i < call.operands.size(); ++i) {
    const Expr& operand = call.operands[i].expr();
    const Expr* name = IsLeafName(operand) ? &operand
                       : OneIn(2)          ? FirstNameWithin(operand)
                                           : nullptr;
    if (!name || (call.among && name->kind == Kind::kVariadic) ||
        given_.inputs.contains(name->name))
      continue;
    Sample sample = signature[std::min(i, signature.size() - 1)];
    const Guard* guard = &name->guard;
    if (name->kind == Kind::kScalar) {
      const Tensor* data = std::get_if<Tensor>(&sample);
      if (!data || data->num_elements() != 1) continue;
    } else if (!Passes(InElementType(sample, element), {&guard, 1})) {
      sample = AsConstant(sample, i);
    }
    options.inputs.insert_or_assign(name->name, std::move(sample));
  }
}

void Fitter::DrawAttribute(const std::string& name, SelfTestOptions& options) {
  const std::vector<Attribute>& values = AttributeValues();
  if (definition_.bounds.contains(name) && OneIn(2)) {
    const double number = DrawNumber(name);
    options.attributes.Set(name, number == std::trunc(number) && OneIn(2)
                                     ? Attribute(std::llround(number))
                                     : Attribute(number));
  } else if (OneIn(4)) {
    options.attributes.Erase(name);
  } else {
    options.attributes.Set(name, values[random_() % values.size()]);
  }
}

double Fitter::DrawNumber(const std::string& name) {
  std::vector<double> numbers = {-2, -0.75, 0.125, 0.5, 1, 2, 3, 6};
  const auto [first, last] = definition_.bounds.equal_range(name);
  if (first != last) numbers.clear();
  for (auto each = first; each != last; ++each) {
    const double bound = each->second;
    numbers.insert(numbers.end(), {bound, bound - 1, bound + 1, bound / 2,
                                   (bound + first->second) / 2});
  }
  return numbers[random_() % numbers.size()];
}

}  // namespace graphir::pattern::internal
