#include "graphir/circle/export.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "graphir/ir/verifier.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/support/status.h"
#include "lib/circle/archive.h"
#include "lib/circle/metadata.h"
#include "lib/circle/subgraph_exporter.h"
#include "lib/circle/validation.h"
#include "lib/io/files/atomic_file.h"
#include "lib/ir/signatures.h"
#include "lib/support/errors.h"

namespace graphir {
namespace circle {
namespace {

constexpr int kTfliteVersion = 3;

// Entry graphs, then functions. But an entry graph that followed a function in
// the imported file keeps its index.
absl::StatusOr<std::vector<const Graph*>> SubgraphsOf(const Module& module) {
  std::vector<const Graph*> graphs;
  auto function = module.functions().begin();
  const auto fill = [&](int64_t size) {
    for (; function != module.functions().end() && std::ssize(graphs) < size;
         ++function) {
      graphs.push_back(&(*function)->body());
    }
  };
  for (const auto& entry : module.entry_graphs()) {
    GRAPHIR_ASSIGN_OR_RETURN(const std::optional<int32_t> index,
                             FindNumber(entry->notes(), kIndexKey));
    if (index && !graphs.empty()) fill(*index);
    graphs.push_back(entry.get());
  }
  fill(std::numeric_limits<int64_t>::max());
  return graphs;
}

class ModelExporter {
 public:
  ModelExporter(const Module& module, CircleFormat format, bool outside)
      : module_(module),
        output_{Schema::Of(format), outside},
        tables_(output_),
        model_(output_, "Model") {}

  absl::StatusOr<FileLayout> Run() {
    GRAPHIR_RETURN_IF_ERROR(WriteSubgraphs());
    GRAPHIR_RETURN_IF_ERROR(WriteSignatures());
    GRAPHIR_RETURN_IF_ERROR(WriteMetadata());
    GRAPHIR_RETURN_IF_ERROR(model_.WriteNotes(module_.notes()));
    if (output_.schema.format() == CircleFormat::kTflite)
      model_.SetNumber("version", kTfliteVersion);
    model_.SetVector("operator_codes", tables_.codes());
    model_.SetVector("buffers", tables_.buffers());
    return output_.file.Finish(model_.Finish().o, output_.schema.identifier());
  }

 private:
  struct EntrySubgraph {
    int64_t index;
    Operands ends;
  };

  absl::Status WriteSubgraphs() {
    GRAPHIR_ASSIGN_OR_RETURN(const std::vector<const Graph*> graphs,
                             SubgraphsOf(module_));
    for (int64_t i = 0; i < std::ssize(graphs); ++i) {
      if (const Function* function = graphs[i]->function())
        output_.subgraph_indices.emplace(function->op(), i);
    }
    std::vector<TableOffset> subgraphs;
    for (const Graph* graph : graphs) {
      GRAPHIR_ASSIGN_OR_RETURN(ExportedSubgraph subgraph,
                               ExportSubgraph(*graph, output_, tables_));
      if (!graph->function())
        entries_.push_back({std::ssize(subgraphs), std::move(subgraph.ends)});
      subgraphs.push_back(subgraph.table);
    }
    model_.SetVector("subgraphs", subgraphs);
    return absl::OkStatus();
  }

  std::vector<TableOffset> WriteSide(const Signature::Side& side,
                                     const std::vector<int32_t>& tensors) {
    std::vector<TableOffset> maps;
    for (size_t i = 0; i < side.names.size(); ++i) {
      TableWriter map(output_, "TensorMap");
      map.SetString("name", side.names[i]);
      map.SetNumber("tensor_index", tensors[side.positions[i]]);
      maps.push_back(map.Finish());
    }
    return maps;
  }

  absl::Status WriteSignatures() {
    GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Signature> signatures,
                             SignaturesOf(module_));
    std::vector<TableOffset> written;
    for (const Signature& signature : signatures) {
      const auto& [index, ends] = entries_[signature.graph];
      TableWriter table(output_, "SignatureDef");
      table.SetVector("inputs", WriteSide(signature.inputs, ends.inputs));
      table.SetVector("outputs", WriteSide(signature.outputs, ends.outputs));
      table.SetString("signature_key", signature.key);
      table.SetNumber("subgraph_index", index);
      written.push_back(table.Finish());
    }
    if (!written.empty()) model_.SetVector("signature_defs", written);
    return absl::OkStatus();
  }

  absl::Status WriteMetadata() {
    GRAPHIR_ASSIGN_OR_RETURN(const Metadata metadata, MetadataOf(module_));
    std::vector<TableOffset> named;
    for (size_t i = 0; i < metadata.names.size(); ++i) {
      TableWriter table(output_, "Metadata");
      table.SetString("name", metadata.names[i]);
      table.SetNumber("buffer",
                      tables_.AddMetadata(metadata.entries[i].buffer()));
      named.push_back(table.Finish());
    }
    std::vector<int32_t> unnamed;
    for (const Tensor& entry : metadata.unnamed) {
      unnamed.push_back(
          static_cast<int32_t>(tables_.AddMetadata(entry.buffer())));
    }
    if (!named.empty()) model_.SetVector("metadata", named);
    if (!unnamed.empty()) model_.SetVector("metadata_buffer", unnamed);
    return absl::OkStatus();
  }

  const Module& module_;
  Output output_;
  ModelTables tables_;
  TableWriter model_;
  std::vector<EntrySubgraph> entries_;
};

absl::StatusOr<FileLayout> LayOut(const Module& module,
                                  const CircleExportOptions& options,
                                  std::string_view path = "") {
  const CircleFormat format = options.format.value_or(
      absl::EndsWithIgnoreCase(path, ".tflite") ? CircleFormat::kTflite
                                                : CircleFormat::kCircle);
  if (!IsCircle(module) && module.opsets().Find("")) {
    return absl::UnimplementedError(absl::StrCat(
        "an ONNX model must be converted before it is written as ",
        ToString(format), ", as `graphir opt` and ConversionFor do"));
  }
  GRAPHIR_RETURN_IF_ERROR(Verify(module));
  absl::Status status;
  ForEachNode(module,
              [&](const Node& node) { status.Update(CheckControlFlow(node)); });
  GRAPHIR_RETURN_IF_ERROR(status);
  constexpr uint64_t kMostBytes = CircleExportOptions().max_flatbuffer_bytes;
  const bool outside = module.attributes().Find(kBuffersOutside) != nullptr;
  GRAPHIR_ASSIGN_OR_RETURN(FileLayout layout,
                           ModelExporter(module, format, outside).Run());
  if (!outside && layout.flatbuffer_size >=
                      std::min(options.max_flatbuffer_bytes, kMostBytes)) {
    GRAPHIR_ASSIGN_OR_RETURN(layout, ModelExporter(module, format, true).Run());
  }
  if (layout.flatbuffer_size >= kMostBytes) {
    return Invalid("without its weights the model takes ",
                   layout.flatbuffer_size,
                   " bytes, which is more than a FlatBuffer holds");
  }
  if (const auto* archive =
          module.attributes().Get<std::vector<Tensor>>(kArchive)) {
    GRAPHIR_ASSIGN_OR_RETURN(const std::vector<Buffer> pieces,
                             PlaceArchive(*archive, layout.size));
    for (const Buffer& piece : pieces) layout.Append(piece);
  }
  return layout;
}

}  // namespace
}  // namespace circle

absl::Status SaveCircle(const Module& module, const std::string& path,
                        const CircleExportOptions& options) try {
  GRAPHIR_ASSIGN_OR_RETURN(const circle::FileLayout layout,
                           circle::LayOut(module, options, path));
  AtomicFile file(path);
  for (const Buffer& piece : layout.pieces) file.Write(piece);
  return file.Commit();
} catch (...) {
  return CaughtException();
}

absl::StatusOr<std::string> ExportCircle(
    const Module& module, const CircleExportOptions& options) try {
  GRAPHIR_ASSIGN_OR_RETURN(const circle::FileLayout layout,
                           circle::LayOut(module, options));
  std::string bytes;
  bytes.reserve(layout.size);
  for (const Buffer& piece : layout.pieces) bytes += piece.bytes();
  return bytes;
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
