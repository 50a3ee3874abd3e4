#include "test/unit/testing.h"

#include <cstdlib>
#include <set>
#include <system_error>

#include "absl/strings/str_join.h"
#include "graphir/ir/walk.h"
#include "graphir/onnx/import.h"
#include "graphir/ops/inference.h"
#include "graphir/text/parser.h"
#include "lib/ir/origins.h"

namespace graphir {

std::string ErrorOf(const absl::Status& status) {
  return status.ok() ? "OK" : std::string(status.message());
}

Module ParseOrFail(std::string_view text) {
  return ValueOrFail(ParseText(text, {.registry = OnnxOpRegistry()}));
}

Module Inferred(std::string_view text) {
  Module module = ParseOrFail(text);
  InferTypes(module);
  return module;
}

Value& ValueNamed(const Module& module, std::string_view name) {
  Value* found = nullptr;
  const auto consider = [&](Value* value) {
    if (!found && value && value->name() == name) found = value;
  };
  ForEachGraph(module, [&](const Graph& graph) {
    for (Value* input : graph.inputs()) consider(input);
    for (Value& constant : graph.constants()) consider(&constant);
    for (const Node& node : graph.nodes()) {
      for (Value* output : node.outputs()) consider(output);
    }
  });
  REQUIRE(found);
  return *found;
}

PassReport RunPass(const Pass& pass, Module& module,
                   const PipelineOptions& options) {
  return ValueOrFail(Pipeline(options).Add(pass).Run(module)).passes.back();
}

PassReport CheckPass(const Pass& pass, std::string_view before,
                     std::string_view after, const PipelineOptions& options) {
  Module module = ParseOrFail(before);
  const std::string original = ToText(module);
  PassReport report = RunPass(pass, module, options);
  ForEachNode(module, [](Node& node) { SetOrigins(node, {}); });
  const std::string result = ToText(module);
  CHECK(result == ToText(ParseOrFail(after)));
  CHECK(report.changed == (result != original));
  CHECK_FALSE(RunPass(pass, module, options).changed);
  CHECK(ToText(module) == result);
  return report;
}

PassReport CheckUnchanged(const Pass& pass, std::string_view text,
                          const PipelineOptions& options) {
  return CheckPass(pass, text, text, options);
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern =
      std::filesystem::temp_directory_path() / "graphir-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()));
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code error;
  std::filesystem::remove_all(path_, error);
}

std::string TemporaryFolder::List() const {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path_)) {
    names.insert(entry.path().filename());
  }
  return absl::StrJoin(names, " ");
}

}  // namespace graphir
