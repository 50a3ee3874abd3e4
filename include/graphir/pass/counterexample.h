// The evidence that a rewrite, or a pass, changes a model's answer.
//
//   Pipeline pipeline({.on_counterexample = SaveCounterexamplesIn("failed")});

#ifndef GRAPHIR_PASS_COUNTEREXAMPLE_H_
#define GRAPHIR_PASS_COUNTEREXAMPLE_H_

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "graphir/eval/datum.h"
#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// `Compare(before, after, {inputs})` shows the difference. The references last
// for the call that is given it.
struct Counterexample {
  // For a whole model that no one rule can be blamed for, the pass.
  std::string rule;
  std::string description;  // "x = 7 gives 6 against 7"
  // The old nodes and their replacement as models of their own, or the whole
  // model as it first was and as it is now.
  const Module& before;
  const Module& after;
  const NamedData& inputs;
  // The formulas agree, but `after` overflows or loses digits.
  bool is_imprecise = false;
};

// An error ends the pipeline.
using CounterexampleHook = std::function<absl::Status(const Counterexample&)>;

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_COUNTEREXAMPLE_H_
