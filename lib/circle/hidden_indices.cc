#include "lib/circle/hidden_indices.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "flatbuffers/flexbuffers.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/registry.h"
#include "lib/circle/conventions.h"

namespace graphir::circle {
namespace {

// Larger options are programs for an accelerator, and are not looked into.
constexpr size_t kMostOptionBytes = 64 << 10;

size_t HighestIndexIn(std::string_view options, size_t count) {
  const size_t any = count - 1;
  if (options.size() > kMostOptionBytes) return any;
  const std::vector<uint8_t> aligned(options.begin(), options.end());
  std::vector<uint8_t> seen;
  if (!flexbuffers::VerifyBuffer(aligned.data(), aligned.size(), &seen))
    return any;
  size_t highest = 0;
  size_t budget = options.size();  // Shared parts could make it exponential.
  std::vector<flexbuffers::Reference> stack = {flexbuffers::GetRoot(aligned)};
  while (!stack.empty()) {
    const flexbuffers::Reference item = stack.back();
    stack.pop_back();
    const auto open = [&](const auto& vector) {
      for (size_t i = 0; i < vector.size() && budget > 0; ++i, --budget)
        stack.push_back(vector[i]);
    };
    if (item.IsIntOrUint() && item.AsUInt64() < count)
      highest = std::max<size_t>(highest, item.AsUInt64());
    if (item.IsVector()) open(item.AsVector());
    if (item.IsFixedTypedVector()) open(item.AsFixedTypedVector());
    if (item.IsTypedVector()) open(item.AsTypedVector());
    if (budget == 0) return any;
  }
  return highest;
}

}  // namespace

size_t HighestHiddenIndex(const Module& module, size_t count) {
  size_t highest = 0;
  if (count <= 1) return highest;
  ForEachNode(module, [&](const Node& node) {
    const auto* options = node.attributes().Get<Tensor>(kCustomOptions);
    if (!options || FindOpInfo(node)) return;
    highest = std::max(highest, HighestIndexIn(options->bytes(), count));
  });
  return highest;
}

}  // namespace graphir::circle
