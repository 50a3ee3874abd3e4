#include "lib/eval/meter.h"

#include <utility>

#include "lib/eval/cpu/args.h"
#include "lib/ir/limits.h"

namespace graphir {
namespace {

thread_local Meter* current_meter = nullptr;

}  // namespace

Meter::Meter(const Limits& limits, bool is_check)
    : limits_(limits),
      is_check_(is_check),
      outer_(std::exchange(current_meter, this)) {}

Meter::~Meter() { current_meter = outer_; }

Meter* Meter::Current() { return current_meter; }

absl::Status Meter::Step() {
  const Limit limit = is_check_ ? &Limits::check_steps : &Limits::run_steps;
  if (++steps_ <= limits_.*limit) return absl::OkStatus();
  return OverLimit("the run takes too many steps", limits_, limit);
}

absl::Status Meter::Spend(double operations) {
  const Limit limit =
      is_check_ ? &Limits::check_operations : &Limits::run_operations;
  operations_ += operations;
  if (operations_ <= static_cast<double>(limits_.*limit))
    return absl::OkStatus();
  return OverLimit("the run takes too many operations", limits_, limit);
}

absl::Status Meter::CheckRoom(double bytes) const {
  const Limit limit = is_check_ ? &Limits::check_bytes : &Limits::run_bytes;
  if (static_cast<double>(*held_bytes_) + bytes <=
      static_cast<double>(limits_.*limit))
    return absl::OkStatus();
  return OverLimit("the run takes too much memory", limits_, limit);
}

void cpu::Spend(double operations) {
  if (current_meter) ThrowIfError(current_meter->Spend(operations));
}

void cpu::RequireRoom(double bytes) {
  if (current_meter) ThrowIfError(current_meter->CheckRoom(bytes));
}

}  // namespace graphir
