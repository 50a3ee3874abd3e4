#include "lib/pattern/definitions.h"

#include <algorithm>
#include <map>
#include <utility>

#include "graphir/ir/builder.h"
#include "graphir/ir/clone.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/pattern/rule_definition.h"
#include "lib/pattern/spelling.h"
#include "lib/support/errors.h"

namespace graphir::pattern::internal {
namespace {

constexpr int64_t kCastLikeOpset = 15;

// Those that a definition uses come before it.
void ListDefinitions(const Tree& pattern,
                     std::vector<const Definition*>& list) {
  ForEachExpr(pattern.expr(), [&](const Expr& expr) {
    if (!expr.definition ||
        std::ranges::count(list, expr.definition->op, &Definition::op) > 0)
      return;
    ListDefinitions(expr.definition->formula, list);
    list.push_back(expr.definition.get());
  });
}

std::vector<const Definition*> DefinitionsOf(const RuleDefinition& rule) {
  std::vector<const Definition*> list;
  for (const Tree& pattern : rule.patterns) ListDefinitions(pattern, list);
  for (const Tree& pattern : rule.replacements) ListDefinitions(pattern, list);
  return list;
}

class BodyWriter {
 public:
  BodyWriter(const Definition& definition, Function& function)
      : function_(function), builder_(function.body()) {
    for (const Pattern& parameter : definition.parameters) {
      const std::string& name = Tree::Of(parameter).name;
      parameters_[name] = &function.body().AddInput(name);
    }
  }

  // A number gets the type of `like`.
  Value* Write(const Expr& expr, Value* like) {
    if (expr.tensor) return builder_.Constant(*expr.tensor);
    if (expr.kind == Kind::kNumber) return WriteNumber(expr.number, like);
    if (expr.kind == Kind::kValue) return parameters_.at(expr.name);
    if (expr.kind == Kind::kResult)
      return WriteCall(expr.operands.front().expr(), like).output(expr.index);
    return expr.op ? WriteCall(expr, like).output(0) : nullptr;
  }

 private:
  int64_t opset() const { return function_.opsets().Find("").value_or(0); }

  Value* WriteNumber(double number, Value* like) {
    using enum ElementType;
    if (opset() < kCastLikeOpset)
      return builder_.Constant(Tensor::Scalar(kF32, number));
    const ElementType exact = RoundTo(kF32, number) == number ? kF32 : kF64;
    return builder_.Call(
        ops::kCastLike,
        {builder_.Constant(Tensor::Scalar(exact, number)), like});
  }

  Node& WriteCall(const Expr& call, Value* like) {
    if (const auto it = written_.find(&call); it != written_.end())
      return *it->second;
    GRAPHIR_CHECK(call.op.has_value());
    NodeSpec spec{*call.op,
                  std::vector<Value*>(call.operands.size()),
                  {},
                  call.num_outputs};
    Value* fellow = nullptr;
    for (const bool numbers : {false, true}) {
      for (size_t i = 0; i < call.operands.size(); ++i) {
        const Expr& operand = call.operands[i].expr();
        if (IsNumber(operand) != numbers) continue;
        spec.inputs[i] = Write(operand, fellow ? fellow : like);
        const bool is_condition = i == 0 && spec.op == ops::kWhere;
        if (!fellow && !is_condition) fellow = spec.inputs[i];
      }
    }
    for (const auto& [name, value] : call.attributes)
      spec.attributes.Set(name, std::get<Attribute>(value));
    MoveAttributesToInputs(spec, opset(), [&](Tensor data) {
      return builder_.Constant(std::move(data));
    });
    const std::string& domain = spec.op.domain();
    function_.opsets().Set(
        domain, builder_.graph().module().opsets().Find(domain).value_or(1));
    return *(written_[&call] = &builder_.Create(std::move(spec)));
  }

  Function& function_;
  const Builder builder_;
  std::map<std::string, Value*> parameters_;
  std::map<const Expr*, Node*> written_;
};

absl::Status CheckSpelt(const Node& node) {
  const OpInfo* info = node.op().domain().empty() ? FindOpInfo(node) : nullptr;
  const int64_t since =
      info ? std::max(info->since_version, info->meaning_since_version) : 0;
  if (node.graph().opset() < since) return Invalid(advice::NeedsOpset(since));
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  return Within(schemas ? schemas->Validate(node) : absl::OkStatus(),
                "needs a definition that suits its operands");
}

}  // namespace

std::vector<Op> DefinedOps(std::span<const Rule> rules) {
  std::vector<Op> ops;
  for (const Rule& rule : rules) {
    for (const Definition* definition : DefinitionsOf(RuleDefinition::Of(rule)))
      ops.push_back(definition->op);
  }
  return ops;
}

std::vector<Op> AddDefinitions(const RuleDefinition& rule, Module& module) {
  std::vector<Op> added;
  const std::optional<int64_t> opset = module.opsets().Find("");
  for (const Definition* definition : DefinitionsOf(rule)) {
    if (!opset || Dialect::Of(module) || module.FindFunction(definition->op))
      continue;
    Function& function = module.AddFunction(definition->op);
    function.opsets().Set("", *opset);
    BodyWriter writer(*definition, function);
    Value* result = writer.Write(Tree::Of(definition->formula),
                                 function.body().inputs().front());
    function.body().AddOutput(*result).set_name("result");
    added.push_back(definition->op);
  }
  return added;
}

void EraseUnwrittenDefinitions(std::vector<Op> added, uint32_t first_new,
                               Module& module) {
  std::vector<const Node*> callers;
  for (uint32_t id = first_new; id < module.node_id_limit(); ++id) {
    if (const Node* node = module.FindNode(id)) callers.push_back(node);
  }
  while (!callers.empty()) {
    const Op op = callers.back()->op();
    callers.pop_back();
    if (std::erase(added, op) == 0) continue;
    if (!module.opsets().Find(op.domain())) module.opsets().Set(op.domain(), 1);
    for (const Node& node : module.FindFunction(op)->body().nodes())
      callers.push_back(&node);
  }
  module.EraseFunctionsIf([&](const Function& function) {
    return std::ranges::count(added, function.op()) > 0;
  });
}

bool IsWithinDefinition(const Node& node, std::span<const Op> defined) {
  const Function* function = node.graph().function();
  return function && std::ranges::count(defined, function->op()) > 0;
}

// The body's own types must go on holding for its other calls, so a copy is
// inferred.
absl::Status InferCall(Node& call) {
  const Module& whole = call.graph().module();
  Module probe;
  probe.opsets() = whole.opsets();
  probe.set_op_registry(whole.op_registry());
  for (std::vector<const Node*> callers = {&call}; !callers.empty();) {
    const Function* callee = whole.FindFunction(callers.back()->op());
    callers.pop_back();
    if (!callee || probe.FindFunction(callee->op())) continue;
    Cloner().Clone(*callee, probe);
    ForEachNode(callee->body(),
                [&](const Node& node) { callers.push_back(&node); });
  }
  NodeSpec spec{call.op(), {}, call.attributes(), call.outputs().size()};
  for (const Value* input : call.inputs())
    spec.inputs.push_back(input ? &probe.main().AddInput("", input->type())
                                : nullptr);
  const Node& copy = probe.main().AddNode(std::move(spec));
  InferTypes(probe);
  absl::Status status;
  ForEachNode(probe,
              [&](const Node& node) { status.Update(CheckSpelt(node)); });
  // The copy's unnamed symbols mean nothing here.
  for (Value* output : call.outputs())
    output->set_type(copy.output(output->index())->type().WithoutFormulas());
  return status;
}

}  // namespace graphir::pattern::internal
