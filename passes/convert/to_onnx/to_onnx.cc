// The passes that convert to ONNX.

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/passes/dce.h"
#include "graphir/passes/fuse_gru.h"
#include "graphir/passes/fuse_lstm.h"
#include "graphir/passes/sink_transposes.h"
#include "graphir/support/status.h"
#include "passes/common/values.h"
#include "passes/convert/conversions.h"
#include "passes/convert/obstacles.h"
#include "passes/convert/to_onnx/converter.h"
#include "passes/convert/to_onnx/operators.h"
#include "passes/convert/to_onnx/steps.h"

namespace graphir {
namespace to_onnx {
namespace {

// The first with Gelu, and with reductions of booleans.
constexpr int64_t kLeastOpset = 20;
// The first whose QuantizeLinear gives 16 bits.
constexpr int64_t kLeastOpsetForInt16 = 21;

// A file's sizes may be those of one example, but the converted model must hold
// in every run. So only the element type and the rank are taken from `stated`,
// and not rank 0, which old files also write for an unknown rank.
Type RefineWithStated(const Type& inferred, const Type& stated) {
  return RefineType(inferred, stated.dims().empty() || inferred.rank()
                                  ? Type::UnrankedTensor(stated.element_type())
                                  : stated.WithoutSizes());
}

// For a standard node, whose operands' types may have changed.
void Retype(Node& node) {
  std::vector<Type> before;
  for (const Value* output : node.outputs())
    before.push_back(output ? output->type() : Type());
  InferTypes(node);
  for (Value* output : node.outputs()) {
    if (output)
      output->set_type(
          RefineWithStated(output->type(), before[output->index()]));
  }
}

bool MayBeSize(const Value* operand) {
  return operand && operand->kind() != Value::Kind::kConstant &&
         !ViewConstant(*operand) && !IsFloat(ElementOf(operand)) &&
         !circle::IsQuantized(*operand);
}

// Whether no size can differ from run to run. Any computed integer may be one.
bool HasFixedSizes(const Graph& graph) {
  const auto is_static = [](const Value* input) {
    return input->type().is_static();
  };
  const auto may_vary = [&](const Node& node) {
    const std::string& name = node.op().name();
    return node.op().domain() != circle::kDomain || CallsSubgraph(node) ||
           name == "RANGE" || name == "UNIQUE" || name == "WHERE" ||
           std::ranges::any_of(node.inputs(), MayBeSize);
  };
  return std::ranges::all_of(graph.inputs(), is_static) &&
         std::ranges::none_of(graph.nodes(), may_vary);
}

// What the nodes of one conversion share.
struct ConversionState {
  Obstacles obstacles;
  TransposedWeights transposed;
};

void Replace(Emitter& emit, ConversionState& state) {
  Converter s(emit, emit.rewrite().site(), state.transposed);
  LowerWithScales(s);
  const Values& results = s.Finish();
  for (Value* output : s.node().outputs()) {
    if (!output) continue;
    Value* result = results[output->index()];
    output->set_type(RefineWithStated(result->type(), output->type()));
    // Its users are still builtins, which need to know what it stands for.
    if (circle::QuantizationNotesOf(*result) !=
        circle::QuantizationNotesOf(*output)) {
      if (&result->graph() != &emit.builder().graph() || !IsPlain(*result))
        result = emit.Call(ops::kIdentity, {result});
      result->set_notes(output->notes());
    }
    emit.rewrite().Replace(output, result);
  }
}

// Leaves alone what Survey reports.
Pass::Result ConvertNode(Node& node, PassContext& context,
                         ConversionState& state) {
  const Operator* entry = FindOperator(node.op());
  if (!entry || !HasConvertibleValues(node)) return false;
  Rewrite rewrite(context, node, std::string(entry->name));
  // The conversion cannot do without this rewrite, so it is made even if the
  // numeric check finds no valid inputs.
  if (ReadsComputedIntegers(node) &&
      std::ranges::any_of(node.inputs(), MayBeSize))
    rewrite.AllowUnchecked();
  rewrite.Write([&](Emitter& emit) { Replace(emit, state); });
  if (const std::optional<std::string>& reason = rewrite.refusal()) {
    state.obstacles.Add(absl::StrCat(entry->name, " ", *reason),
                        Describe(node));
    return false;
  }
  GRAPHIR_ASSIGN_OR_RETURN(const bool done, rewrite.Commit());
  if (!done) state.obstacles.AddRefusedRewrite();
  return done;
}

// In order, so that each node finds the types that ONNX's rules give its
// operands.
absl::Status ConvertGraph(Graph& graph, PassContext& context,
                          ConversionState& state) {
  const Module& module = context.module();
  std::vector<uint32_t> pending;  // The next is last.
  for (const Node& node : graph.reversed_nodes()) pending.push_back(node.id());
  while (!pending.empty()) {
    Node* node = module.FindNode(pending.back());
    pending.pop_back();
    if (!node || &node->graph() != &graph) continue;
    if (!IsCircleOp(node->op())) {
      for (const auto& region : node->regions()) {
        for (Value* input : region->inputs())
          input->set_type(input->declared_type().WithoutSizes());
        GRAPHIR_RETURN_IF_ERROR(ConvertGraph(*region, context, state));
      }
      Retype(*node);
      continue;
    }
    const bool inlines = CallsSubgraph(*node);
    const uint32_t first_new = module.node_id_limit();
    GRAPHIR_RETURN_IF_ERROR(ConvertNode(*node, context, state).status());
    for (uint32_t id = module.node_id_limit(); inlines && id > first_new; --id)
      pending.push_back(id - 1);
  }
  return absl::OkStatus();
}

// Weights that are stored as float16 become constants, as fuse-gru needs them.
// What fails here is tried again, and reported, with all other nodes.
Pass::Result WidenWeights(Node& node, PassContext& context) {
  static const Op kDequantize(circle::kDomain, "DEQUANTIZE");
  if (node.op() != kDequantize || !node.input(0) ||
      !ViewConstant(*node.input(0)))
    return false;
  ConversionState ignored;
  return ConvertNode(node, context, ignored);
}

// What cannot be decoded is left for Survey.
Pass::Result DecodeSparseWeights(Node& node, PassContext& context) {
  static const Op kDensify(circle::kDomain, "DENSIFY");
  Value* value = node.output(0);
  const bool is_stored =
      node.op() == circle::kStored && !node.attributes().empty();
  const Tensor* decoded =
      node.op() == kDensify && node.input(0) &&
              node.input(0)->kind() == Value::Kind::kConstant
          ? node.input(0)->initializer()
          : nullptr;
  if (!value || value->is_pinned() || node.outputs().size() > 1 ||
      (!is_stored && !decoded))
    return false;
  const absl::StatusOr<Tensor> data =
      decoded ? *decoded : circle::StoredData(node);
  if (!data.ok() || !AreCompatible(data->type(), value->type())) return false;
  Value& constant = node.graph().AddConstant(*data, value->name());
  constant.set_notes(circle::QuantizationNotesOf(*value));
  value->ReplaceAllUsesWith(constant);
  node.Erase();
  context.Count("DENSIFY", decoded ? 1 : 0);
  return true;
}

int64_t LeastOpsetFor(const Module& module) {
  int64_t opset = kLeastOpset;
  ForEachGraph(module, [&](const Graph& graph) {
    for (const Value* value : ValuesOf(graph)) {
      if (ElementOf(value) == ElementType::kI16 && circle::IsQuantized(*value))
        opset = kLeastOpsetForInt16;
    }
  });
  return opset;
}

Pass::Result Prepare(PassContext& context) {
  Module& module = context.module();
  GRAPHIR_RETURN_IF_ERROR(OpenAsOnnx(
      module, std::max(LeastOpsetFor(module), context.target().opset)));
  GRAPHIR_RETURN_IF_ERROR(
      Pass::OnEachNode("", DecodeSparseWeights).Run(context).status());
  ExposeState(module);
  GRAPHIR_RETURN_IF_ERROR(
      Pass::OnEachNode("", WidenWeights).Run(context).status());
  return true;
}

Pass::Result Convert(PassContext& context) {
  Module& module = context.module();
  std::vector<Type> stated;
  // The file's sizes may be those of one example, and ONNX Runtime takes a
  // declared size for a fact.
  const bool has_fixed_sizes = HasFixedSizes(module.main());
  for (const GraphOutput& output : module.main().outputs()) {
    const Type type = output.value().type().WithoutFormulas();
    stated.push_back(has_fixed_sizes ? type : type.WithoutSizes());
  }
  ConversionState state;
  if (Survey(module, state.obstacles)) {
    for (const auto& graph : module.entry_graphs())
      GRAPHIR_RETURN_IF_ERROR(ConvertGraph(*graph, context, state));
  }
  GRAPHIR_RETURN_IF_ERROR(state.obstacles.ToStatus("ONNX"));
  CloseAsOnnx(module, stated);
  return true;
}

}  // namespace
}  // namespace to_onnx

// Recurrent cells are fused while their loops are as the exporter wrote them.
std::vector<Pass> ConversionToOnnx(const Target& /*target*/) {
  return {Pass("prepare-for-onnx", to_onnx::Prepare).KeepingTypes(),
          FuseGru(),
          FuseLstm(),
          EliminateDeadCode(),
          Pass("to-onnx", to_onnx::Convert).KeepingTypes(),
          SinkTransposes()};
}

}  // namespace graphir
