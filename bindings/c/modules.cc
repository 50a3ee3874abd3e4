// Whole modules, and their files.

#include "absl/strings/match.h"
#include "bindings/c/arguments.h"
#include "bindings/c/handles.h"
#include "graphir/io/model_file.h"
#include "graphir/ops/extract.h"
#include "graphir/text/printer.h"
#include "lib/driver/formats.h"

namespace graphir::c {
namespace {

LoadOptions ReadLoadOptions(const graphir_load_options* given) {
  const graphir_load_options options = ReadStruct(given, "options");
  LoadOptions result;
  for (const auto& [name, value] :
       Items(options.limits, options.num_limits, "limits"))
    Unwrap(result.limits.Set(ReadText(name, "limits[i].name"), value));
  return result;
}

SaveOptions ReadSaveOptions(const graphir_save_options* given) {
  switch (const int choice = ReadStruct(given, "options").side_file) {
    case GRAPHIR_SIDE_FILE_AS_LOADED:
      return {};
    case GRAPHIR_SIDE_FILE_ALWAYS:
      return {.side_file = true};
    case GRAPHIR_SIDE_FILE_NEVER:
      return {.side_file = false};
    default:
      FailInvalid("`side_file` cannot be ", choice);
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char* graphir_version() { return GRAPHIR_VERSION; }

graphir_status graphir_module_load(const char* path,
                                   const graphir_load_options* options,
                                   graphir_module* module) try {
  NotNull(module, "module");
  Module loaded =
      Unwrap(LoadModel(ReadText(path, "path"), ReadLoadOptions(options)));
  std::string format = driver::FormatOfLoaded(loaded, path);
  *module = NewModule(std::move(loaded), std::move(format));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_module_from_bytes(const void* data, size_t size,
                                         const graphir_load_options* options,
                                         graphir_module* module) try {
  NotNull(module, "module");
  const std::span bytes = Items(static_cast<const char*>(data), size, "data");
  const Buffer file(std::string(bytes.begin(), bytes.end()));
  Module loaded = Unwrap(ImportModel(file, ReadLoadOptions(options)));
  std::string format = driver::FormatOfImported(loaded, file.bytes());
  *module = NewModule(std::move(loaded), std::move(format));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_module_save(graphir_module module, const char* path,
                                   const graphir_save_options* options) try {
  const auto model = Find(module);
  // Even TFLite needs the target `circle`, for what ONE computes wrongly.
  if (Unwrap(FormatForPath(ReadText(path, "path"))) != ModelFormat::kText &&
      !absl::EndsWithIgnoreCase(path, "." + model->format)) {
    FailInvalid(
        "cannot write ", path, ": the module's format is ", model->format,
        "; to convert it, optimise it for a target of the other format");
  }
  Unwrap(SaveModel(model->module, path, ReadSaveOptions(options)));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_module_to_bytes(graphir_module module,
                                       graphir_buffer* bytes) try {
  const auto model = Find(module);
  NotNull(bytes, "bytes");
  *bytes = NewBuffer(Unwrap(driver::ExportAs(model->module, model->format)));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_module_to_text(graphir_module module,
                                      graphir_buffer* text) try {
  NotNull(text, "text");
  *text = NewBuffer(ToText(Find(module)->module, {.weights = true}));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_module_extract_part(graphir_module module,
                                           const char* name,
                                           graphir_module* part) try {
  const auto model = Find(module);
  NotNull(part, "part");
  *part = NewModule(Unwrap(ExtractPart(model->module, ReadText(name, "name"))),
                    model->format);
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_module_get_info(graphir_module module,
                                       graphir_module_info* info) try {
  const auto model = Find(module);
  const Module& whole = model->module;
  WriteStruct(
      {.format = model->format.c_str(),
       .main = model->Lend(&whole.main()),
       .num_graphs = whole.entry_graphs().size() + whole.functions().size()},
      info, "info");
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_module_get_graph(graphir_module module, size_t index,
                                        graphir_graph* graph) try {
  const auto model = Find(module);
  const auto entries = model->module.entry_graphs();
  const auto functions = model->module.functions();
  CheckIndex(index, entries.size() + functions.size(), "graph");
  NotNull(graph, "graph") = model->Lend(
      index < entries.size() ? entries[index].get()
                             : &functions[index - entries.size()]->body());
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace graphir::c
