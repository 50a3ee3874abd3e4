// Emits each standard node again, through the pipeline's target.

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/support/hash_tables.h"
#include "passes/common/values.h"
#include "passes/convert/obstacles.h"
#include "passes/convert/to_circle/convertible.h"
#include "passes/convert/to_circle/steps.h"
#include "passes/legalize/planner.h"
#include "passes/legalize/sweep.h"

namespace graphir::to_circle {
namespace {

bool IsQuantised(Op op) {
  const std::string& name = op.name();
  return absl::StrContains(name, "uantize") || name.starts_with("QLinear") ||
         absl::StrContains(name, "Integer") || name == "MatMulNBits";
}

// How to fix the shape of `input`, with a placeholder for each dynamic size, as
// in "x=<batch>x3".
std::string AdviceFor(const Value& input) {
  const auto size = [](std::string* text, Dim dim) {
    *text += dim.is_static()   ? dim.ToString()
             : dim.is_symbol() ? absl::StrCat("<", dim.symbol(), ">")
                               : "<size>";
  };
  return absl::StrCat(advice::kFixInputShapes, " ", input.name(), "=",
                      input.type().rank()
                          ? absl::StrJoin(input.type().dims(), "x", size)
                          : "<sizes>");
}

// Nothing for a type that is convertible, or would be with a static shape.
std::optional<std::string> WhyNotConvertible(const Type& type) {
  const ElementType element = type.element_type();
  if (element == ElementType::kUnknown) return "a type cannot be inferred";
  if (!IsConvertible(element)) {
    return absl::StrCat(
        "tensors of ", ToString(element), " are not converted",
        IsFloat(element) ? ": export the model in float32" : "");
  }
  if (type.is_static() && !IsConvertible(type))
    return "a tensor has more than 2^31 elements";
  return std::nullopt;
}

// Whether the sizes of the model's inputs tell its shape, whatever their data.
bool FollowsFromInputs(const Type& type) {
  return IsConvertible(type) &&
         std::ranges::all_of(type.dims(), &Dim::is_known) &&
         std::ranges::all_of(SymbolsIn(type.dims()), &Dim::is_symbol);
}

// The size of the constant inputs that only `node` uses, and whose ids are at
// least `first`.
int64_t BytesOfOwnConstants(const Node& node, uint32_t first) {
  int64_t bytes = 0;
  for (const Value* input : node.inputs()) {
    if (input && input->id() >= first && input->has_one_use() &&
        input->initializer())
      bytes += std::ssize(input->initializer()->bytes());
  }
  return bytes;
}

class Lowerer {
 public:
  explicit Lowerer(PassContext& context)
      : context_(context),
        standard_(StandardOperatorsFor(context.target())),
        planner_(context, standard_) {
    for (const Op op : legalize::DecomposedOperators()) decomposed_.insert(op);
    known_ = decomposed_;
    for (const auto list : {legalize::InlinedOperators, ResolvedOperators}) {
      for (const Op op : list()) known_.insert(op);
    }
    for (const auto& [op, lowering] : context.target().lowerings)
      known_.insert(op);
  }

  Pass::Result Run() {
    Module& module = context_.module();
    for (const Value* input : module.main().inputs()) CheckInput(*input);
    for (const GraphOutput& output : module.main().outputs()) {
      if (output.value().type().kind() == Type::Kind::kSequence)
        obstacles_.Add("an output is a sequence", Describe(output.value()));
    }
    ForEachGraph(module, [&](const Graph& graph) {
      for (const Value& constant : graph.constants()) CheckConstant(constant);
    });
    const auto visit = [&](Node& node, PassContext&) { return Visit(node); };
    GRAPHIR_RETURN_IF_ERROR(Pass::OnEachNode("", visit).Run(context_).status());
    GRAPHIR_RETURN_IF_ERROR(LowerShapeArithmetic());
    // A sequence usually stays because of some other obstacle.
    if (obstacles_.empty() && !leftover_.first.empty())
      obstacles_.Add(leftover_.first, leftover_.second);
    if (is_stuck_on_size_) {
      for (const Value* input : dynamic_inputs_) AskForShapeOf(*input);
    }
    GRAPHIR_RETURN_IF_ERROR(obstacles_.ToStatus(
        context_.target().format == "tflite" ? "TFLite" : "Circle"));
    return true;
  }

 private:
  void CheckInput(const Value& input) {
    const Type& type = input.type();
    const std::string where = "input " + Describe(input);
    if (!type.is_tensor())
      return obstacles_.Add("an input is not a tensor", where);
    if (input.initializer() || input.sparse_initializer()) {
      obstacles_.Add(
          "an input cannot have a default: drop the initializer, or take it "
          "off the graph's inputs to make it a constant",
          where);
    } else if (!type.is_static()) {
      // onert-micro never resizes a tensor, and most mends need static sizes.
      if (IsConvertible(type) && context_.target().format == "tflite") {
        dynamic_inputs_.push_back(&input);
      } else {
        AskForShapeOf(input);
        downstream_.insert(input.id());
      }
    }
    CheckElements(type, where);
  }

  void AskForShapeOf(const Value& input) {
    obstacles_.Add("a shape is dynamic: " + AdviceFor(input),
                   "input " + Describe(input));
  }

  void CheckConstant(const Value& constant) {
    if (constant.is_dead()) return;
    if (constant.sparse_initializer()) {
      obstacles_.Add("a sparse initializer must be made dense",
                     Describe(constant));
    }
    CheckElements(constant.type(), Describe(constant));
  }

  void CheckElements(const Type& type, std::string_view where) {
    if (const auto why = WhyNotConvertible(type)) obstacles_.Add(*why, where);
  }

  // What is computed from a value that cannot be converted may fail for that
  // reason alone, so it is not reported too.
  void MarkDownstream(const Node& node) {
    for (const Value* output : node.outputs()) {
      if (output) downstream_.insert(output->id());
    }
  }

  bool IsDownstream(const Node& node) const {
    bool is_downstream = false;
    ForEachOperand(node, [&](const Value& value) {
      is_downstream |=
          !IsConvertible(value.type()) || downstream_.contains(value.id());
    });
    return is_downstream;
  }

  void Report(const Node& node, std::string_view reason) {
    obstacles_.Add(reason, Describe(node));
    for (const Node* outer = node.graph().parent(); outer;
         outer = outer->graph().parent())
      explained_.insert(outer->id());
  }

  // Why `node` cannot be lowered. Nothing if it can, or if the cause lies in
  // another node.
  std::optional<std::string> FaultOf(const Node& node,
                                     bool is_downstream) const {
    const std::string op = node.op().ToString();
    if (context_.module().FindFunction(node.op()))
      return "the function " + op + " cannot be inlined";
    if (!known_.contains(node.op())) {
      return IsQuantised(node.op())
                 ? "of the quantised operators, only QuantizeLinear and "
                   "DequantizeLinear with constant scales convert, and only to "
                   "TFLite: start from the float model"
                 : op + " has no equivalent";
    }
    if (!HasConvertibleOperands(node) || explained_.contains(node.id()))
      return std::nullopt;
    if (const absl::Status status = legalize::Validate(node); !status.ok())
      return absl::StrCat(op, " is malformed: ", status.message());
    if (!node.regions().empty()) {
      if (is_downstream) return std::nullopt;
      return std::string(WhyNoSubgraphs(node).value_or(
          "the subgraphs of an If or a Loop fail the numeric check"));
    }
    for (const Value* output : node.outputs()) {
      if (!output || FollowsFromInputs(output->type())) continue;
      const Type& type = output->type();
      if (type.kind() == Type::Kind::kSequence) return std::nullopt;
      if (auto why = WhyNotConvertible(type)) return why;
      if (!is_downstream)
        return op + " gives a shape that is known only at run time";
    }
    if (ReadsEmptyData(node)) return op + " reads an empty tensor";
    if (node.op() == ops::kDropout)
      return "a Dropout may train, or its mask is read: export for inference";
    return std::nullopt;
  }

  Pass::Result Visit(Node& node) {
    const uint32_t id = node.id();
    const bool may_be_stuck = node.op().domain() != circle::kDomain &&
                              known_.contains(node.op()) && !IsStatic(node);
    const Pass::Result done = TryToLower(node);
    is_stuck_on_size_ |= may_be_stuck && !done.value_or(true) &&
                         (deferred_.empty() || deferred_.back() != id);
    return done;
  }

  // Inference follows sizes only through standard operators, so those that
  // compute them wait for their readers. Few are still needed by then.
  absl::Status LowerShapeArithmetic() {
    for (const uint32_t id : std::views::reverse(deferred_)) {
      Node* node = context_.module().FindNode(id);
      if (!node) continue;
      GRAPHIR_ASSIGN_OR_RETURN(const bool done,
                               Lower(*node, context_, added_bytes_));
      if (!done) obstacles_.AddRefusedRewrite();
      is_stuck_on_size_ |= !done;
    }
    return absl::OkStatus();
  }

  Pass::Result TryToLower(Node& node) {
    const bool is_downstream = IsDownstream(node);
    if (is_downstream) MarkDownstream(node);
    if (node.op().domain() == circle::kDomain) return false;
    if (const std::optional<std::string> fault = FaultOf(node, is_downstream)) {
      Report(node, *fault);
      MarkDownstream(node);
      return false;
    }
    const bool has_lowering = context_.target().lowerings.contains(node.op());
    if (!node.regions().empty() || !IsReady(node) ||
        (is_downstream && !IsStatic(node)) ||
        (!has_lowering && !decomposed_.contains(node.op()))) {
      MarkDownstream(node);
      if (leftover_.first.empty()) {
        leftover_ = {
            node.op().ToString() + " cannot be resolved ahead of a run",
            Describe(node)};
      }
      return false;
    }
    if (!has_lowering) {
      context_.NoteRefusal(node.op().name(), planner_.Obstacle(node), node);
      obstacles_.AddRefusedRewrite();
      return false;
    }
    if (node.output(0) && node.output(0)->elements()) {
      deferred_.push_back(node.id());
      return false;
    }
    const uint32_t first_new = context_.module().value_id_limit();
    GRAPHIR_ASSIGN_OR_RETURN(const bool done,
                             Lower(node, context_, added_bytes_));
    if (!done) obstacles_.AddRefusedRewrite();
    for (uint32_t id = first_new;
         is_downstream && id < context_.module().value_id_limit(); ++id)
      downstream_.insert(id);
    return done;
  }

  PassContext& context_;
  const Target standard_;
  legalize::Planner planner_;
  HashSet<Op> decomposed_;
  HashSet<Op> known_;
  Obstacles obstacles_;
  int64_t added_bytes_ = 0;
  std::vector<const Value*> dynamic_inputs_;
  bool is_stuck_on_size_ = false;
  std::vector<uint32_t> deferred_;  // Nodes.
  HashSet<uint32_t> downstream_;    // Values.
  HashSet<uint32_t> explained_;     // Nodes with an obstacle in a region.
  // The first node that stayed through no fault of its own: why, and where.
  std::pair<std::string, std::string> leftover_;
};

Pass::Result EmitAgain(Node& node, PassContext& context) {
  Rewrite rewrite(context, node, "lower", node.op().name());
  // The conversion cannot do without this rewrite, so it is made even if the
  // numeric check finds no valid inputs.
  if (ReadsComputedIntegers(node)) rewrite.AllowUnchecked();
  // The lowering relies on the sign of what a Relu gives.
  const Node* source = node.input(0) ? node.input(0)->producer() : nullptr;
  if (node.op().name() == "MaxPool" && source && source->op() == ops::kRelu)
    rewrite.Cover(*source);
  const Values results = rewrite.Emit(SpecToLower(node));
  for (Value* output : node.outputs()) {
    if (!output || (output->is_dead() && !results[output->index()])) continue;
    // The new value inherits this type. A builtin's result has no other.
    output->set_declared_type(output->type());
    Value* result = results[output->index()];
    // A declared type holds no formula, such as 12 * batch.
    if (result && result->producer() && &result->graph() != &node.graph() &&
        result->name().empty() && !result->type().is_static() &&
        AreCompatible(result->type(), output->type()))
      result->set_type(output->type());
    rewrite.Replace(output, result);
  }
  return rewrite.Commit();
}

}  // namespace

NodeSpec SpecToLower(const Node& node) {
  NodeSpec spec = SpecOf(node);
  while (spec.num_outputs > 1 && !node.output(spec.num_outputs - 1))
    --spec.num_outputs;
  return spec;
}

Pass::Result Lower(Node& node, PassContext& context, int64_t& added_bytes) {
  const Module& module = context.module();
  const uint32_t first_node = module.node_id_limit();
  const uint32_t first_value = module.value_id_limit();
  // Weights that are only rearranged add nothing.
  int64_t growth = -BytesOfOwnConstants(node, 0);
  GRAPHIR_ASSIGN_OR_RETURN(const bool done, EmitAgain(node, context));
  for (uint32_t id = first_node; id < module.node_id_limit(); ++id) {
    if (const Node* added = module.FindNode(id))
      growth += BytesOfOwnConstants(*added, first_value);
  }
  added_bytes += std::max<int64_t>(growth, 0);
  GRAPHIR_RETURN_IF_ERROR(legalize::CheckAddedBytes(added_bytes, module));
  return done;
}

Pass LowerOrRefuse() {
  return {"lower", [](PassContext& context) { return Lowerer(context).Run(); }};
}

std::vector<Op> ResolvedOperators() {
  std::vector<Op> all;
  for (const char* name :
       {"Constant", "Dropout", "If", "Loop", "Scan", "SequenceConstruct",
        "SequenceEmpty", "SequenceInsert", "Shape", "Size", "SplitToSequence"})
    all.emplace_back(name);
  return all;
}

}  // namespace graphir::to_circle
