#include "lib/circle/subgraph_exporter.h"

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ir/builder.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir::circle {
namespace {

class SubgraphExporter {
 public:
  SubgraphExporter(const Graph& graph, Output& output, ModelTables& tables)
      : graph_(graph), output_(output), tables_(tables) {
    output_.tensor_indices.clear();
    if (graph.module().attributes().Find(kRanksUnstated))
      copies_.attributes().Set(kRanksUnstated, 1);
  }

  absl::StatusOr<ExportedSubgraph> Run() {
    for (const Node& node : graph_.nodes()) {
      if (node.op() == kStored) continue;
      const absl::Status status = BuiltinOf(node, output_).status();
      if (!status.ok()) return Within(status, Describe(node));
    }
    GRAPHIR_RETURN_IF_ERROR(AssignIndices(graph_));
    const std::vector<const Value*> results = NameResults();
    GRAPHIR_RETURN_IF_ERROR(AssignIndices(copies_.main()));
    NameUnnamedTensors(results);
    std::vector<TableOffset> tensors;
    for (const auto& [value, name] : tensors_) {
      const absl::StatusOr<TableOffset> tensor =
          WriteTensor(*value, name, output_, tables_);
      if (!tensor.ok()) return Within(tensor.status(), Describe(*value));
      tensors.push_back(*tensor);
    }
    GRAPHIR_RETURN_IF_ERROR(WriteOperators(graph_));
    GRAPHIR_RETURN_IF_ERROR(WriteOperators(copies_.main()));

    Operands ends{IndicesOf(graph_.inputs()), IndicesOf(results)};
    TableWriter table(output_, "SubGraph");
    table.SetVector("tensors", tensors);
    table.SetVector("inputs", ends.inputs);
    table.SetVector("outputs", ends.outputs);
    table.SetVector("operators", operators_);
    table.SetString("name", graph_.name());
    GRAPHIR_RETURN_IF_ERROR(
        table.WriteNotes(graph_.notes(), {kIndexKey, kPinnedKey}));
    return ExportedSubgraph{table.Finish(), std::move(ends)};
  }

 private:
  struct Entry {
    const Value* value;
    std::string_view name;
  };

  absl::Status AssignIndices(const Graph& graph) {
    for (const Value* value : ValuesOf(graph)) {
      if (indices_.contains(value)) continue;
      auto index = static_cast<int32_t>(tensors_.size());
      GRAPHIR_ASSIGN_OR_RETURN(const std::optional<int32_t> id,
                               FindNumber(value->notes(), kIdKey));
      if (id)
        index = output_.tensor_indices.try_emplace(*id, index).first->second;
      if (index == std::ssize(tensors_))
        tensors_.push_back({value, value->name()});
      indices_.emplace(value, index);
    }
    return absl::OkStatus();
  }

  // In the file an output is named by its tensor, so the tensor takes the
  // output's name. If it must keep another name, the output becomes a copy.
  std::vector<const Value*> NameResults() {
    std::vector<bool> is_claimed(tensors_.size());
    for (const GraphOutput& output : graph_.outputs()) {
      const Value& value = output.value();
      if (output.name() == value.name() ||
          value.kind() == Value::Kind::kInput || value.is_pinned()) {
        is_claimed[indices_.at(&value)] = true;
      }
    }
    std::vector<const Value*> results;
    for (const GraphOutput& output : graph_.outputs()) {
      const int32_t index = indices_.at(&output.value());
      if (!is_claimed[index]) tensors_[index].name = output.name();
      is_claimed[index] = true;
      results.push_back(tensors_[index].name == output.name() ? &output.value()
                                                              : &Copy(output));
    }
    return results;
  }

  // ONE's compiler insists on names. Those of the interface stay as they are.
  void NameUnnamedTensors(const std::vector<const Value*>& results) {
    if (graph_.module().attributes().Find(kNamesUnstated)) return;
    HashSet<std::string_view> taken;
    for (const Entry& tensor : tensors_) taken.insert(tensor.name);
    const HashSet<const Value*> ends(results.begin(), results.end());
    int64_t serial = 0;
    for (auto& [value, name] : tensors_) {
      if (!name.empty() || value->kind() == Value::Kind::kInput ||
          ends.contains(value))
        continue;
      do name = new_names_.emplace_back(absl::StrCat("tensor_", serial++));
      while (taken.contains(name));
    }
  }

  // LiteRT computes a RESHAPE of a constant once, and an IF then frees it in
  // each run. So a constant is stored again.
  const Value& Copy(const GraphOutput& output) {
    const Value& original = output.value();
    Value& copy =
        original.kind() == Value::Kind::kConstant && original.initializer()
            ? copies_.main().AddConstant(*original.initializer())
            : Reshaped(original, output.name() + "/shape");
    copy.set_name(output.name());
    copy.set_declared_type(StatedType(original));
    Notes notes = original.notes();
    std::erase_if(notes.format_fields, [](const auto& field) {
      return field.first != kTypeKey &&
             !field.first.starts_with("circle.quantization.");
    });
    copy.set_notes(std::move(notes));
    return copy;
  }

  // There is no identity operator, but a RESHAPE takes every type.
  Value& Reshaped(const Value& original, std::string shape_name) {
    const Type& type = StatedType(original);
    Value& source = copies_.main().AddInput("");
    indices_.emplace(&source, int32_t{indices_.at(&original)});
    const Builder builder(copies_.main());
    // onert crashes on an empty list of sizes, and on a SQUEEZE without
    // options.
    if (type.rank() == 0) {
      return *builder.Call(Op(kDomain, "SQUEEZE"), {&source},
                           {{"squeeze_dims", std::vector<int64_t>()}});
    }
    const int64_t rank = std::ssize(type.dims());
    Value* shape = nullptr;
    if (type.is_static()) {
      std::vector<int64_t> sizes;
      for (const Dim& dim : type.dims()) sizes.push_back(dim.size());
      shape =
          builder.Constant(Tensor::FromInts(ElementType::kI32, {rank}, sizes));
    } else {
      shape = builder.Call(Op(kDomain, "SHAPE"), {&source},
                           {{"out_type", "INT32"}});
      shape->set_declared_type(
          Type::Tensor(ElementType::kI32, {type.rank() ? Dim(rank) : Dim()}));
    }
    shape->set_name(std::move(shape_name));
    return *builder.Call(Op(kDomain, "RESHAPE"), {&source, shape});
  }

  std::vector<int32_t> IndicesOf(const auto& values) const {
    std::vector<int32_t> indices;
    for (const Value* value : values)
      indices.push_back(value ? indices_.at(value) : -1);
    return indices;
  }

  absl::Status WriteOperators(const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      if (node.op() == kStored) continue;
      const absl::StatusOr<TableOffset> table = WriteOperator(
          node, {IndicesOf(node.inputs()), IndicesOf(node.outputs())}, output_,
          tables_);
      if (!table.ok()) return Within(table.status(), Describe(node));
      operators_.push_back(*table);
    }
    return absl::OkStatus();
  }

  const Graph& graph_;
  Output& output_;
  ModelTables& tables_;
  Module copies_;  // The graph itself must not change.
  std::vector<Entry> tensors_;
  std::deque<std::string> new_names_;
  HashMap<const Value*, int32_t> indices_;
  std::vector<TableOffset> operators_;
};

}  // namespace

absl::StatusOr<ExportedSubgraph> ExportSubgraph(const Graph& graph,
                                                Output& output,
                                                ModelTables& tables) {
  return SubgraphExporter(graph, output, tables).Run();
}

}  // namespace graphir::circle
