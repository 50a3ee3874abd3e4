#include "graphir/eval/inputs.h"

#include <utility>

#include "graphir/support/status.h"
#include "lib/check/sizes.h"
#include "lib/check/trial.h"
#include "lib/support/errors.h"

namespace graphir {

absl::StatusOr<std::vector<NamedData>> GenerateInputs(
    const Module& module, const InputOptions& options) try {
  GRAPHIR_ASSIGN_OR_RETURN(
      const check::InputSpace space,
      check::InputSpace::OfModel(module, options.signature, options.shapes));
  std::vector<NamedData> trials;
  for (int number = 0; number < options.trials; ++number) {
    // Sizes without a name may have to agree, so they all get one.
    const check::Trial trial{
        check::SmallSizes(space, 2 + number, check::Distinct::kNamed),
        {.seed = options.seed + number}};
    GRAPHIR_ASSIGN_OR_RETURN(
        NamedData inputs,
        check::MakeInputs(space, trial, module.limits(), &Limits::run_bytes));
    trials.push_back(std::move(inputs));
  }
  return trials;
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
