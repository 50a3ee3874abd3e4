#include "graphir/circle/import.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ir/verifier.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/support/status.h"
#include "lib/circle/archive.h"
#include "lib/circle/buffer_verifier.h"
#include "lib/circle/hidden_references.h"
#include "lib/circle/loose_bytes.h"
#include "lib/circle/metadata.h"
#include "lib/circle/subgraph_importer.h"
#include "lib/circle/validation.h"
#include "lib/ir/signatures.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"

namespace graphir {
namespace circle {
namespace {

using TensorMaps = flatbuffers::Vector<flatbuffers::Offset<fb::TensorMap>>;

void AddFormatField(Graph& graph, std::string_view key, std::string text) {
  Notes notes = graph.notes();
  notes.format_fields.emplace_back(key, std::move(text));
  graph.set_notes(std::move(notes));
}

absl::StatusOr<Signature::Side> ReadSide(const TensorMaps* maps,
                                         std::span<const int32_t> tensors,
                                         std::string_view what) {
  HashMap<int64_t, size_t> positions;
  for (size_t i = 0; i < tensors.size(); ++i) positions.emplace(tensors[i], i);
  Signature::Side side;
  for (const fb::TensorMap& map : Items(maps)) {
    side.names.push_back(flatbuffers::GetString(map.name()));
    const auto it = positions.find(map.tensor_index());
    if (it == positions.end()) {
      return Invalid(Quote(side.names.back()), " is tensor index ",
                     map.tensor_index(), ", which is not an ", what,
                     " of its subgraph");
    }
    side.positions.push_back(static_cast<int64_t>(it->second));
  }
  return side;
}

class ModelImporter {
 public:
  ModelImporter(ModelReader& reader, const CircleImportOptions& options)
      : reader_(reader),
        model_(reader.model()),
        empty_shapes_(EmptyShapesOf(model_)) {
    module_.set_op_registry(options.registry);
    module_.limits() = options.limits;
  }

  absl::StatusOr<Module> Run(uint64_t flatbuffer_size) {
    module_.opsets().Set(kDomain, 1);
    GRAPHIR_ASSIGN_OR_RETURN(std::vector<Signature> signatures,
                             ReadSignatures());
    GRAPHIR_RETURN_IF_ERROR(ImportSubgraphs());
    GRAPHIR_RETURN_IF_ERROR(Verify(module_));
    absl::Status status;
    ForEachNode(module_, [&](const Node& node) {
      status.Update(CheckControlFlow(node));
      if (node.op().domain() == kCustomDomain)
        module_.opsets().Set(kCustomDomain, 1);
    });
    GRAPHIR_RETURN_IF_ERROR(status);

    Fields attributes;
    for (Signature& signature : signatures)
      signature.graph = entries_.at(signature.graph);
    AddSignatures(signatures, attributes);
    GRAPHIR_ASSIGN_OR_RETURN(Metadata metadata,
                             Within(ReadMetadata(), "metadata"));
    AddMetadata(std::move(metadata), module_, tensors_, reordered_, attributes);
    module_.attributes() = Attributes(std::move(attributes));
    GRAPHIR_RETURN_IF_ERROR(ReadLooseBytes(flatbuffer_size));
    if (reader_.has_outside_data())
      module_.attributes().Set(kBuffersOutside, 1);
    if (empty_shapes_ != EmptyShapes::kUnranked)
      module_.attributes().Set(kRanksUnstated, 1);
    if (std::ranges::any_of(tensors_, [](const Value* value) {
          return value && value->name().empty();
        }))
      module_.attributes().Set(kNamesUnstated, 1);
    Record rest;
    GRAPHIR_RETURN_IF_ERROR(
        reader_.Read(reader_.schema().table("Model"), &model_, "", rest));
    Notes notes;
    AddFormatFields(rest.fields, notes);
    module_.set_notes(std::move(notes));
    return std::move(module_);
  }

 private:
  size_t num_subgraphs() const { return SizeOf(model_.subgraphs()); }

  // Marks each signature's subgraph as an entry graph. Signature::graph holds
  // the subgraph's index until Run replaces it with the entry graph's position.
  absl::StatusOr<std::vector<Signature>> ReadSignatures() {
    std::vector<Signature> signatures(SizeOf(model_.signature_defs()));
    for (size_t i = 0; i < signatures.size(); ++i) {
      GRAPHIR_RETURN_IF_ERROR(
          Within(ReadSignature(*model_.signature_defs()->Get(i), signatures[i]),
                 "signature ", i));
      entries_[signatures[i].graph] = 0;
    }
    return signatures;
  }

  absl::Status ReadSignature(const fb::SignatureDef& source,
                             Signature& signature) const {
    signature.key = flatbuffers::GetString(source.signature_key());
    signature.graph = source.subgraph_index();
    GRAPHIR_RETURN_IF_ERROR(
        CheckIndex("subgraph", signature.graph, num_subgraphs()));
    const fb::SubGraph& subgraph = *model_.subgraphs()->Get(signature.graph);
    GRAPHIR_ASSIGN_OR_RETURN(
        signature.inputs,
        ReadSide(source.inputs(), Items(subgraph.inputs()), "input"));
    GRAPHIR_ASSIGN_OR_RETURN(
        signature.outputs,
        ReadSide(source.outputs(), Items(subgraph.outputs()), "output"));
    return absl::OkStatus();
  }

  absl::Status ImportSubgraphs() {
    for (size_t i = 0; i < num_subgraphs(); ++i) {
      const auto entry = entries_.find(i);
      if (entry == entries_.end()) {
        GRAPHIR_RETURN_IF_ERROR(
            Import(i, module_.AddFunction(SubgraphOp(i)).body()));
        continue;
      }
      Graph& graph = i == 0 ? module_.main() : module_.AddEntryGraph("");
      entry->second = std::ssize(module_.entry_graphs()) - 1;
      GRAPHIR_RETURN_IF_ERROR(Import(i, graph));
      if (!module_.functions().empty())
        AddFormatField(graph, kIndexKey, absl::StrCat(i));
    }
    PinHiddenSubgraphs();
    // Only functions can be called, so an entry graph that is also called is
    // imported a second time, as a function.
    for (const auto& [index, position] : entries_) {
      if (!reader_.is_referred_to(index)) continue;
      const auto tensors = Items(model_.subgraphs()->Get(index)->tensors());
      if (std::ranges::any_of(tensors, &fb::Tensor::is_variable)) {
        return Invalid("subgraph ", index,
                       " is both an entry point and called, and graphir cannot "
                       "keep its variable tensors shared between the two");
      }
      reordered_ = true;
      GRAPHIR_RETURN_IF_ERROR(
          Import(index, module_.AddFunction(SubgraphOp(index)).body()));
    }
    return absl::OkStatus();
  }

  void PinHiddenSubgraphs() {
    std::vector<std::string_view> names;
    for (const fb::SubGraph* subgraph : *model_.subgraphs())
      names.push_back(flatbuffers::GetStringView(subgraph->name()));
    for (size_t i = HighestHiddenSubgraph(module_, names); i > 0; --i) {
      if (Function* function = module_.FindFunction(SubgraphOp(i)))
        AddFormatField(function->body(), kPinnedKey, "");
    }
  }

  absl::Status Import(size_t index, Graph& graph) {
    const absl::StatusOr<ImportedSubgraph> imported = ImportSubgraph(
        reader_, *model_.subgraphs()->Get(index), empty_shapes_, graph);
    GRAPHIR_RETURN_IF_ERROR(Within(imported.status(), "subgraph ", index));
    tensors_.insert(tensors_.end(), imported->values.begin(),
                    imported->values.end());
    reordered_ |= imported->was_out_of_order;
    return absl::OkStatus();
  }

  absl::StatusOr<Metadata> ReadMetadata() {
    Metadata metadata;
    for (const fb::Metadata& entry : Items(model_.metadata())) {
      GRAPHIR_ASSIGN_OR_RETURN(Buffer data, reader_.BufferAt(entry.buffer()));
      metadata.names.push_back(flatbuffers::GetString(entry.name()));
      metadata.entries.push_back(BytesTensor(std::move(data)));
    }
    for (const int32_t index : Items(model_.metadata_buffer())) {
      GRAPHIR_ASSIGN_OR_RETURN(Buffer data, reader_.BufferAt(index));
      metadata.unnamed.push_back(BytesTensor(std::move(data)));
    }
    return metadata;
  }

  // Of the bytes that no field points to, only a trailing zip archive is kept.
  // So no custom operator may point into the others.
  absl::Status ReadLooseBytes(uint64_t flatbuffer_size) {
    std::vector<ByteRange> loose = FindLooseBytes(reader_, flatbuffer_size);
    if (!loose.empty() && loose.back().end == reader_.file().size()) {
      ByteRange& tail = loose.back();
      GRAPHIR_ASSIGN_OR_RETURN(std::vector<Tensor> archive,
                               FindArchive(reader_.file(), tail.start));
      for (const Tensor& part : archive) tail.end -= part.bytes().size();
      if (IsPadding(reader_.file(), tail)) loose.pop_back();
      if (!archive.empty())
        module_.attributes().Set(kArchive, std::move(archive));
    }
    return CheckHiddenOffsets(module_, loose);
  }

  ModelReader& reader_;
  const fb::Model& model_;
  const EmptyShapes empty_shapes_;
  Module module_;
  // For each subgraph that is an entry graph, its position among those.
  std::map<size_t, int64_t> entries_ = {{0, 0}};
  std::vector<Value*> tensors_;
  bool reordered_ = false;
};

}  // namespace
}  // namespace circle

absl::StatusOr<Module> ImportCircle(const Buffer& bytes,
                                    const CircleImportOptions& options) try {
  const std::optional<CircleFormat> format = IdentifyCircle(bytes.bytes());
  if (!format)
    return Invalid(
        "this is not a Circle or TFLite model: it lacks the identifier CIR0 or "
        "TFL3");
  const bool aligned =
      reinterpret_cast<uintptr_t>(bytes.bytes().data()) % alignof(uint64_t) ==
      0;
  const Buffer file = aligned ? bytes : Buffer(std::string(bytes.bytes()));
  const circle::Schema& schema = circle::Schema::Of(*format);
  GRAPHIR_ASSIGN_OR_RETURN(const uint64_t flatbuffer_size,
                           circle::VerifyBuffer(file, schema));
  circle::ModelReader reader(file, schema);
  if (circle::SizeOf(reader.model().subgraphs()) == 0)
    return Invalid("the model has no subgraph");
  return circle::ModelImporter(reader, options).Run(flatbuffer_size);
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Module> LoadCircle(const std::string& path,
                                  const CircleImportOptions& options) try {
  const absl::StatusOr<Buffer> file = Buffer::MapFile(path);
  absl::StatusOr<Module> module =
      Within(file.ok() ? ImportCircle(*file, options) : file.status(), path);
  if (module.ok()) module->source_files().push_back(path);
  return module;
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
