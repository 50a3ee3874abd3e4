#include "graphir/onnx/import.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "graphir/ir/verifier.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/ivit.h"
#include "graphir/support/status.h"
#include "lib/onnx/conventions.h"
#include "lib/onnx/decoder.h"
#include "lib/onnx/foreign_files.h"
#include "lib/onnx/graph_importer.h"
#include "lib/onnx/ir_version.h"
#include "lib/onnx/ivit_bodies.h"
#include "lib/onnx/model_encoder.h"
#include "lib/onnx/training.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

using onnx::FunctionProto;
using onnx::ModelProto;

// Bounded, because looking up a domain's version takes linear time.
constexpr int64_t kMostDomains = 4096;

class ModelImporter {
 public:
  ModelImporter(Decoder& decoder, Module& module)
      : decoder_(decoder), module_(module) {}

  absl::Status Import(std::string_view message) {
    std::string_view graph;
    std::vector<std::string_view> functions;
    std::vector<std::string_view> training;
    Notes notes;
    for (WireReader in = decoder_.Read(message); in.Next();) {
      if (in.field() == ModelProto::kGraphFieldNumber) {
        in.Message(graph);
      } else if (in.field() == ModelProto::kOpsetImportFieldNumber) {
        GRAPHIR_RETURN_IF_ERROR(ImportOpset(in.Bytes(), module_.opsets()));
      } else if (in.field() == ModelProto::kFunctionsFieldNumber) {
        functions.push_back(in.Bytes());
      } else if (in.field() == ModelProto::kTrainingInfoFieldNumber) {
        training.push_back(in.Bytes());
        notes.format_fields.emplace_back(kTrainingKey, in.whole());
      } else if (!ImportModelField(in)) {
        decoder_.DecodeNote<ModelProto>(in, notes);
      }
    }
    module_.set_notes(std::move(notes));
    ir_version_ =
        module_.attributes().GetOr<int64_t>("ir_version", 0).value_or(0);
    if (!graph.data() || ir_version_ <= 0) {
      return Invalid("this is not an ONNX model, or is cut short: it has no ",
                     graph.data() ? "IR version" : "graph");
    }
    if (module_.opsets().empty() && ir_version_ < kFirstIrWithOpsets) {
      module_.opsets().Set("", 1);
    }

    GraphImporter main(decoder_, ir_version_, module_.main());
    GRAPHIR_RETURN_IF_ERROR(main.ImportGraph(graph));
    for (const std::string_view function : functions) {
      GRAPHIR_RETURN_IF_ERROR(ImportFunction(function));
    }
    for (const std::string_view bytes : training) {
      ProtoArena arena;
      GRAPHIR_RETURN_IF_ERROR(PinForTraining(
          decoder_.Parse<onnx::TrainingInfoProto>(bytes, arena), main));
    }
    return absl::OkStatus();
  }

 private:
  bool ImportModelField(WireReader& in) {
    const auto* known =
        std::ranges::find(kModelFields, in.field(), &ModelField::field);
    if (known == std::end(kModelFields)) return false;
    module_.attributes().Set(known->name,
                             known->kind == AttributeKind::kInt
                                 ? Attribute(in.Int())
                                 : Attribute(std::string(in.Bytes())));
    return true;
  }

  absl::Status ImportOpset(std::string_view message, Opsets& opsets) {
    ProtoArena arena;
    const auto& opset =
        decoder_.Parse<onnx::OperatorSetIdProto>(message, arena);
    const std::string domain =
        opset.domain() == "ai.onnx" ? "" : opset.domain();
    // ONNX binds each node to the highest version that is imported.
    opsets.Set(domain,
               std::max(opset.version(), opsets.Find(domain).value_or(0)));
    if (std::ranges::distance(opsets) <= kMostDomains) return absl::OkStatus();
    return Invalid("it imports more than ", kMostDomains, " operator domains");
  }

  absl::Status ImportFunction(std::string_view message) {
    std::string_view name, domain, overload;
    for (WireReader in = decoder_.Read(message); in.Next();) {
      if (in.field() == FunctionProto::kNameFieldNumber) name = in.Bytes();
      if (in.field() == FunctionProto::kDomainFieldNumber) domain = in.Bytes();
      if (in.field() == FunctionProto::kOverloadFieldNumber)
        overload = in.Bytes();
    }
    const Op op(domain, name, overload);
    if (IsIvitBody(op, message)) return absl::OkStatus();
    return Within(module_.FindFunction(op)
                      ? Invalid("it is defined twice")
                      : FillFunction(module_.AddFunction(op), message),
                  "function ", op.ToString());
  }

  // Another writer may have ordered or packed the same fields otherwise.
  bool IsIvitBody(Op op, std::string_view message) {
    const int64_t opset = module_.opsets().Find("").value_or(0);
    if (!ivit::HasBody(op) || opset < ops::kIvitLeastOpset) return false;
    const auto normal = [&](std::string_view bytes) {
      ProtoArena arena;
      return decoder_.Parse<FunctionProto>(bytes, arena).SerializeAsString();
    };
    return normal(message) == normal(EncodeIvitBody(op, opset));
  }

  absl::Status FillFunction(Function& function, std::string_view message) {
    std::vector<std::string_view> defaults;
    Notes notes;
    for (WireReader in = decoder_.Read(message); in.Next();) {
      switch (in.field()) {
        case FunctionProto::kOpsetImportFieldNumber:
          GRAPHIR_RETURN_IF_ERROR(ImportOpset(in.Bytes(), function.opsets()));
          break;
        case FunctionProto::kAttributeFieldNumber:
          function.parameters().emplace_back(in.Bytes());
          break;
        case FunctionProto::kAttributeProtoFieldNumber:
          defaults.push_back(in.Bytes());
          break;
        case FunctionProto::kNameFieldNumber:
        case FunctionProto::kDomainFieldNumber:
        case FunctionProto::kOverloadFieldNumber:
        case FunctionProto::kInputFieldNumber:
        case FunctionProto::kOutputFieldNumber:
        case FunctionProto::kNodeFieldNumber:
        case FunctionProto::kValueInfoFieldNumber:
          break;
        default:
          decoder_.DecodeNote<FunctionProto>(in, notes);
      }
    }
    function.body().set_notes(std::move(notes));

    const auto import_graph =
        [&](std::string_view bytes) -> absl::StatusOr<Graph*> {
      Graph& graph = function.AddDefaultGraph();
      GRAPHIR_RETURN_IF_ERROR(
          GraphImporter(decoder_, ir_version_, graph).ImportGraph(bytes));
      return &graph;
    };
    std::vector<NamedAttribute> attributes;
    for (const std::string_view bytes : defaults) {
      GRAPHIR_ASSIGN_OR_RETURN(NamedAttribute attribute,
                               decoder_.DecodeAttribute(bytes, import_graph));
      attributes.push_back(std::move(attribute));
    }
    function.defaults() = Attributes(std::move(attributes));
    return GraphImporter(decoder_, ir_version_, function.body())
        .ImportFunctionBody(message);
  }

  Decoder& decoder_;
  Module& module_;
  int64_t ir_version_ = 0;
};

}  // namespace

absl::StatusOr<Module> ImportOnnx(const Buffer& bytes,
                                  const OnnxImportOptions& options) try {
  Module module;
  module.set_op_registry(OnnxOpRegistry());
  module.limits() = options.limits;
  SideFiles side_files(options.source_path);
  Decoder decoder(bytes, side_files);
  absl::Status status = ModelImporter(decoder, module).Import(bytes.bytes());
  if (!status.ok() || decoder.damaged()) {
    if (const auto foreign = DescribeForeignFile(bytes.bytes())) {
      return Invalid(*foreign);
    }
    if (!decoder.damaged()) return status;
    return Invalid("this is not an ONNX model, or is damaged or cut short");
  }
  module.source_files() = side_files.paths();
  bytes.Evict();
  GRAPHIR_RETURN_IF_ERROR(Verify(module));
  if (options.infer_types) InferTypes(module);
  return module;
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Module> LoadOnnx(const std::string& path,
                                const OnnxImportOptions& options) try {
  OnnxImportOptions located = options;
  located.source_path = path;
  const absl::StatusOr<Buffer> bytes = Buffer::MapFile(path);
  return Within(bytes.ok() ? ImportOnnx(*bytes, located) : bytes.status(),
                path);
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
