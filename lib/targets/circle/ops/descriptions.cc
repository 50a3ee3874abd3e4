// Tells the metadata that describes a model from that which runtimes read.

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "lib/targets/circle/ops/ops.h"

namespace graphir::circle {
namespace {

bool IsReadByRuntimes(std::string_view name) {
  constexpr std::string_view kNames[] = {"CIRCLE_TRAINING",
                                         "COMPRESSION_METADATA",
                                         "OfflineMemoryAllocation",
                                         "ONE_execution_plan_table",
                                         "buffer_location",
                                         "min_runtime_version",
                                         "model_control_dependencies",
                                         "reduced_precision_support"};
  return std::ranges::count(kNames, name) > 0;
}

bool StripNamedEntries(Attributes& attributes) {
  const auto* names = attributes.Get<std::vector<std::string>>(kMetadataNames);
  const auto* entries = attributes.Get<std::vector<Tensor>>(kMetadata);
  if (!names || !entries || names->size() != entries->size()) return false;
  std::vector<std::string> kept_names;
  std::vector<Tensor> kept_entries;
  for (size_t i = 0; i < names->size(); ++i) {
    if (!IsReadByRuntimes((*names)[i])) continue;
    kept_names.push_back((*names)[i]);
    kept_entries.push_back((*entries)[i]);
  }
  const bool had_others = kept_names.size() < names->size();
  if (kept_names.empty()) {
    attributes.Erase(kMetadataNames);
    attributes.Erase(kMetadata);
  } else {
    attributes.Set(kMetadataNames, std::move(kept_names));
    attributes.Set(kMetadata, std::move(kept_entries));
  }
  return had_others;
}

}  // namespace

bool StripDescriptions(Module& module) {
  bool had_any = StripNamedEntries(module.attributes());
  for (const std::string_view name : {kUnnamedMetadata, kArchive}) {
    had_any |= module.attributes().Find(name) != nullptr;
    module.attributes().Erase(name);
  }
  Notes notes = module.notes();
  had_any |= std::erase_if(notes.format_fields, [](const auto& field) {
               return field.first == "circle.description";
             }) > 0;
  module.set_notes(std::move(notes));
  return had_any;
}

}  // namespace graphir::circle
