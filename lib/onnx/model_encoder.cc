#include "lib/onnx/model_encoder.h"

#include <algorithm>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/ivit.h"
#include "graphir/ops/standard.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/onnx/conventions.h"
#include "lib/onnx/ir_version.h"
#include "lib/onnx/ivit_bodies.h"
#include "lib/onnx/value_names.h"
#include "lib/ops/ivit_ops.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::ModelProto;
using onnx::NodeProto;
using Outputs = std::vector<ValueNames::Output>;

// For the nodes that export adds to a model without standard operators: the
// first opset whose Identity takes every kind of value.
constexpr int64_t kOpsetOfAddedNodes = 16;

// Runtimes need the types of a loop body's inputs. One that was built by hand
// may declare none, and then gets those that the loop implies.
Type TypeToDeclare(const Value& input) {
  const Node* loop = input.graph().parent();
  if (input.declared_type().is_known() || !loop || loop->op() != ops::kLoop)
    return input.declared_type();
  if (input.index() < 2)
    return Type::Tensor(
        input.index() == 0 ? ElementType::kI64 : ElementType::kBool, {});
  const Value* initial = loop->input(input.index());
  if (!initial) return {};
  const Type type = RefineType(initial->type(), initial->declared_type());
  return type.is_tensor() ? Type::UnrankedTensor(type.element_type()) : Type();
}

class ModelEncoder : Encoder {
 public:
  ModelEncoder(const Module& module, WireWriter& out, SideFileLayout* layout)
      : Encoder(out, layout),
        module_(module),
        out_(out),
        ir_version_(IrVersionOf(module)),
        opsets_(module.opsets()),
        names_(module) {}

  absl::Status Run() {
    GRAPHIR_RETURN_IF_ERROR(PlanIvitBodies());
    Attributes attributes = module_.attributes();
    attributes.Set("ir_version", ir_version_);
    for (const auto& [name, field, kind] : kModelFields) {
      const Attribute* value = attributes.Find(name);
      if (!value) continue;
      if (value->kind() != kind) {
        return Invalid("the module's ", name, " must be of kind ",
                       ToString(kind));
      }
      if (const auto* number = value->get_if<int64_t>())
        out_.Int(field, *number);
      if (const auto* text = value->get_if<std::string>())
        out_.Bytes(field, *text);
    }
    out_.Message(ModelProto::kGraphFieldNumber,
                 [&] { EncodeGraph(module_.main()); });
    // A model must import at least one domain.
    if (has_added_nodes_ || opsets_.empty()) ImportStandard(opsets_);
    WriteOpsets(ModelProto::kOpsetImportFieldNumber, opsets_);
    EncodeNotes<ModelProto>(module_.notes());
    for (const Op op : ivit_bodies_) {
      out_.Bytes(ModelProto::kFunctionsFieldNumber,
                 EncodeIvitBody(op, opsets_.Find("").value_or(0)));
    }
    for (const auto& function : module_.functions()) {
      out_.Message(ModelProto::kFunctionsFieldNumber,
                   [&] { EncodeFunction(*function); });
    }
    return status();
  }

 private:
  friend std::string graphir::EncodeIvitBody(Op op, int64_t opset);

  // Finds the I-ViT operators that need a function body. An invalid one fails
  // the export, because a runtime that runs the body would not report it.
  absl::Status PlanIvitBodies() {
    if (!opsets_.Find(ops::kGraphirDomain)) return absl::OkStatus();
    ForEachNode(module_, [&](const Node& node) {
      const Op op = node.op();
      if (absl::Status fault = ivit::Validate(node); !fault.ok())
        Fail(Within(fault, Describe(node)));
      if (ivit::HasBody(op) && !module_.FindFunction(op) &&
          std::ranges::count(ivit_bodies_, op) == 0)
        ivit_bodies_.push_back(op);
    });
    if (ivit_bodies_.empty()) return status();
    if (!opsets_.Find("")) opsets_.Set("", ops::kIvitLeastOpset);
    if (opsets_.Find("") < ops::kIvitLeastOpset) {
      return Invalid("defining ", ivit_bodies_.front().ToString(), " ",
                     advice::NeedsOpset(ops::kIvitLeastOpset));
    }
    ir_version_ = std::max(ir_version_, kFirstIrWithParameterDefaults);
    return status();
  }

  void EncodeGraph(const Graph& graph) {
    const absl::StatusOr<Outputs> outputs = names_.Enter(graph);
    if (!outputs.ok()) return Fail(outputs.status());
    WriteNodes(GraphProto::kNodeFieldNumber, graph, *outputs);
    // ONNX's checker insists on a name.
    out_.Bytes(GraphProto::kNameFieldNumber,
               graph.name().empty() ? "graph" : graph.name());
    for (const Value* input : graph.inputs()) WriteInitializer(*input);
    for (const Value& constant : graph.constants()) WriteInitializer(constant);

    for (const Value* input : graph.inputs()) {
      WriteValueInfo(GraphProto::kInputFieldNumber, *input,
                     TypeToDeclare(*input));
    }
    if (ir_version_ < kFirstIrWithDefaults) {
      for (const Value& constant : graph.constants()) {
        WriteValueInfo(GraphProto::kInputFieldNumber, constant,
                       constant.type());
      }
    }
    auto named = outputs->begin();
    for (const GraphOutput& output : graph.outputs()) {
      const bool infer = !graph.parent() && !output.declared_type().is_known();
      out_.Message(GraphProto::kOutputFieldNumber, [&] {
        EncodeValueInfo((named++)->name,
                        infer ? output.value().type() : output.declared_type(),
                        output.notes());
      });
    }
    WriteDeclarations(GraphProto::kValueInfoFieldNumber, graph);
    EncodeNotes<GraphProto>(graph.notes());
    names_.Leave(graph, *outputs);
  }

  void EncodeFunction(const Function& function) {
    const Graph& body = function.body();
    const absl::StatusOr<Outputs> outputs = names_.Enter(body);
    if (!outputs.ok()) return Fail(outputs.status());
    has_added_nodes_ = false;
    out_.Bytes(FunctionProto::kNameFieldNumber, function.op().name());
    for (const Value* input : body.inputs()) {
      if (input->initializer() || input->sparse_initializer()) {
        Fail(Invalid(
            "ONNX has no defaults for the inputs of a function, such as ",
            function.op().ToString()));
      }
      out_.Bytes(FunctionProto::kInputFieldNumber, names_(input));
      WriteDeclaration(FunctionProto::kValueInfoFieldNumber, *input);
    }
    for (const ValueNames::Output& output : *outputs) {
      out_.Bytes(FunctionProto::kOutputFieldNumber, output.name);
    }
    for (const std::string& parameter : function.parameters()) {
      out_.Bytes(FunctionProto::kAttributeFieldNumber, parameter);
    }
    // Functions have no initializers.
    for (const Value& constant : body.constants()) {
      out_.Message(FunctionProto::kNodeFieldNumber,
                   [&] { EncodeAsNode(constant); });
    }
    WriteNodes(FunctionProto::kNodeFieldNumber, body, *outputs);
    WriteOpsets(FunctionProto::kOpsetImportFieldNumber, OpsetsOf(function));
    out_.Bytes(FunctionProto::kDomainFieldNumber, function.op().domain());
    WriteAttributes(FunctionProto::kAttributeProtoFieldNumber,
                    function.defaults());
    WriteDeclarations(FunctionProto::kValueInfoFieldNumber, body);
    out_.BytesUnlessEmpty(FunctionProto::kOverloadFieldNumber,
                          function.op().overload());
    EncodeNotes<FunctionProto>(body.notes());
    names_.Leave(body, *outputs);
  }

  // In the IR a function falls back on its module's imports; in ONNX it cannot.
  Opsets OpsetsOf(const Function& function) const {
    Opsets opsets = function.opsets();
    for (const auto& graph : function.graphs()) {
      ForEachNode(*graph, [&](const Node& node) {
        const std::string& domain = node.op().domain();
        if (const auto version = graph->opset(domain))
          opsets.Set(domain, *version);
      });
    }
    if (has_added_nodes_) ImportStandard(opsets);
    return opsets;
  }

  void ImportStandard(Opsets& opsets) const {
    if (!opsets.Find(""))
      opsets.Set("", opsets_.Find("").value_or(kOpsetOfAddedNodes));
  }

  void WriteNodes(int field, const Graph& graph, const Outputs& outputs) {
    NamePool node_names;  // ONNX Runtime refuses two nodes with one name.
    node_names.Reserve(graph.num_nodes());
    for (const Node& node : graph.nodes()) {
      out_.Message(field, [&] {
        EncodeNode(node, node.name().empty()
                             ? ""
                             : node_names.ClaimUnique(node.name()));
      });
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i].needs_copy) continue;
      has_added_nodes_ = true;
      out_.Message(field, [&] {
        out_.Bytes(NodeProto::kInputFieldNumber,
                   names_(&graph.outputs()[i].value()));
        out_.Bytes(NodeProto::kOutputFieldNumber, outputs[i].name);
        out_.Bytes(NodeProto::kOpTypeFieldNumber, "Identity");
      });
    }
  }

  void EncodeNode(const Node& node, std::string_view name) {
    if (node.op().name().empty())
      Fail(Invalid(Describe(node), " has no operator"));
    if (node.op().domain().empty() && !node.graph().opset()) {
      Fail(Invalid(Describe(node), " needs an opset, and the module has none"));
    }
    for (const Value* input : node.inputs()) {
      out_.Bytes(NodeProto::kInputFieldNumber, names_(input));
    }
    for (const Value* output : node.outputs()) {
      out_.Bytes(NodeProto::kOutputFieldNumber, names_(output));
    }
    // ONNX's checker wants a slot for each output of a function.
    if (std::ranges::count(ivit_bodies_, node.op()) > 0) {
      for (size_t i = node.outputs().size(); i < ivit::kNumBodyOutputs; ++i)
        out_.Bytes(NodeProto::kOutputFieldNumber, "");
    }
    out_.BytesUnlessEmpty(NodeProto::kNameFieldNumber, name);
    out_.Bytes(NodeProto::kOpTypeFieldNumber, node.op().name());
    WriteAttributes(NodeProto::kAttributeFieldNumber, node.attributes());
    out_.BytesUnlessEmpty(NodeProto::kDomainFieldNumber, node.op().domain());
    out_.BytesUnlessEmpty(NodeProto::kOverloadFieldNumber,
                          node.op().overload());
    EncodeNotes<NodeProto>(node.notes());
  }

  void EncodeAsNode(const Value& constant) {
    has_added_nodes_ = true;
    out_.Bytes(NodeProto::kOutputFieldNumber, names_(&constant));
    out_.Bytes(NodeProto::kOpTypeFieldNumber, "Constant");
    WriteAttributes(
        NodeProto::kAttributeFieldNumber,
        {constant.initializer()
             ? NamedAttribute{"value", *constant.initializer()}
             : NamedAttribute{"sparse_value", *constant.sparse_initializer()}});
  }

  void WriteAttributes(int field, const Attributes& attributes) {
    for (const NamedAttribute& attribute : attributes) {
      out_.Message(field, [&] {
        EncodeAttribute(attribute, [&](const Graph& g) { EncodeGraph(g); });
      });
    }
  }

  void WriteInitializer(const Value& value) {
    if (const Tensor* dense = value.initializer()) {
      out_.Message(GraphProto::kInitializerFieldNumber,
                   [&] { EncodeTensor(*dense, names_(&value)); });
    } else if (const SparseTensor* sparse = value.sparse_initializer()) {
      out_.Message(GraphProto::kSparseInitializerFieldNumber,
                   [&] { EncodeSparseTensor(*sparse, names_(&value)); });
    }
  }

  void WriteValueInfo(int field, const Value& value, const Type& type) {
    out_.Message(field,
                 [&] { EncodeValueInfo(names_(&value), type, value.notes()); });
  }

  void WriteDeclaration(int field, const Value& value) {
    if (value.declared_type().is_known() || !value.notes().empty()) {
      WriteValueInfo(field, value, value.declared_type());
    }
  }

  void WriteDeclarations(int field, const Graph& graph) {
    for (const Value& constant : graph.constants())
      WriteDeclaration(field, constant);
    for (const Node& node : graph.nodes()) {
      for (const Value* output : node.outputs()) {
        if (output) WriteDeclaration(field, *output);
      }
    }
  }

  void WriteOpsets(int field, const Opsets& opsets) {
    using Proto = onnx::OperatorSetIdProto;
    for (const Opsets::Entry& opset : opsets) {
      out_.Message(field, [&] {
        out_.Bytes(Proto::kDomainFieldNumber, opset.domain);
        out_.Int(Proto::kVersionFieldNumber, opset.version);
      });
    }
  }

  const Module& module_;
  WireWriter& out_;
  int64_t ir_version_;
  Opsets opsets_;
  std::vector<Op> ivit_bodies_;
  ValueNames names_;
  bool has_added_nodes_ = false;  // In the main graph or the last function.
};

}  // namespace

absl::StatusOr<WireWriter> EncodeModel(const Module& module,
                                       SideFileLayout* layout) {
  if (circle::IsCircle(module)) {
    return Invalid(
        "a Circle or TFLite model must be converted before it is written as "
        "ONNX: run the passes of ConversionFor with an ONNX target");
  }
  if (module.entry_graphs().size() > 1) {
    return Invalid("ONNX has one entry graph, but the module has ",
                   module.entry_graphs().size());
  }
  // Growing would copy it all. Room that stays unused is never paged in.
  constexpr size_t kUsualBytesPerNode = 256;
  WireWriter out;
  out.Reserve(kUsualBytesPerNode * module.num_nodes());
  GRAPHIR_RETURN_IF_ERROR(ModelEncoder(module, out, layout).Run());
  return out;
}

std::string EncodeIvitBody(Op op, int64_t opset) {
  Module module;
  const Function& function = ivit::AddBody(op, opset, module);
  WireWriter out;
  ModelEncoder(module, out, nullptr).EncodeFunction(function);
  return out.ToString();
}

}  // namespace graphir
