// Runs one side of a comparison, and keeps count of the work.

#ifndef GRAPHIR_LIB_CHECK_RUNNER_H_
#define GRAPHIR_LIB_CHECK_RUNNER_H_

#include <cmath>
#include <string>
#include <utility>

#include "lib/check/trial.h"
#include "lib/eval/interpreter.h"

namespace graphir::check {

// It borrows the module.
class Runner {
 public:
  // Errors start with `name`, unless that is empty.
  Runner(const Module& module, EvalOptions options, std::string name = "")
      : module_(module), options_(std::move(options)), name_(std::move(name)) {}

  const Module& module() const { return module_; }
  const EvalOptions& options() const { return options_; }
  // Of all runs so far, in the unit of Limits::run_operations.
  double work() const { return work_; }

  // Within the limits of this side's runs.
  absl::StatusOr<NamedData> MakeInputs(const InputSpace& space,
                                       const Trial& trial) const;

  // In the model's own types. A run that would take over `most_work` fails, as
  // it does past a limit.
  absl::StatusOr<NamedData> Run(const NamedData& inputs,
                                double most_work = HUGE_VAL,
                                decltype(EvalOptions::observe) observe = {});
  absl::StatusOr<NamedData> RunInFloat64(const NamedData& inputs,
                                         const Adjustment& adjustment);
  absl::StatusOr<NamedData> RunOn(std::shared_ptr<const Backend> backend,
                                  const NamedData& inputs);

 private:
  absl::StatusOr<NamedData> RunWith(const EvalOptions& options,
                                    const NamedData& inputs, double most_work,
                                    const Adjustment& adjustment = {});

  const Module& module_;
  const EvalOptions options_;
  const std::string name_;
  double work_ = 0;
};

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_RUNNER_H_
