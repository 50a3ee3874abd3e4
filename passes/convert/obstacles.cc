#include "passes/convert/obstacles.h"

#include "absl/strings/str_cat.h"

namespace graphir {

void Obstacles::Add(std::string_view reason, std::string_view where) {
  const auto [index, added] = indices_.try_emplace(reason, groups_.size());
  if (added) groups_.push_back({std::string(reason), std::string(where)});
  ++groups_[index->second].count;
}

absl::Status Obstacles::ToStatus(std::string_view format) const {
  if (empty()) return absl::OkStatus();
  std::string message = absl::StrCat("cannot convert to ", format, ":");
  for (const auto& [reason, example, count] : groups_) {
    absl::StrAppend(
        &message, "\n  ", reason, " (",
        count == 1 ? "at " : absl::StrCat(count, " sites, such as "), example,
        ")");
  }
  return absl::InvalidArgumentError(message);
}

}  // namespace graphir
