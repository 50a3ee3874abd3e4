#include "bindings/c/reports.h"

#include "bindings/c/arguments.h"
#include "bindings/c/handles.h"

namespace graphir::c {
namespace {

struct KeptReport : Object {
  explicit KeptReport(Report report) : report(std::move(report)) {}
  const Report report;
};

std::shared_ptr<KeptReport> FindReport(graphir_report report) {
  return Find<KeptReport>(report.id, "report");
}

graphir_report_info TotalsOf(const Report& report) {
  graphir_report_info totals{.approximated = report.approximated()};
  for (const PassReport& pass : report.passes) {
    totals.rewrites += std::ssize(pass.rewrites);
    for (const Refusal& refusal : pass.refusals)
      totals.refused_sites += std::ssize(refusal.sites);
    totals.passed_checks += pass.checks.passed;
    totals.failed_checks += pass.checks.failed;
    totals.unchecked += pass.checks.num_unchecked();
  }
  return totals;
}

}  // namespace

graphir_report NewReport(Report report) {
  return {Publish(std::make_shared<KeptReport>(std::move(report)))};
}

#pragma GCC visibility push(default)
extern "C" {

graphir_status graphir_report_release(graphir_report report) {
  return Release<KeptReport>(report.id, "report");
}

graphir_status graphir_report_get_info(graphir_report report,
                                       graphir_report_info* info) try {
  WriteStruct(TotalsOf(FindReport(report)->report), info, "info");
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_report_to_text(graphir_report report,
                                      graphir_buffer* text) try {
  NotNull(text, "text");
  *text = NewBuffer(FindReport(report)->report.ToText());
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_report_to_json(graphir_report report,
                                      graphir_buffer* json) try {
  NotNull(json, "json");
  *json = NewBuffer(FindReport(report)->report.ToJson());
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_report_to_html(graphir_report report,
                                      graphir_buffer* html) try {
  NotNull(html, "html");
  *html = NewBuffer(FindReport(report)->report.ToHtml());
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace graphir::c
