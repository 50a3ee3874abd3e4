#include "lib/ir/origins.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace graphir {
namespace {

// Its value has one name on each line, with C's escapes.
constexpr std::string_view kKey = "graphir.origins";
// Without a bound, fusing a chain one node at a time would take quadratic time.
constexpr size_t kMostOrigins = 32;

const std::string& LabelOf(const Node& node) {
  if (!node.name().empty()) return node.name();
  const Value* output = node.output(0);
  return output && !output->name().empty() ? output->name() : node.op().name();
}

bool NeedsNoEscape(char c) {
  return c >= ' ' && c <= '~' && c != '"' && c != '\'' && c != '\\';
}

}  // namespace

std::vector<std::string> OriginsOf(const Node& node) {
  std::vector<std::string> origins;
  for (const auto& [key, lines] : node.notes().metadata) {
    if (key != kKey) continue;
    for (const std::string_view line : absl::StrSplit(lines, '\n')) {
      if (!absl::CUnescape(line, &origins.emplace_back()))
        origins.back() = line;
    }
  }
  return origins;
}

void SetOrigins(Node& node, std::span<const Node* const> sources) {
  std::string lines;
  size_t count = 0;
  const auto add = [&](std::string_view name) {
    if (count++ > kMostOrigins) return;
    if (count > 1) lines += '\n';
    if (count > kMostOrigins) name = "...";
    if (std::ranges::all_of(name, NeedsNoEscape)) {
      lines += name;
    } else {
      lines += absl::CEscape(name);
    }
  };
  for (const Node* source : sources) {
    if (count > kMostOrigins) break;
    const std::vector<std::string> own = OriginsOf(*source);
    if (own.empty()) add(LabelOf(*source));
    std::ranges::for_each(own, add);
  }
  Notes notes = node.notes();
  std::erase_if(notes.metadata,
                [](const auto& entry) { return entry.first == kKey; });
  if (count > 0) notes.metadata.emplace_back(kKey, std::move(lines));
  node.set_notes(std::move(notes));
}

}  // namespace graphir
