#include "lib/check/search.h"

#include <algorithm>
#include <utility>

#include "graphir/support/status.h"
#include "lib/check/size_fitting.h"
#include "lib/check/sizes.h"

namespace graphir::check {
namespace {

// An extreme input may be a size or a trip count. Its run is given up once it
// has taken this many times the work of an ordinary one.
constexpr double kTimesOrdinaryWork = 4;
constexpr size_t kKeptOrdinaryInputs = 2;

class Searcher {
 public:
  Searcher(const InputSpace& space, Judge& judge, const SearchOptions& options)
      : space_(space), judge_(judge), options_(options) {}

  absl::StatusOr<SearchResult> Run() && {
    GRAPHIR_ASSIGN_OR_RETURN(const Sizes fitting, TryOrdinaryInputs());
    const Sizes sizes = SizesWithNonEmptyResults(fitting);
    std::vector<Recipe> recipes = RecipesFor(space_, sizes, options_.seed);
    recipes.erase(recipes.begin());
    if (options_.failed_recipe)
      recipes.insert(recipes.begin(), *options_.failed_recipe);
    std::vector<Trial> trials;
    trials.reserve(recipes.size());
    for (const Recipe& recipe : recipes) trials.push_back({sizes, recipe});
    TryWithinBudget(trials,
                    options_.least_trials - (options_.failed_recipe ? 0 : 1));

    trials.clear();
    for (Sizes& edge : EdgeSizes(space_, sizes))
      trials.push_back(
          {std::move(edge), {.seed = options_.seed + trials.size()}});
    // What failed before may have been any of these, however costly.
    if (options_.failed_recipe) most_work_ = HUGE_VAL;
    TryWithinBudget(trials, options_.failed_recipe ? std::ssize(trials)
                                                   : options_.least_edges);
    return std::move(result_);
  }

 private:
  // Returns the sizes that fit.
  absl::StatusOr<Sizes> TryOrdinaryInputs() {
    Trial trial{SmallSizes(space_, options_.least_size, Distinct::kAll),
                {.seed = options_.seed}};
    double start = judge_.source().work();
    absl::Status status = Try(trial);
    if (!status.ok() && !absl::IsUnimplemented(status) &&
        !trial.sizes.empty()) {
      GRAPHIR_ASSIGN_OR_RETURN(
          trial.sizes, FitSizes(space_, judge_.source(), options_.least_size,
                                options_.fitting_work));
      start = judge_.source().work();
      status = Try(trial);
    }
    GRAPHIR_RETURN_IF_ERROR(status);
    most_work_ = std::max(
        options_.work, kTimesOrdinaryWork * (judge_.source().work() - start));
    return trial.sizes;
  }

  // Numbers show nothing in an empty result, as of a slice that starts past the
  // end. Returns sizes at which none is empty, if it finds any.
  Sizes SizesWithNonEmptyResults(const Sizes& sizes) {
    const auto has_results = [&] {
      return std::ranges::all_of(result_.total.outputs, [](const auto& output) {
        return output.second.has_element;
      });
    };
    if (has_results()) return sizes;
    for (const Sizes& edge : EdgeSizes(space_, sizes)) {
      if (result_.failure) break;
      Try({edge, {.seed = options_.seed}}).IgnoreError();
      if (has_results()) return edge;
    }
    return sizes;
  }

  void TryWithinBudget(const std::vector<Trial>& trials, int64_t least) {
    const double end = judge_.work() + options_.work;
    const int64_t enough = result_.num_trials + least;
    for (Trial trial : trials) {
      if (result_.failure ||
          (judge_.work() > end && result_.num_trials >= enough))
        return;
      if (Try(trial).ok() || trial.recipe.kind == Recipe::Kind::kOrdinary ||
          !HasIntegerInput())
        continue;
      trial.recipe.spares_parameters = true;
      Try(trial).IgnoreError();
    }
  }

  bool HasIntegerInput() const {
    return std::ranges::any_of(space_.inputs(), [](const InputSpec& input) {
      return IsInteger(input.type.element_type()) && !input.elements;
    });
  }

  absl::Status Try(const Trial& trial) {
    GRAPHIR_ASSIGN_OR_RETURN(NamedData inputs,
                             judge_.source().MakeInputs(space_, trial));
    GRAPHIR_ASSIGN_OR_RETURN(Judgement judgement,
                             judge_.Try(inputs, most_work_));
    ++result_.num_trials;
    // Rounding errors on extreme inputs are huge, and say nothing.
    if (trial.recipe.kind != Recipe::Kind::kOrdinary && !judgement.mismatch()) {
      for (auto& [name, output] : judgement.outputs) output.worst_error = 0;
    }
    result_.total.Merge(judgement);
    if (judgement.mismatch()) {
      result_.failure = {std::move(inputs), std::move(judgement), trial};
    } else {
      KeepForDevice(trial, std::move(inputs));
    }
    return absl::OkStatus();
  }

  void KeepForDevice(const Trial& trial, NamedData inputs) {
    const auto is_alike = [&](const Trial& kept) {
      return kept.recipe.kind == trial.recipe.kind &&
             kept.recipe.scale == trial.recipe.scale;
    };
    if (trial.recipe.kind != Recipe::Kind::kOrdinary) {
      if (std::ranges::none_of(result_.extremes, is_alike))
        result_.extremes.push_back(trial);
      return;
    }
    // An empty tensor leaves a device nothing to compute.
    if (result_.ordinary.empty() ||
        (result_.ordinary.size() < kKeptOrdinaryInputs &&
         std::ranges::count(trial.sizes, 0) == 0))
      result_.ordinary.push_back(std::move(inputs));
  }

  const InputSpace& space_;
  Judge& judge_;
  const SearchOptions& options_;
  double most_work_ = HUGE_VAL;
  SearchResult result_;
};

}  // namespace

absl::StatusOr<SearchResult> Search(const InputSpace& space, Judge& judge,
                                    const SearchOptions& options) {
  return Searcher(space, judge, options).Run();
}

}  // namespace graphir::check
