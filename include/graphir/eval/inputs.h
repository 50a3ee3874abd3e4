// Makes up inputs that a model can run on, and fits given ones to it.

#ifndef GRAPHIR_EVAL_INPUTS_H_
#define GRAPHIR_EVAL_INPUTS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "graphir/eval/datum.h"
#include "graphir/ir/module.h"
#include "graphir/ops/input_shapes.h"

#pragma GCC visibility push(default)
namespace graphir {

struct InputOptions {
  InputShapes shapes = {};
  uint64_t seed = 0;
  int trials = 2;
  // As in EvalOptions.
  std::string signature = {};
};

// One set for each trial, the same on every machine. Inputs with defaults are
// left out. Types must have been inferred. It only reads the module.
//
// Symbolic dimensions get small sizes above 1, other ones each trial. Floats
// have both signs, indices stay within their tables, and masks have padding;
// docs/evaluator.md has the details. These are ordinary inputs: Compare makes
// up its own, which also go to extremes.
absl::StatusOr<std::vector<NamedData>> GenerateInputs(
    const Module& module, const InputOptions& options = {});

// Cuts each set that holds the inputs of several runs of the main graph into a
// set for each. Such arrays have one axis more than the model declares, or
// several times its fixed batch, all for the same number of runs. An array that
// fits as it is goes to every run. Other sets stay as they are. No data is
// copied.
std::vector<NamedData> SplitIntoRuns(const Module& module,
                                     std::span<const NamedData> sets);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_EVAL_INPUTS_H_
