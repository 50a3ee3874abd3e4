// Spends an error budget. Independent errors add up as their squares, which
// ranks the ways to widen a site. How many of them are needed is then found by
// running the model, so the result does not rest on that estimate.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/support/status.h"
#include "passes/approximate/site.h"

namespace graphir::approximate {
namespace {

// So that time stays linear in the size of the model.
constexpr size_t kMostSensitivityRuns = 64;
// Stands for an error that has no size, so that such can still be ranked.
constexpr double kHugeError = 1e6;

double Squared(double error) {
  return std::pow(std::min(error, kHugeError), 2);
}

double SquaredErrorAt(const Site& site, size_t choice) {
  return choice < site.forms.size()
             ? Squared(site.forms[choice].deviation.relative())
             : 0;
}

double BytesAt(const Site& site, size_t choice) {
  return choice < site.forms.size() ? site.forms[choice].bytes : site.bytes;
}

Substitutes SubstitutesFor(std::span<Site* const> sites) {
  Substitutes substitutes;
  for (const Site* site : sites) {
    for (size_t n = 0; site->is_narrowed() && n < site->nodes.size(); ++n) {
      substitutes[site->nodes[n]] =
          std::bind_front(&NodeModel::Run, site->forms[site->choice].models[n]);
    }
  }
  return substitutes;
}

// Neighbours that are measured in one run share its error as their own errors
// do.
absl::Status MeasureSensitivities(std::span<Site* const> sites,
                                  const Calibration& calibration) {
  const size_t runs = std::min(sites.size(), kMostSensitivityRuns);
  for (size_t run = 0; run < runs; ++run) {
    const size_t first = run * sites.size() / runs;
    const auto group =
        sites.subspan(first, (run + 1) * sites.size() / runs - first);
    GRAPHIR_ASSIGN_OR_RETURN(
        const double error,
        calibration.ErrorWith(
            absl::StrCat("sensitivity ", run + 1, " of ", runs),
            SubstitutesFor(group)));
    double total = 0;
    for (const Site* site : group) total += SquaredErrorAt(*site, site->choice);
    for (Site* site : group) {
      const double share =
          total > 0 ? SquaredErrorAt(*site, site->choice) / total : 1;
      site->sensitivity = std::sqrt(Squared(error) * share);
    }
  }
  return absl::OkStatus();
}

// Each entry takes a site to its next form, the best for its bytes first.
std::vector<Site*> RankWidenings(std::span<Site* const> sites) {
  // Any widening costs time too, however small the weights are.
  double least_cost = 1;
  for (const Site* site : sites)
    least_cost += site->bytes / (16.0 * sites.size());
  std::vector<std::pair<double, Site*>> ranked;
  for (Site* site : sites) {
    const double own = SquaredErrorAt(*site, site->choice);
    const double reach =
        own > 0 ? Squared(site->sensitivity.value_or(0)) / own : 0;
    // A form that gains little may lie on the way to one that gains much.
    for (size_t from = site->choice; from < site->forms.size();) {
      std::pair<double, size_t> best = {-HUGE_VAL, from + 1};
      for (size_t to = from + 1; to <= site->forms.size(); ++to) {
        const double gain =
            reach * (SquaredErrorAt(*site, from) - SquaredErrorAt(*site, to));
        const double cost =
            std::max(BytesAt(*site, to) - BytesAt(*site, from), 0.0) +
            least_cost;
        best = std::max(best, {gain / cost, to});
      }
      for (; from < best.second; ++from) ranked.emplace_back(best.first, site);
    }
  }
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const auto& entry) { return entry.first; });
  std::vector<Site*> widenings;
  widenings.reserve(ranked.size());
  for (const auto& [worth, site] : ranked) widenings.push_back(site);
  return widenings;
}

}  // namespace

absl::Status FitBudget(std::vector<Site>& sites, double bound,
                       const Calibration& calibration) {
  std::vector<Site*> narrowed;
  for (Site& site : sites) {
    if (site.is_narrowed()) narrowed.push_back(&site);
  }
  const auto error_now = [&] {
    return calibration.ErrorWith("fitting the budget",
                                 SubstitutesFor(narrowed));
  };
  GRAPHIR_ASSIGN_OR_RETURN(const double narrowest, error_now());
  if (narrowest <= bound) return absl::OkStatus();
  GRAPHIR_RETURN_IF_ERROR(MeasureSensitivities(narrowed, calibration));

  const std::vector<Site*> widenings = RankWidenings(narrowed);
  size_t taken = 0;
  const auto take = [&](size_t count) {
    while (taken < count) ++widenings[taken++]->choice;
    while (taken > count) --widenings[--taken]->choice;
  };
  // With all of them the model is exact.
  size_t too_few = 0;
  size_t enough = widenings.size();
  while (enough - too_few > 1) {
    take(std::midpoint(too_few, enough));
    GRAPHIR_ASSIGN_OR_RETURN(const double error, error_now());
    (error <= bound ? enough : too_few) = taken;
  }
  take(enough);
  return absl::OkStatus();
}

}  // namespace graphir::approximate
