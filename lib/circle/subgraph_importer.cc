#include "lib/circle/subgraph_importer.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"

namespace graphir::circle {
namespace {

constexpr int32_t kOmitted = -1;

std::optional<Tensor> WithoutElements(const Type& type) {
  std::vector<int64_t> dims;
  for (const Dim& dim : type.dims()) dims.push_back(dim.size());
  absl::StatusOr<Tensor> empty =
      Tensor::FromBytes(type.element_type(), std::move(dims), Buffer());
  if (absl::IsInvalidArgument(empty.status())) return std::nullopt;
  return std::move(empty).value();
}

class SubgraphImporter {
 public:
  SubgraphImporter(ModelReader& reader, const fb::SubGraph& source,
                   std::vector<TensorRecord> tensors, Graph& graph)
      : reader_(reader),
        source_(source),
        tensors_(std::move(tensors)),
        graph_(graph) {
    result_.values.resize(tensors_.size());
  }

  absl::StatusOr<ImportedSubgraph> Run() {
    GRAPHIR_RETURN_IF_ERROR(AddInputs());
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const TensorRecord& tensor = tensors_[i];
      if (!result_.values[i] && (tensor.has_data() || tensor.is_variable))
        AddStored(i);
    }
    // All results exist before any is used, as ONE allows any order.
    std::vector<Node*> nodes;
    for (size_t i = 0; i < SizeOf(source_.operators()); ++i) {
      const absl::StatusOr<Node*> node = AddNode(*source_.operators()->Get(i));
      GRAPHIR_RETURN_IF_ERROR(Within(node.status(), "operator ", i));
      nodes.push_back(*node);
    }
    latest_ = result_.values;
    for (size_t i = 0; i < nodes.size(); ++i) {
      GRAPHIR_RETURN_IF_ERROR(Within(
          Connect(*source_.operators()->Get(i), *nodes[i]), "operator ", i));
    }
    for (const int32_t index : Items(source_.outputs())) {
      GRAPHIR_ASSIGN_OR_RETURN(Value* const value,
                               Within(Use(index, false), "outputs"));
      graph_.AddOutput(*value).set_declared_type(tensors_[index].type);
    }
    for (size_t i = 0; i < tensors_.size(); ++i) {
      if (tensors_[i].is_referenced && !latest_[i]) AddStored(i);
    }
    if (result_.was_out_of_order) GRAPHIR_RETURN_IF_ERROR(SortNodes(graph_));
    return std::move(result_);
  }

 private:
  std::string Name(size_t index) const {
    return DescribeTensor(index, tensors_[index].name);
  }

  void Label(Value& value, size_t index) {
    const TensorRecord& tensor = tensors_[index];
    value.set_name(tensor.name);
    if (value.kind() != Value::Kind::kConstant || value.type() != tensor.type) {
      value.set_declared_type(tensor.type);
    }
    if (value.kind() != Value::Kind::kConstant) value.set_type(tensor.type);
    Notes notes = tensor.notes;
    if (tensor.is_referenced || tensor.is_variable) {
      value.set_pinned(true);
      notes.format_fields.emplace_back(kIdKey, absl::StrCat(index));
    }
    value.set_notes(std::move(notes));
    if (!result_.values[index]) result_.values[index] = &value;
  }

  absl::Status AddInputs() {
    for (const int32_t index : Items(source_.inputs())) {
      const TensorRecord& tensor = tensors_[index];
      if (result_.values[index])
        return Invalid(Name(index), " is an input twice");
      if (tensor.encoded)
        return Invalid(Name(index), " is an input, but has encoded data");
      Value& input = graph_.AddInput("");
      if (tensor.elements) input.set_initializer(*tensor.elements);
      Label(input, index);
    }
    return absl::OkStatus();
  }

  // A tensor that is no input and that no operator computes.
  Value& AddStored(size_t index) {
    const TensorRecord& tensor = tensors_[index];
    Value* value = nullptr;
    if (tensor.elements) {
      value = &graph_.AddConstant(*tensor.elements);
    } else {
      Node& node = graph_.AddNode({kStored}, first_operator_);
      if (tensor.encoded) node.attributes().Set(kStoredData, *tensor.encoded);
      value = node.output(0);
    }
    Label(*value, index);
    return *value;
  }

  absl::StatusOr<Node*> AddNode(const fb::Operator& source) {
    GRAPHIR_ASSIGN_OR_RETURN(OperatorRecord record,
                             ReadOperator(reader_, source));
    const std::span<const int32_t> outputs = Items(source.outputs());
    const std::span<const int32_t> intermediates =
        Items(source.intermediates());
    Node& node =
        graph_.AddNode({.op = record.op,
                        .attributes = std::move(record.attributes),
                        .num_outputs = outputs.size() + intermediates.size()});
    node.set_notes(std::move(record.notes));
    if (!first_operator_) first_operator_ = &node;
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      const bool is_result = i < outputs.size();
      const int32_t index =
          is_result ? outputs[i] : intermediates[i - outputs.size()];
      if (index == kOmitted) {
        node.OmitOutput(i);
        continue;
      }
      GRAPHIR_RETURN_IF_ERROR(CheckIndex("tensor", index, tensors_.size()));
      const Value* earlier = result_.values[index];
      if (earlier && !tensors_[index].is_variable &&
          (is_result || tensors_[index].has_data())) {
        return Invalid("it writes ", Name(index), ", which ",
                       tensors_[index].has_data() ? "is a constant"
                       : earlier->producer()      ? "is written twice"
                                                  : "is an input");
      }
      Label(*node.output(i), index);
    }
    return &node;
  }

  absl::Status Connect(const fb::Operator& source, Node& node) {
    // A custom operator's unwritten inputs are its scratch memory.
    const bool is_custom = node.op().domain() == kCustomDomain;
    std::vector<Value*> inputs;
    for (const int32_t index : Items(source.inputs())) {
      Value*& input = inputs.emplace_back();
      if (index == kOmitted) continue;
      GRAPHIR_ASSIGN_OR_RETURN(input, Use(index, is_custom));
      result_.was_out_of_order |=
          input->producer() && !input->producer()->IsBefore(node);
    }
    node.SetInputs(inputs);
    size_t position = 0;
    for (const int32_t index : Items(source.outputs())) {
      if (Value* output = node.output(position++)) latest_[index] = output;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Value*> Use(int32_t index, bool may_be_unwritten) {
    GRAPHIR_RETURN_IF_ERROR(CheckIndex("tensor", index, tensors_.size()));
    if (latest_[index]) return latest_[index];
    TensorRecord& tensor = tensors_[index];
    tensor.elements = WithoutElements(tensor.type);
    if (!tensor.elements && !may_be_unwritten) {
      return Invalid(Name(index),
                     " is read, but has no data and is never written");
    }
    // Pins a scratch tensor, so that no pass merges it with another.
    tensor.is_referenced |= !tensor.elements;
    return latest_[index] = &AddStored(index);
  }

  ModelReader& reader_;
  const fb::SubGraph& source_;
  std::vector<TensorRecord> tensors_;
  Graph& graph_;
  ImportedSubgraph result_;
  std::vector<Value*> latest_;  // A variable has a value for each write.
  Node* first_operator_ = nullptr;
};

}  // namespace

absl::StatusOr<ImportedSubgraph> ImportSubgraph(ModelReader& reader,
                                                const fb::SubGraph& source,
                                                EmptyShapes empty_shapes,
                                                Graph& graph) {
  graph.set_name(flatbuffers::GetString(source.name()));
  Record rest;
  GRAPHIR_RETURN_IF_ERROR(
      reader.Read(reader.schema().table("SubGraph"), &source, "", rest));
  Notes notes;
  AddFormatFields(rest.fields, notes);
  graph.set_notes(std::move(notes));
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<TensorRecord> tensors,
                           ReadTensors(reader, source, empty_shapes));
  return SubgraphImporter(reader, source, std::move(tensors), graph).Run();
}

}  // namespace graphir::circle
