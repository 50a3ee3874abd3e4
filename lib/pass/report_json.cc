#include "graphir/pass/report.h"
#include "nlohmann/json.hpp"

namespace graphir {
namespace {

using Json = nlohmann::ordered_json;

// Keys may be added within a version, but none changes its meaning.
constexpr int kReportVersion = 1;

Json StatsJson(const ModuleStats& stats) {
  return {{"opset", stats.opset},
          {"nodes", stats.nodes},
          {"initializers", stats.initializers},
          {"weight_bytes", stats.weight_bytes},
          {"functions", stats.functions},
          {"operators", stats.operators}};
}

// JSON has no infinity, so that becomes null.
Json WithDeviation(Json json, const Deviation& deviation) {
  json["max_error"] = deviation.max();
  json["rms_error"] = deviation.rms();
  json["relative_error"] = deviation.relative();
  return json;
}

Json DeviationsJson(const PassReport& pass) {
  Json json = {{"sites", Json::array()}, {"outputs", Json::array()}};
  for (const SiteDeviation& site : pass.site_deviations) {
    json["sites"].push_back(WithDeviation({{"site", site.site},
                                           {"replacement", site.replacement},
                                           {"replaced", site.replaced}},
                                          site.deviation));
    if (site.sensitivity)
      json["sites"].back()["sensitivity"] = *site.sensitivity;
  }
  for (const OutputDeviation& output : pass.output_deviations) {
    json["outputs"].push_back(
        WithDeviation({{"output", output.output}}, output.deviation));
  }
  return json;
}

Json PassJson(const PassReport& pass) {
  Json refusals = Json::array();
  for (const Refusal& refusal : pass.refusals) {
    refusals.push_back({{"subject", refusal.subject},
                        {"reason", refusal.reason},
                        {"message", refusal.ToString()},
                        {"sites", refusal.sites}});
  }
  Json misses = Json::array();
  for (const NearMiss& miss : pass.near_misses) {
    misses.push_back({{"rule", miss.rule},
                      {"at", miss.at},
                      {"node", miss.node},
                      {"expected", miss.expected},
                      {"found", miss.found}});
  }
  Json rewrites = Json::array();
  for (const auto& [number, rule, site, drawing] : pass.rewrites)
    rewrites.push_back({{"number", number}, {"rule", rule}, {"site", site}});
  return {{"name", pass.name},
          {"changed", pass.changed},
          {"runs", pass.runs},
          {"seconds", pass.seconds},
          {"nodes_before", pass.nodes_before},
          {"nodes_after", pass.nodes_after},
          {"counters", pass.counters},
          {"checks",
           {{"passed", pass.checks.passed},
            {"failed", pass.checks.failed},
            {"unchecked", pass.checks.num_unchecked()},
            {"unchecked_by_reason", pass.checks.unchecked}}},
          {"rewrites", std::move(rewrites)},
          {"refusals", std::move(refusals)},
          {"near_misses", std::move(misses)},
          {"approximated", pass.approximated},
          {"deviations", DeviationsJson(pass)}};
}

Json DeviceJson(const DeviceReport& device) {
  Json computed = Json::object();
  for (const auto& [op, usage] : device.computed)
    computed[op] = {{"runs", usage.runs}, {"worst_error", usage.worst_error}};
  return {{"name", device.name},
          {"computed", std::move(computed)},
          {"fallbacks", device.fallbacks}};
}

}  // namespace

std::string Report::ToJson() const {
  Json json = {{"version", kReportVersion},     {"target", target},
               {"before", StatsJson(before)},   {"after", StatsJson(after)},
               {"passes", Json::array()},       {"warnings", warnings},
               {"approximated", approximated()}};
  for (const PassReport& pass : passes)
    json["passes"].push_back(PassJson(pass));
  if (device) json["device"] = DeviceJson(*device);
  // A node's name need not be UTF-8, but JSON must be.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace graphir
