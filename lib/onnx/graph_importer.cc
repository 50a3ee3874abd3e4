#include "lib/onnx/graph_importer.h"

#include <utility>

#include "absl/container/inlined_vector.h"
#include "graphir/ir/walk.h"
#include "graphir/support/status.h"
#include "lib/ir/limits.h"
#include "lib/onnx/ir_version.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"
#include "onnx/onnx_pb.h"

namespace graphir {

using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::NodeProto;

GraphImporter::GraphImporter(Decoder& decoder, int64_t ir_version, Graph& graph,
                             GraphImporter* outer)
    : decoder_(decoder),
      ir_version_(ir_version),
      graph_(graph),
      outer_(outer),
      depth_(outer ? outer->depth_ + 1 : 0) {}

absl::Status GraphImporter::ImportGraph(std::string_view message) {
  const Limits& limits = graph_.module().limits();
  if (depth_ > limits.nesting)
    return OverLimit("regions nest too deep", limits, &Limits::nesting);
  Messages nodes, inputs, outputs, dense, sparse, value_infos, annotations;
  Notes notes;
  graph_.set_name("");
  for (WireReader in = decoder_.Read(message); in.Next();) {
    switch (in.field()) {
      case GraphProto::kNodeFieldNumber:
        nodes.push_back(in.Bytes());
        break;
      case GraphProto::kInputFieldNumber:
        inputs.push_back(in.Bytes());
        break;
      case GraphProto::kOutputFieldNumber:
        outputs.push_back(in.Bytes());
        break;
      case GraphProto::kInitializerFieldNumber:
        dense.push_back(in.Bytes());
        break;
      case GraphProto::kSparseInitializerFieldNumber:
        sparse.push_back(in.Bytes());
        break;
      case GraphProto::kValueInfoFieldNumber:
        value_infos.push_back(in.Bytes());
        break;
      case GraphProto::kNameFieldNumber:
        graph_.set_name(std::string(in.Bytes()));
        break;
      case GraphProto::kQuantizationAnnotationFieldNumber:
        annotations.push_back(in.Bytes());
        [[fallthrough]];
      default:
        decoder_.DecodeNote<GraphProto>(in, notes);
    }
  }
  graph_.set_notes(std::move(notes));
  values_.reserve(nodes.size() + inputs.size() + dense.size());
  GRAPHIR_RETURN_IF_ERROR(ImportInputs(inputs, dense, sparse));
  GRAPHIR_RETURN_IF_ERROR(ImportNodes(nodes, value_infos));
  for (const std::string_view output : outputs) {
    GRAPHIR_ASSIGN_OR_RETURN(ValueInfo info, decoder_.DecodeValueInfo(output));
    GRAPHIR_RETURN_IF_ERROR(AddOutput(std::move(info)));
  }
  for (const std::string_view bytes : annotations) {
    ProtoArena arena;
    const auto& annotation =
        decoder_.Parse<onnx::TensorAnnotation>(bytes, arena);
    Pin(annotation.tensor_name());
    for (const auto& entry : annotation.quant_parameter_tensor_names()) {
      Pin(entry.value());
    }
  }
  return absl::OkStatus();
}

absl::Status GraphImporter::ImportFunctionBody(std::string_view message) {
  Messages nodes, outputs, value_infos;
  for (WireReader in = decoder_.Read(message); in.Next();) {
    if (in.field() == FunctionProto::kInputFieldNumber) {
      GRAPHIR_RETURN_IF_ERROR(Define(in.Bytes(), graph_.AddInput("")));
    } else if (in.field() == FunctionProto::kOutputFieldNumber) {
      outputs.push_back(in.Bytes());
    } else if (in.field() == FunctionProto::kNodeFieldNumber) {
      nodes.push_back(in.Bytes());
    } else if (in.field() == FunctionProto::kValueInfoFieldNumber) {
      value_infos.push_back(in.Bytes());
    }
  }
  GRAPHIR_RETURN_IF_ERROR(ImportNodes(nodes, value_infos));
  for (const std::string_view name : outputs) {
    GRAPHIR_RETURN_IF_ERROR(AddOutput({name}));
  }
  return absl::OkStatus();
}

absl::Status GraphImporter::ImportInputs(const Messages& inputs,
                                         const Messages& dense,
                                         const Messages& sparse) {
  // Every initializer starts as a constant.
  std::string_view name;
  for (const std::string_view message : dense) {
    GRAPHIR_ASSIGN_OR_RETURN(Tensor data,
                             decoder_.DecodeTensor(message, &name));
    GRAPHIR_RETURN_IF_ERROR(Define(name, graph_.AddConstant(std::move(data))));
  }
  for (const std::string_view message : sparse) {
    GRAPHIR_ASSIGN_OR_RETURN(SparseTensor data,
                             decoder_.DecodeSparseTensor(message, &name));
    GRAPHIR_RETURN_IF_ERROR(Define(name, graph_.AddConstant(std::move(data))));
  }
  for (const std::string_view message : inputs) {
    GRAPHIR_ASSIGN_OR_RETURN(ValueInfo info, decoder_.DecodeValueInfo(message));
    Value* constant = FindLocal(info.name);
    if (constant && constant->kind() != Value::Kind::kConstant)
      constant = nullptr;
    if (constant && ir_version_ < kFirstIrWithDefaults) {
      constant->set_notes(std::move(info.notes));
      continue;
    }
    Value& input = graph_.AddInput("", std::move(info.type));
    input.set_notes(std::move(info.notes));
    if (constant) {
      if (constant->initializer()) {
        input.set_initializer(*constant->initializer());
      } else {
        input.set_initializer(*constant->sparse_initializer());
      }
      values_.erase(constant);
      graph_.EraseConstant(*constant);
    }
    GRAPHIR_RETURN_IF_ERROR(Define(info.name, input));
  }
  return absl::OkStatus();
}

// A file need not list its nodes in order. So a node that has attributes, which
// may hold regions, or an input that this graph has not defined yet, is
// connected only after every node's outputs are defined.
absl::Status GraphImporter::ImportNodes(const Messages& nodes,
                                        const Messages& value_infos) {
  std::vector<std::pair<Node*, std::string_view>> waiting;
  for (const std::string_view message : nodes) {
    GRAPHIR_ASSIGN_OR_RETURN(const bool waits, CreateNode(message));
    if (waits) waiting.emplace_back(&*graph_.reversed_nodes().begin(), message);
  }
  for (const auto& [node, message] : waiting) {
    connecting_ = node;
    if (absl::Status status = ConnectNode(*node, message); !status.ok()) {
      return Within(status, Describe(*node));
    }
  }
  connecting_ = nullptr;

  for (const std::string_view bytes : value_infos) {
    GRAPHIR_ASSIGN_OR_RETURN(ValueInfo info, decoder_.DecodeValueInfo(bytes));
    Value* value = FindLocal(info.name);
    if (!value || value->declared_type().is_known()) continue;
    value->set_declared_type(info.type);
    value->set_notes(std::move(info.notes));
  }
  return unsorted_ ? SortNodes(graph_) : absl::OkStatus();
}

absl::StatusOr<bool> GraphImporter::CreateNode(std::string_view message) {
  std::string_view name, type, domain, overload;
  absl::InlinedVector<Value*, 8> inputs;
  absl::InlinedVector<std::string_view, 4> outputs;
  bool waits = false;
  Notes notes;
  for (WireReader in = decoder_.Read(message); in.Next();) {
    switch (in.field()) {
      case NodeProto::kOutputFieldNumber:
        outputs.push_back(in.Bytes());
        break;
      case NodeProto::kNameFieldNumber:
        name = in.Bytes();
        break;
      case NodeProto::kOpTypeFieldNumber:
        type = in.Bytes();
        break;
      case NodeProto::kDomainFieldNumber:
        domain = in.Bytes();
        break;
      case NodeProto::kOverloadFieldNumber:
        overload = in.Bytes();
        break;
      case NodeProto::kInputFieldNumber:
        waits |= !inputs.emplace_back(FindLocal(in.Bytes()));
        break;
      case NodeProto::kAttributeFieldNumber:
        waits = true;
        break;
      default:
        waits |= in.field() == NodeProto::kDeviceConfigurationsFieldNumber;
        decoder_.DecodeNote<NodeProto>(in, notes);
    }
  }
  if (type.empty()) return Invalid("node ", Quote(name), " has no operator");
  Node& node = graph_.AddNode(
      {.op = InternOp(domain, type, overload),
       .inputs = {inputs.begin(), waits ? inputs.begin() : inputs.end()},
       .num_outputs = outputs.size()});
  if (!name.empty()) node.set_name(std::string(name));
  if (!notes.empty()) node.set_notes(std::move(notes));
  if (node.op().domain().empty() && !graph_.opset()) {
    return Invalid(Describe(node),
                   " is a standard operator, but the model names no opset for "
                   "those; is the file cut short?");
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].empty()) {
      node.OmitOutput(i);
    } else {
      GRAPHIR_RETURN_IF_ERROR(Define(outputs[i], *node.output(i)));
    }
  }
  return waits;
}

absl::Status GraphImporter::ConnectNode(Node& node, std::string_view message) {
  const auto import_region =
      [&](std::string_view bytes) -> absl::StatusOr<Graph*> {
    Graph& region = node.AddRegion();
    GRAPHIR_RETURN_IF_ERROR(
        GraphImporter(decoder_, ir_version_, region, this).ImportGraph(bytes));
    return &region;
  };
  absl::InlinedVector<Value*, 8> inputs;
  std::vector<NamedAttribute> attributes;
  for (WireReader in = decoder_.Read(message); in.Next();) {
    if (in.field() == NodeProto::kInputFieldNumber) {
      const std::string_view name = in.Bytes();
      inputs.push_back(name.empty() ? nullptr : Find(name));
      if (!name.empty() && !inputs.back()) {
        return Invalid("its input ", Quote(name), " is not defined");
      }
    } else if (in.field() == NodeProto::kAttributeFieldNumber) {
      GRAPHIR_ASSIGN_OR_RETURN(
          NamedAttribute attribute,
          decoder_.DecodeAttribute(in.Bytes(), import_region));
      attributes.push_back(std::move(attribute));
    } else if (in.field() == NodeProto::kDeviceConfigurationsFieldNumber) {
      ProtoArena arena;
      const auto& devices =
          decoder_.Parse<onnx::NodeDeviceConfigurationProto>(in.Bytes(), arena);
      for (const auto& spec : devices.sharding_spec()) Pin(spec.tensor_name());
    }
  }
  node.SetInputs({inputs.begin(), inputs.end()});
  node.attributes() = Attributes(std::move(attributes));
  return absl::OkStatus();
}

absl::Status GraphImporter::AddOutput(ValueInfo info) {
  Value* value = Find(info.name);
  if (!value) return Invalid("output ", Quote(info.name), " is not defined");
  GraphOutput& output = graph_.AddOutput(*value);
  output.set_declared_type(info.type);
  output.set_notes(std::move(info.notes));
  return absl::OkStatus();
}

absl::Status GraphImporter::Define(std::string_view name, Value& value) {
  if (name.empty()) return Invalid("an input or initializer has no name");
  value.set_name(std::string(name));
  if (!values_.insert(&value).second) {
    return Invalid("value ", Quote(name), " is defined twice");
  }
  return absl::OkStatus();
}

Value* GraphImporter::FindLocal(std::string_view name) const {
  const auto it = values_.find(name);
  return it == values_.end() ? nullptr : *it;
}

Value* GraphImporter::Find(std::string_view name) {
  Value* value = FindLocal(name);
  if (!value) return outer_ ? outer_->Find(name) : nullptr;
  const Node* producer = value->producer();
  unsorted_ |= producer && connecting_ && !producer->IsBefore(*connecting_);
  return value;
}

void GraphImporter::Pin(std::string_view name) {
  if (Value* value = FindLocal(name)) {
    value->set_pinned(true);
  } else if (outer_) {
    outer_->Pin(name);
  }
}

Op GraphImporter::InternOp(std::string_view domain, std::string_view name,
                           std::string_view overload) {
  if (!domain.empty() || !overload.empty()) return {domain, name, overload};
  if (outer_) return outer_->InternOp(domain, name, overload);
  const auto it = standard_ops_.find(name);
  return it != standard_ops_.end()
             ? it->second
             : standard_ops_.emplace(name, Op(name)).first->second;
}

}  // namespace graphir
