#include "lib/pass/ledger.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "lib/support/quote.h"

namespace graphir::internal {

bool Ledger::IsDisabled(std::string_view rule) {
  bool is_disabled = false;
  for (const std::string& name : options_.disabled_rules) {
    std::string_view rest = rule;
    if (absl::ConsumePrefix(&rest, name) && (rest.empty() || rest[0] == '.')) {
      names_used_.insert(name);
      is_disabled = true;
    }
  }
  return is_disabled;
}

std::vector<std::string> Ledger::Warnings(const Report& report) const {
  std::vector<std::string> warnings;
  for (const std::string& name : options_.disabled_rules) {
    if (!names_used_.contains(name))
      warnings.push_back(absl::StrCat(
          "no rule called ", Quote(name),
          " came to be applied, so turning it off changed nothing"));
  }
  if (!IsFull() || count_ == 0) return warnings;
  for (const PassReport& pass : report.passes) {
    for (const auto& [number, rule, site, drawing] : pass.rewrites) {
      if (number == count_)
        warnings.push_back(absl::StrCat("stopped after rewrite ", number,
                                        ", by ", rule, " at ", site));
    }
  }
  return warnings;
}

}  // namespace graphir::internal
