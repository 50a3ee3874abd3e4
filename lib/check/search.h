// Looks for inputs on which a result does not give the answer of its source.

#ifndef GRAPHIR_LIB_CHECK_SEARCH_H_
#define GRAPHIR_LIB_CHECK_SEARCH_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "lib/check/input_space.h"
#include "lib/check/judge.h"
#include "lib/check/trial.h"

namespace graphir::check {

// Inputs, and a judgement of them that has a mismatch.
struct Failure {
  NamedData inputs;
  Judgement judgement;
  // What they were made from, unless they were given.
  std::optional<Trial> trial = {};
  // The CPU does not show it.
  bool is_on_device = false;
};

struct SearchOptions {
  uint64_t seed = 0;
  // The sizes of dynamic axes start here.
  int64_t least_size;
  // Once the recipes have taken this much work, and the edge sizes as much
  // again, only the first few of each are still tried.
  double work;
  int least_trials;
  int least_edges;
  // For finding sizes at which the source runs.
  double fitting_work;
  // To be tried second, as it has failed on a similar pair.
  std::optional<Recipe> failed_recipe = {};
};

struct SearchResult {
  Judgement total = {};
  // Those on which both sides were compared.
  int64_t num_trials = 0;
  // What a device repeats: the first inputs, which are ordinary, and the first
  // trial of each other recipe.
  std::vector<NamedData> ordinary = {};
  std::vector<Trial> extremes = {};
  std::optional<Failure> failure = {};
};

// It stops at the first failure. Fails if the sides cannot be compared on
// ordinary inputs; a later trial on which the source fails shows nothing, and
// is passed over.
absl::StatusOr<SearchResult> Search(const InputSpace& space, Judge& judge,
                                    const SearchOptions& options);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_SEARCH_H_
