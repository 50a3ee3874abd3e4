#include "lib/check/runner.h"

#include <algorithm>

#include "lib/support/errors.h"

namespace graphir::check {
namespace {

// Calling a kernel takes about as long as this many operations.
constexpr double kWorkPerStep = 1000;

void Lower(int64_t& limit, double to) {
  if (to < static_cast<double>(limit)) limit = static_cast<int64_t>(to);
}

}  // namespace

absl::StatusOr<NamedData> Runner::MakeInputs(const InputSpace& space,
                                             const Trial& trial) const {
  return check::MakeInputs(
      space, trial, module_.limits(),
      options_.use_check_limits ? &Limits::check_bytes : &Limits::run_bytes);
}

absl::StatusOr<NamedData> Runner::Run(const NamedData& inputs, double most_work,
                                      decltype(EvalOptions::observe) observe) {
  EvalOptions options = options_;
  options.observe = std::move(observe);
  return RunWith(options, inputs, most_work);
}

absl::StatusOr<NamedData> Runner::RunInFloat64(const NamedData& inputs,
                                               const Adjustment& adjustment) {
  EvalOptions options = options_;
  options.all_float64 = true;
  return RunWith(options, inputs, HUGE_VAL, adjustment);
}

absl::StatusOr<NamedData> Runner::RunOn(std::shared_ptr<const Backend> backend,
                                        const NamedData& inputs) {
  EvalOptions options = options_;
  options.backend = std::move(backend);
  return RunWith(options, inputs, HUGE_VAL);
}

absl::StatusOr<NamedData> Runner::RunWith(const EvalOptions& options,
                                          const NamedData& inputs,
                                          double most_work,
                                          const Adjustment& adjustment) {
  Limits limits = module_.limits();
  const bool is_check = options.use_check_limits;
  Lower(is_check ? limits.check_operations : limits.run_operations, most_work);
  Lower(is_check ? limits.check_steps : limits.run_steps,
        most_work / kWorkPerStep);
  Meter meter(limits, is_check);
  absl::StatusOr<NamedData> outputs =
      EvaluateMetered(module_, inputs, options, meter, adjustment);
  // What was refused was charged, but not done.
  work_ += std::min(meter.operations(), most_work) +
           kWorkPerStep * static_cast<double>(meter.steps());
  if (outputs.ok() || name_.empty()) return outputs;
  return Within(outputs.status(), name_);
}

}  // namespace graphir::check
