// Whole modules, and their files.

#include "bindings/python/native/bindings.h"
#include "bindings/python/native/lock.h"
#include "graphir/edit/metadata.h"
#include "graphir/io/model_file.h"
#include "graphir/ir/walk.h"
#include "graphir/onnx/import.h"
#include "graphir/ops/extract.h"
#include "graphir/ops/opset.h"
#include "graphir/text/diff.h"
#include "graphir/text/dot.h"
#include "graphir/text/parser.h"
#include "graphir/text/printer.h"
#include "graphir/text/summary.h"
#include "graphir/text/svg.h"
#include "lib/driver/formats.h"

namespace graphir::python {
namespace {

ModelPtr Adopt(Module module, std::string_view bytes) {
  std::string format = driver::FormatOfImported(module, bytes);
  return std::make_shared<Model>(std::move(module), std::move(format));
}

ModelPtr Create(int64_t opset) {
  if (opset < 1 || opset > kNewestOpset)
    throw Error("the opset must be from 1 to " + std::to_string(kNewestOpset));
  Module module;
  module.opsets().Set("", opset);
  module.set_op_registry(OnnxOpRegistry());
  return Adopt(std::move(module), "");
}

ModelPtr Load(const std::string& path, const Limits& limits) {
  const LockScope unlocked(LockScope::Kind::kReleased);
  Module module =
      Unwrap(LoadModel(path, {.infer_types = false, .limits = limits}));
  std::string format = driver::FormatOfLoaded(module, path);
  return std::make_shared<Model>(std::move(module), std::move(format));
}

ModelPtr Import(const nb::bytes& data, const Limits& limits) {
  const Buffer file(std::string(data.c_str(), data.size()));
  const LockScope unlocked(LockScope::Kind::kReleased);
  return Adopt(
      Unwrap(ImportModel(file, {.infer_types = false, .limits = limits})),
      file.bytes());
}

ModelPtr Parse(const std::string& text, const Limits& limits) {
  return Adopt(
      Unwrap(ParseText(text, {.registry = OnnxOpRegistry(), .limits = limits})),
      "");
}

nb::bytes Export(Model& model, const std::string& format) {
  const std::string bytes = Unwrap(driver::ExportAs(model.Whole(), format));
  return nb::bytes(bytes.data(), bytes.size());
}

ModelPtr PieceOf(Model& model, const std::vector<std::string>& from,
                 const std::vector<std::string>& to, const std::string& part) {
  model.RequireFilesIntact();
  const Module& whole = model.Typed();
  return std::make_shared<Model>(
      Unwrap(part.empty() ? Extract(whole, {from, to})
                          : ExtractPart(whole, part)),
      model.format());
}

void BindLimits(nb::module_& module) {
  nb::class_<Limits>(module, "Limits")
      .def(nb::init<>())
      .def_rw("nesting", &Limits::nesting)
      .def_rw("rank", &Limits::rank)
      .def_rw("rewrites_per_node", &Limits::rewrites_per_node)
      .def_rw("added_nodes", &Limits::added_nodes)
      .def_rw("run_steps", &Limits::run_steps)
      .def_rw("run_bytes", &Limits::run_bytes)
      .def_rw("run_operations", &Limits::run_operations)
      .def_rw("check_steps", &Limits::check_steps)
      .def_rw("check_bytes", &Limits::check_bytes)
      .def_rw("check_operations", &Limits::check_operations);
}

}  // namespace

void BindModel(nb::module_& module) {
  BindLimits(module);
  nb::class_<Model>(module, "Model")
      .def_static("create", &Create)
      .def_static("load", &Load)
      .def_static("from_bytes", &Import)
      .def_static("parse", &Parse)
      .def("copy", &Model::Copy)
      .def("extract", &PieceOf)
      .def("format", &Model::format)
      .def("limits", [](Model& self) -> Limits { return self.Read().limits(); })
      .def("set_limits",
           [](Model& self, const Limits& limits) {
             self.Edit().limits() = limits;
           })
      .def("to_bytes", &Export)
      .def(
          "save",
          [](Model& self, const std::string& path,
             std::optional<bool> side_file) {
            const Model::Reading reading(self);
            const LockScope unlocked(LockScope::Kind::kReleased);
            Unwrap(SaveModel(reading.module(), path, {side_file}));
          },
          nb::arg("path"), nb::arg("side_file").none())
      .def("strip_metadata", [](Model& self) { StripMetadata(self.Edit()); })
      .def("to_text",
           [](Model& self, bool weights) {
             return ToText(self.Whole(), {.weights = weights});
           })
      .def("diff",
           [](Model& self, Model& other) {
             return Diff(self.Whole(), other.Whole());
           })
      .def("to_dot", [](Model& self) { return ToDot(self.Whole()); })
      .def("to_svg",
           [](Model& self) {
             const Module& module = self.Whole();
             const Model::Reading reading(self);
             const LockScope unlocked(LockScope::Kind::kReleased);
             return Unwrap(ToSvg(module));
           })
      .def("num_nodes", [](Model& self) { return self.Read().num_nodes(); })
      .def("summary", [](Model& self) { return ToSummary(self.Whole()); })
      .def(
          "import_domain",
          [](Model& self, const std::string& domain, int64_t version) {
            Opsets& opsets = self.Edit().opsets();
            // Op knows the other spelling of the standard domain.
            const std::string& name = Op(domain, "").domain();
            if (version < 1 || opsets.Find(name).value_or(version) != version) {
              throw Error("domain '" + domain + "' cannot take version " +
                          std::to_string(version));
            }
            opsets.Set(name, version);
          })
      .def("entry_graphs",
           [](const ModelPtr& self) {
             std::vector<GraphHandle> graphs;
             for (const auto& graph : self->Read().entry_graphs())
               graphs.emplace_back(self, *graph);
             return graphs;
           })
      .def("functions",
           [](const ModelPtr& self) {
             std::vector<std::pair<std::string, GraphHandle>> bodies;
             for (const auto& function : self->Read().functions()) {
               bodies.emplace_back(Spell(function->op()),
                                   GraphHandle(self, function->body()));
             }
             return bodies;
           })
      .def("walk", [](const ModelPtr& self) {
        std::vector<NodeHandle> nodes;
        ForEachNode(self->Read(),
                    [&](const Node& node) { nodes.emplace_back(self, node); });
        return nodes;
      });
}

}  // namespace graphir::python
