#include "lib/circle/hidden_references.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "flatbuffers/flexbuffers.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/registry.h"
#include "lib/circle/conventions.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir::circle {
namespace {

// Larger options are programs for an accelerator, and are not looked into.
constexpr size_t kMostOptionBytes = 64 << 10;
// After searching this many bytes for names, assume that every name occurs.
constexpr size_t kMostSearchedBytes = size_t{1} << 26;

void ForEachOpaqueNode(const Module& module, const auto& visit) {
  ForEachNode(module, [&](const Node& node) {
    const auto* options = node.attributes().Get<Tensor>(kCustomOptions);
    if (options && !FindOpInfo(node)) visit(node, options->bytes());
  });
}

// Nothing if they cannot be listed.
std::optional<std::vector<uint64_t>> IntegersIn(std::string_view options) {
  if (options.size() > kMostOptionBytes) return std::nullopt;
  const std::vector<uint8_t> aligned(options.begin(), options.end());
  std::vector<uint8_t> seen;
  if (!flexbuffers::VerifyBuffer(aligned.data(), aligned.size(), &seen))
    return std::nullopt;
  std::vector<uint64_t> integers;
  size_t budget = options.size();  // Shared parts could make it exponential.
  std::vector<flexbuffers::Reference> stack = {flexbuffers::GetRoot(aligned)};
  while (!stack.empty()) {
    const flexbuffers::Reference item = stack.back();
    stack.pop_back();
    const auto open = [&](const auto& vector) {
      for (size_t i = 0; i < vector.size() && budget > 0; ++i, --budget)
        stack.push_back(vector[i]);
    };
    if (item.IsIntOrUint()) integers.push_back(item.AsUInt64());
    if (item.IsVector()) open(item.AsVector());
    if (item.IsFixedTypedVector()) open(item.AsFixedTypedVector());
    if (item.IsTypedVector()) open(item.AsTypedVector());
    if (budget == 0) return std::nullopt;
  }
  return integers;
}

}  // namespace

size_t HighestHiddenSubgraph(const Module& module,
                             std::span<const std::string_view> names) {
  const size_t last = names.size() - 1;
  size_t highest = 0;
  size_t searched = 0;
  ForEachOpaqueNode(module, [&](const Node&, std::string_view options) {
    if (highest == last) return;
    const auto integers = IntegersIn(options);
    searched += options.size() * (last - highest);
    if (!integers || searched > kMostSearchedBytes) {
      highest = last;
      return;
    }
    for (const uint64_t index : *integers) {
      if (index <= last) highest = std::max<size_t>(highest, index);
    }
    // TensorFlow's Flex operators call their functions by name.
    for (size_t i = last; i > highest; --i) {
      if (!names[i].empty() && options.find(names[i]) != std::string_view::npos)
        highest = i;
    }
  });
  return highest;
}

absl::Status CheckHiddenOffsets(const Module& module,
                                std::span<const ByteRange> ranges) {
  absl::Status status;
  if (ranges.empty()) return status;
  const auto is_within = [&](uint64_t offset) {
    const auto range =
        std::ranges::upper_bound(ranges, offset, {}, &ByteRange::end);
    return range != ranges.end() && range->start <= offset;
  };
  ForEachOpaqueNode(module, [&](const Node& node, std::string_view options) {
    if (!status.ok()) return;
    const auto integers = IntegersIn(options);
    if (integers && std::ranges::none_of(*integers, is_within)) return;
    status = Invalid("the custom operator ", Quote(node.op().name()),
                     " may point to bytes after the model, such as compiled "
                     "code, which graphir cannot move");
  });
  return status;
}

}  // namespace graphir::circle
