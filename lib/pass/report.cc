#include "graphir/pass/report.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "lib/support/quote.h"
#include "lib/text/table.h"

namespace graphir {
namespace {

std::string NearMissLines(const std::vector<PassReport>& passes) {
  std::string closest;
  std::string others;
  for (const PassReport& pass : passes) {
    for (const NearMiss& miss : pass.near_misses) {
      std::string& text = miss.has_structure ? closest : others;
      absl::StrAppend(&text, "near miss: ", miss.rule, ": ", miss.ToString());
      if (!miss.node.empty())
        absl::StrAppend(&text, " (node ", Quote(miss.node), ")");
      text += '\n';
    }
  }
  return closest + others;
}

std::string PassTable(const std::vector<PassReport>& passes) {
  if (passes.empty()) return "";
  std::vector<TableRow> rows = {{"pass", "ms", "nodes"}};
  for (const PassReport& pass : passes) {
    rows.push_back(
        {pass.name, absl::StrFormat("%.1f", pass.seconds * 1e3),
         absl::StrFormat("%+d", pass.nodes_after - pass.nodes_before),
         absl::StrJoin(pass.counters, ", ", absl::PairFormatter(" "))});
  }
  return FormatTable(rows, 2);
}

std::string DeviationTable(const std::vector<PassReport>& passes) {
  std::vector<TableRow> rows = {{"error at", "max", "rms", "relative"}};
  const auto add = [&](const std::string& where, const Deviation& deviation,
                       const std::string& remark) {
    rows.push_back({where, absl::StrFormat("%.2e", deviation.max()),
                    absl::StrFormat("%.2e", deviation.rms()),
                    absl::StrFormat("%.2e", deviation.relative()), remark});
  };
  for (const PassReport& pass : passes) {
    for (const SiteDeviation& site : pass.site_deviations) {
      add(site.site, site.deviation,
          absl::StrCat(
              site.replaced ? "now " : "left; tried ", site.replacement,
              site.sensitivity
                  ? absl::StrFormat("; sensitivity %.1e", *site.sensitivity)
                  : ""));
    }
    for (const OutputDeviation& output : pass.output_deviations) {
      add("output " + Quote(output.output), output.deviation,
          "after " + pass.name);
    }
  }
  return rows.size() == 1 ? "" : FormatTable(rows, 3);
}

std::string ApproximationLines(const std::vector<PassReport>& passes) {
  std::string text;
  for (const PassReport& pass : passes) {
    if (!pass.approximated) continue;
    absl::StrAppend(
        &text, "approximated: after ", pass.name,
        " the model is not equivalent to its source",
        pass.checks.passed > 0 ? "" : ", and no check covers that pass", "\n");
  }
  return text;
}

std::string RefusalLines(const std::vector<PassReport>& passes) {
  std::string text;
  for (const PassReport& pass : passes) {
    for (const Refusal& refusal : pass.refusals) {
      absl::StrAppend(&text, "note: ", refusal.ToString(), "\n");
    }
  }
  return text;
}

std::string CheckLines(const std::vector<PassReport>& passes) {
  int64_t passed = 0;
  int64_t failed = 0;
  int64_t unchecked = 0;
  std::string reasons;
  for (const PassReport& pass : passes) {
    passed += pass.checks.passed;
    failed += pass.checks.failed;
    unchecked += pass.checks.num_unchecked();
    for (const auto& [reason, count] : pass.checks.unchecked) {
      absl::StrAppend(&reasons, "  ", count, " unchecked: ", reason, "\n");
    }
  }
  if (passed + failed + unchecked == 0) return "";
  return absl::StrCat("checks: ", passed, " passed, ", failed, " failed, ",
                      unchecked, " unchecked\n", reasons);
}

std::string ChangeTable(const ModuleStats& before, const ModuleStats& after) {
  std::map<std::string, std::pair<int64_t, int64_t>> operators;
  for (const auto& [name, count] : before.operators)
    operators[name].first = count;
  for (const auto& [name, count] : after.operators)
    operators[name].second = count;

  std::vector<TableRow> rows = {{"", "before", "after"}};
  const auto add = [&](const std::string& name, int64_t from, int64_t to) {
    rows.push_back({name, absl::StrCat(from), absl::StrCat(to)});
  };
  if (before.opset != after.opset) add("opset", before.opset, after.opset);
  add("nodes", before.nodes, after.nodes);
  for (const auto& [name, counts] : operators) {
    if (counts.first != counts.second)
      add("  " + name, counts.first, counts.second);
  }
  if (before.functions + after.functions > 0) {
    add("functions", before.functions, after.functions);
  }
  add("initializers", before.initializers, after.initializers);
  rows.push_back({"weights", FormatBytes(before.weight_bytes),
                  FormatBytes(after.weight_bytes)});
  return FormatTable(rows, 2);
}

}  // namespace

std::string NearMiss::ToString() const {
  return absl::StrCat(at, ": expected ", expected, ", found ", found);
}

std::string Refusal::ToString() const {
  const bool one = sites.size() == 1;
  std::string_view rest = reason;
  std::string_view verb;
  if (!one && absl::ConsumePrefix(&rest, "needs ")) verb = "need ";
  if (!one && verb.empty() && absl::ConsumePrefix(&rest, "has "))
    verb = "have ";
  return absl::StrCat(sites.size(), " ", subject, one ? " site " : " sites ",
                      verb, rest);
}

int64_t CheckCounts::num_unchecked() const {
  int64_t total = 0;
  for (const auto& [reason, count] : unchecked) total += count;
  return total;
}

bool Report::approximated() const {
  return std::ranges::any_of(passes, &PassReport::approximated);
}

std::string Report::ToText() const {
  std::string notes = RefusalLines(passes);
  for (const std::string& warning : warnings)
    absl::StrAppend(&notes, "warning: ", warning, "\n");
  std::vector<std::string> parts = {
      NearMissLines(passes),
      PassTable(passes),
      DeviationTable(passes),
      notes + CheckLines(passes) + ApproximationLines(passes),
      device ? device->ToText() : "",
      ChangeTable(before, after)};
  std::erase(parts, "");
  return absl::StrJoin(parts, "\n");
}

}  // namespace graphir
