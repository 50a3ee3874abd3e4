#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "graphir/pass/report.h"
#include "lib/pass/figures.h"
#include "lib/pass/html.h"
#include "lib/support/quote.h"

namespace graphir {
namespace html {
namespace {

// Rewrites by one rule that are drawn alike, as in each layer of a model.
using Form = std::vector<const AppliedRewrite*>;
// For each rule of a pass, its forms in the order they first came.
using FormsByRule = std::map<std::string_view, std::vector<Form>>;

FormsByRule FormsOf(const PassReport& pass) {
  FormsByRule rules;
  std::map<std::array<std::string_view, 3>, size_t> indices;
  for (const AppliedRewrite& rewrite : pass.rewrites) {
    std::array<std::string_view, 3> key = {rewrite.rule};
    if (const Drawing* drawing = rewrite.drawing.get()) {
      key[1] = drawing->before.dot;
      if (drawing->after) key[2] = drawing->after->dot;
    }
    std::vector<Form>& forms = rules[rewrite.rule];
    const auto [index, added] = indices.try_emplace(key, forms.size());
    if (added) forms.emplace_back();
    forms[index->second].push_back(&rewrite);
  }
  return rules;
}

// The rules take turns, so that one with many forms crowds out no other.
std::vector<const Drawing*> MostWantedFirst(const Report& report) {
  std::multimap<size_t, const Drawing*> by_turn;
  for (const PassReport& pass : report.passes) {
    for (const FailedCheck& failed : pass.counterexamples)
      by_turn.emplace(0, &failed.drawing);
    for (const auto& [rule, forms] : FormsOf(pass)) {
      for (size_t turn = 0; turn < forms.size(); ++turn) {
        if (const auto& drawing = forms[turn].front()->drawing)
          by_turn.emplace(turn, drawing.get());
      }
    }
  }
  std::vector<const Drawing*> drawings;
  for (const auto& [turn, drawing] : by_turn) drawings.push_back(drawing);
  return drawings;
}

std::string Sites(size_t count) {
  return absl::StrCat(count, count == 1 ? " site" : " sites");
}

std::string Summary(Report report) {
  // These have sections of their own.
  for (PassReport& pass : report.passes) {
    pass.near_misses.clear();
    pass.site_deviations.clear();
    pass.output_deviations.clear();
  }
  return Text("pre", report.ToText());
}

std::string Counterexamples(const PassReport& pass, const Figures& figures) {
  std::string html;
  for (const FailedCheck& failed : pass.counterexamples) {
    std::string rows;
    for (const auto& [name, data] : failed.inputs) rows += Row({name, data});
    html +=
        Folded(absl::StrCat(failed.rule, " at ", failed.site, ": ",
                            failed.description),
               figures.Show(failed.drawing) + Table({"input", "data"}, rows));
  }
  return html;
}

std::string FormHtml(const Form& form, const Figures& figures) {
  std::string sites;
  for (const AppliedRewrite* rewrite : form) {
    if (rewrite->number > 0) absl::StrAppend(&sites, "#", rewrite->number, " ");
    absl::StrAppend(&sites, rewrite->site, "\n");
  }
  const auto& drawing = form.front()->drawing;
  return (drawing ? figures.Show(*drawing) : "") + Text("pre", sites);
}

std::string Rewrites(const PassReport& pass, const Figures& figures) {
  std::string html;
  for (const auto& [rule, forms] : FormsOf(pass)) {
    std::string body;
    size_t count = 0;
    for (const Form& form : forms) {
      count += form.size();
      const std::string title = absl::StrCat(
          form.front()->site,
          form.size() > 1 ? absl::StrCat(" and ", form.size() - 1, " like it")
                          : "");
      const std::string shown = FormHtml(form, figures);
      body += forms.size() == 1 ? shown : Folded(title, shown);
    }
    html += Folded(absl::StrCat(rule, ": ", Sites(count)), body);
  }
  return html;
}

std::string Refusals(const PassReport& pass) {
  std::string html;
  for (const Refusal& refusal : pass.refusals) {
    html += Folded(refusal.ToString(),
                   Text("pre", absl::StrJoin(refusal.sites, "\n")));
  }
  return html;
}

std::string NearMisses(const PassReport& pass) {
  std::map<std::string_view, std::vector<const NearMiss*>> rules;
  for (const NearMiss& miss : pass.near_misses)
    rules[miss.rule].push_back(&miss);
  std::string html;
  for (auto& [rule, misses] : rules) {
    std::ranges::stable_partition(misses, &NearMiss::has_structure);
    std::string rows;
    for (const NearMiss* miss : misses)
      rows += Row({miss->at, miss->node, miss->expected, miss->found});
    html += Folded(absl::StrCat(rule, ": ", Sites(misses.size())),
                   Table({"value", "node", "expected", "found"}, rows));
  }
  return html;
}

std::string Errors(const PassReport& pass) {
  double worst = 0;
  const auto consider = [&](const auto& measured) {
    const double error = measured.deviation.relative();
    if (std::isfinite(error)) worst = std::max(worst, error);
  };
  std::ranges::for_each(pass.site_deviations, consider);
  std::ranges::for_each(pass.output_deviations, consider);

  std::string rows;
  const auto number = [](double x) { return absl::StrFormat("%.2e", x); };
  const auto add = [&](const std::string& where, const std::string& form,
                       const Deviation& error,
                       std::optional<double> sensitivity) {
    const double bar = error.relative() == 0      ? 0
                       : error.relative() < worst ? error.relative() / worst
                                                  : 1;
    rows += Row(
        {where, form, sensitivity ? number(*sensitivity) : "",
         number(error.max()), number(error.rms()), number(error.relative())},
        Element("td", Text(absl::StrCat("progress value=", bar), "")));
  };
  for (const OutputDeviation& output : pass.output_deviations)
    add("output " + Quote(output.output), "", output.deviation, {});
  for (const SiteDeviation& site : pass.site_deviations) {
    add(site.site, (site.replaced ? "now " : "left; tried ") + site.replacement,
        site.deviation, site.sensitivity);
  }
  return Table({"at", "form", "sensitivity", "max", "rms", "relative", ""},
               rows);
}

std::string ReportPage(const Report& report) {
  const Figures figures(MostWantedFirst(report));
  std::string links;
  std::string body;
  const auto add = [&](std::string_view id, std::string_view title,
                       const auto& show, const auto&... arguments) {
    std::string section;
    for (const PassReport& pass : report.passes) {
      const std::string html = show(pass, arguments...);
      if (!html.empty()) section += Text("h3", pass.name) + html;
    }
    if (section.empty()) return;
    links += Text(absl::StrCat("a href=#", id), title);
    body += Text(absl::StrCat("h2 id=", id), title) + section;
  };
  add("counterexamples", "Counterexamples", Counterexamples, figures);
  add("errors", "Errors of approximations", Errors);
  add("rewrites", "Rewrites", Rewrites, figures);
  add("refusals", "Sites that were left", Refusals);
  add("misses", "Near misses", NearMisses);
  return Page(
      "graphir report for " + report.target,
      absl::StrCat(
          Element("nav", links),
          figures.note().empty() ? "" : Text("p class=note", figures.note()),
          Text("h2", "Summary"), Summary(report), body));
}

}  // namespace
}  // namespace html

std::string Report::ToHtml() const { return html::ReportPage(*this); }

}  // namespace graphir
