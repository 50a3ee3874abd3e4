#include "graphir/targets/target_file.h"

#include <filesystem>
#include <ranges>
#include <utility>

#include "absl/strings/match.h"
#include "graphir/ir/buffer.h"
#include "graphir/ops/standard.h"
#include "graphir/pattern/rule_file.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/targets/description.h"
#include "lib/targets/onnx/onnx.h"

namespace graphir {
namespace {

// The format's target, without what it does for one runtime's sake.
absl::StatusOr<Target> PlainTarget(std::string_view format,
                                   const TargetOptions& options) {
  if (format != "onnx" && format != "circle" && format != "tflite")
    return UnknownName("format", format, {{"onnx", "circle", "tflite"}});
  GRAPHIR_ASSIGN_OR_RETURN(Target target, FindBuiltinTarget(format, options));
  if (format == "onnx") {
    target.accepts = nullptr;
    for (const Op op : {ops::kGelu, ops::kGru, ops::kSwish})
      target.lowerings.erase(op);
  } else if (format == "circle") {
    GRAPHIR_ASSIGN_OR_RETURN(const Target onert, FindBuiltinTarget("onert"));
    target.lowerings.insert(onert.lowerings.begin(), onert.lowerings.end());
  }
  return target;
}

absl::StatusOr<Target> TargetOf(TargetDescription description,
                                const TargetOptions& given) {
  TargetOptions options = description.opsets;
  if (given.opset > 0) options.opset = given.opset;
  if (given.max_opset > 0) options.max_opset = given.max_opset;
  return TargetFromTable(std::move(description.name),
                         std::move(description.legal), description.format,
                         options);
}

}  // namespace

absl::StatusOr<Target> TargetFromTable(std::string name, Legality legal,
                                       std::string_view format,
                                       const TargetOptions& options) try {
  if (name.empty() || legal.empty())
    return Invalid("a target needs a name and an operator");
  GRAPHIR_ASSIGN_OR_RETURN(Target target, PlainTarget(format, options));
  for (const Op op : legal.operators()) {
    if (!op.domain().empty() && !target.domains.Find(op.domain()))
      target.domains.Set(op.domain(), 1);
  }
  target.name = std::move(name);
  target.legal = std::move(legal);
  AddDefaultPasses(target, ",legalize");
  return target;
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Target> ParseTarget(std::string_view text,
                                   const TargetOptions& options) try {
  absl::StatusOr<TargetDescription> description = ReadDescription(text);
  if (!description.ok())
    return Invalid("line ", description.status().message());
  if (!description->rule_file.empty())
    return Invalid("only a target that is read from a file may name rules");
  return TargetOf(*std::move(description), options);
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Target> LoadTarget(const std::string& path,
                                  const TargetOptions& options) try {
  GRAPHIR_ASSIGN_OR_RETURN(const Buffer text,
                           Within(Buffer::MapFile(path), path));
  absl::StatusOr<TargetDescription> description = ReadDescription(text.bytes());
  if (!description.ok())
    return Invalid(path, ":", description.status().message());
  std::vector<Rule> rules;
  if (!description->rule_file.empty()) {
    GRAPHIR_ASSIGN_OR_RETURN(
        rules, LoadRules(std::filesystem::path(path).parent_path() /
                         description->rule_file));
  }
  GRAPHIR_ASSIGN_OR_RETURN(
      Target target, Within(TargetOf(*std::move(description), options), path));
  for (const Rule& rule : std::views::reverse(rules)) {
    target.decompositions.insert(target.decompositions.begin(),
                                 AsDecomposition(rule));
  }
  return target;
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Target> FindTarget(const std::string& name,
                                  const TargetOptions& options) {
  return absl::EndsWithIgnoreCase(name, ".json")
             ? LoadTarget(name, options)
             : FindBuiltinTarget(name, options);
}

}  // namespace graphir
