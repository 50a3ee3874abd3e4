#include "lib/ir/limits.h"

#include <algorithm>
#include <string>
#include <vector>

#include "lib/support/errors.h"

namespace graphir {
namespace {

struct NamedLimit {
  std::string_view name;
  Limit limit;
};

constexpr NamedLimit kNamedLimits[] = {
    {"nesting", &Limits::nesting},
    {"rank", &Limits::rank},
    {"rewrites-per-node", &Limits::rewrites_per_node},
    {"added-nodes", &Limits::added_nodes},
    {"run-steps", &Limits::run_steps},
    {"run-bytes", &Limits::run_bytes},
    {"run-operations", &Limits::run_operations},
    {"check-steps", &Limits::check_steps},
    {"check-bytes", &Limits::check_bytes},
    {"check-operations", &Limits::check_operations},
};

}  // namespace

absl::Status Limits::Set(std::string_view name, int64_t value) try {
  std::vector<std::string> names;
  for (const NamedLimit& named : kNamedLimits) {
    names.emplace_back(named.name);
    if (named.name != name) continue;
    if (value < 1) return Invalid("limit ", name, " must be positive");
    this->*named.limit = value;
    return absl::OkStatus();
  }
  return UnknownName("limit", name, names);
} catch (...) {
  return CaughtException();
}

absl::Status OverLimit(std::string_view what, const Limits& limits,
                       Limit limit) {
  const auto* named =
      std::ranges::find(kNamedLimits, limit, &NamedLimit::limit);
  return absl::ResourceExhaustedError(
      absl::StrCat(what, " (limit ", named->name, "=", limits.*limit, ")"));
}

}  // namespace graphir
