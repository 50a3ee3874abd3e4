#include "lib/circle/metadata.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/crc/crc32c.h"
#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir::circle {
namespace {

constexpr std::string_view kFingerprint = "metadata_fingerprint";
constexpr std::string_view kOperators = "metadata_operators";

// TFLite Micro's: a header of three int32, then an offset for each tensor.
constexpr std::string_view kMemoryPlan = "OfflineMemoryAllocation";
constexpr int64_t kMemoryPlanHeader = 3;
// This entry stays valid as long as no operator or operator version is added.
constexpr std::string_view kRuntimeVersion = "min_runtime_version";

bool IsPositional(std::string_view name) {
  // ONE_source_table stays valid, but ONE accepts it only with ONE_op_table.
  constexpr std::string_view kPositional[] = {
      "CIRCLE_TRAINING",  "ONE_execution_plan_table",   "ONE_op_table",
      "ONE_source_table", "model_control_dependencies", kMemoryPlan};
  return std::ranges::count(kPositional, name) > 0;
}

// Of the operators, their order and wiring, and the types of all tensors.
int64_t FingerprintOf(const Module& module) {
  absl::crc32c_t sum{0};
  const auto add = [&](const auto&... parts) {
    sum = absl::ExtendCrc32c(sum, absl::StrCat(parts..., ";"));
  };
  ForEachGraph(module, [&](const Graph& graph) {
    HashMap<const Value*, size_t> numbers = {{nullptr, 0}};
    for (const Value* value : ValuesOf(graph)) {
      numbers.emplace(value, numbers.size());
      add((value->initializer() ? value->initializer()->type()
                                : value->declared_type())
              .ToString());
    }
    for (const Node& node : graph.nodes()) {
      add(node.op().name(), ":", node.outputs().size());
      for (const Value* input : node.inputs()) add(numbers[input]);
    }
    for (const GraphOutput& output : graph.outputs()) {
      add(numbers[&output.value()],
          output.name() == output.value().name() ? "" : " renamed");
    }
  });
  return static_cast<uint32_t>(sum);
}

std::vector<std::string> OperatorsOf(const Module& module) {
  HashSet<std::pair<Op, std::string_view>> seen;
  std::set<std::string> operators;
  ForEachNode(module, [&](const Node& node) {
    const std::string* stated = node.notes().FindFormatField(kVersionKey);
    const std::string_view version = stated ? std::string_view(*stated) : "1";
    if (seen.emplace(node.op(), version).second)
      operators.insert(absl::StrCat(node.op().name(), " ", version));
  });
  return {operators.begin(), operators.end()};
}

// The plan for the tensors as export numbers them; nothing if it is malformed.
std::optional<Tensor> Renumbered(const Tensor& plan, const Module& module,
                                 std::span<Value* const> tensors) {
  const auto stored = Tensor::FromBytes(
      ElementType::kI32, {kMemoryPlanHeader + std::ssize(tensors)},
      plan.buffer());
  if (absl::IsInvalidArgument(stored.status())) return std::nullopt;
  const Tensor& words = stored.value();
  HashMap<const Value*, int64_t> offsets;
  for (int64_t i = 0; i < std::ssize(tensors); ++i) {
    offsets[tensors[i]] = words.IntAt(kMemoryPlanHeader + i);
  }
  std::vector<int64_t> numbers = {words.IntAt(0), words.IntAt(1), 0};
  bool complete = true;
  ForEachGraph(module, [&](const Graph& graph) {
    complete &= !graph.notes().FindFormatField(kIndexKey);
    for (const Value* value : ValuesOf(graph)) {
      complete &= offsets.contains(value);
      numbers.push_back(offsets[value]);
    }
  });
  if (!complete) return std::nullopt;
  numbers[kMemoryPlanHeader - 1] = std::ssize(numbers) - kMemoryPlanHeader;
  return BytesTensor(
      Tensor::FromInts(ElementType::kI32, {std::ssize(numbers)}, numbers)
          .buffer());
}

}  // namespace

void AddMetadata(Metadata metadata, const Module& module,
                 std::span<Value* const> tensors, bool reordered,
                 Fields& attributes) {
  const auto add = [&](std::string_view name, Attribute value) {
    attributes.push_back({std::string(name), std::move(value)});
  };
  if (const auto plan = std::ranges::find(metadata.names, kMemoryPlan);
      plan != metadata.names.end()) {
    Tensor& entry = metadata.entries[plan - metadata.names.begin()];
    const std::optional<Tensor> renumbered = Renumbered(entry, module, tensors);
    if (renumbered) entry = *renumbered;
    reordered |=
        !renumbered || std::ranges::count(metadata.names, kMemoryPlan) > 1;
  }
  if (!reordered && std::ranges::any_of(metadata.names, IsPositional))
    add(kFingerprint, FingerprintOf(module));
  if (std::ranges::count(metadata.names, kRuntimeVersion) > 0)
    add(kOperators, OperatorsOf(module));
  if (!metadata.unnamed.empty())
    add(kUnnamedMetadata, std::move(metadata.unnamed));
  if (metadata.names.empty()) return;
  add(kMetadataNames, std::move(metadata.names));
  add(kMetadata, std::move(metadata.entries));
}

absl::StatusOr<Metadata> MetadataOf(const Module& module) {
  const Attributes& attributes = module.attributes();
  const auto names =
      attributes.GetOr<std::vector<std::string>>(kMetadataNames, {});
  const auto entries = attributes.GetOr<std::vector<Tensor>>(kMetadata, {});
  const auto unnamed =
      attributes.GetOr<std::vector<Tensor>>(kUnnamedMetadata, {});
  if (!names || !entries || !unnamed || names->size() != entries->size()) {
    return Invalid("the module's ", kMetadata,
                   " must be tensors, one for each of its ", kMetadataNames);
  }
  const auto* fingerprint = attributes.Get<int64_t>(kFingerprint);
  const bool unchanged = fingerprint && *fingerprint == FingerprintOf(module);
  const auto* operators = attributes.Get<std::vector<std::string>>(kOperators);
  const bool needs_more =
      operators && !std::ranges::includes(*operators, OperatorsOf(module));
  Metadata metadata{.unnamed = *unnamed};
  for (size_t i = 0; i < names->size(); ++i) {
    const std::string& name = (*names)[i];
    if (name == kRuntimeVersion ? needs_more : IsPositional(name) && !unchanged)
      continue;
    metadata.names.push_back(name);
    metadata.entries.push_back((*entries)[i]);
  }
  return metadata;
}

}  // namespace graphir::circle
