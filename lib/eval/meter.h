// Holds a run to its module's Limits.

#ifndef GRAPHIR_LIB_EVAL_METER_H_
#define GRAPHIR_LIB_EVAL_METER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "graphir/ir/limits.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

// This thread's kernels charge their work and memory to it while it lives.
class Meter {
 public:
  // Tensors may outlive the run, and be freed by any thread.
  using Tally = std::shared_ptr<std::atomic<size_t>>;

  Meter(const Limits& limits, bool is_check);
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter();

  // Null outside a run.
  static Meter* Current();

  const Limits& limits() const { return limits_; }
  const Tally& held_bytes() const { return held_bytes_; }
  int64_t steps() const { return steps_; }
  double operations() const { return operations_; }

  absl::Status Step();
  absl::Status Spend(double operations);
  absl::Status CheckRoom(double bytes) const;

 private:
  const Limits limits_;
  const bool is_check_;
  Meter* const outer_;
  int64_t steps_ = 0;
  double operations_ = 0;
  const Tally held_bytes_ = std::make_shared<std::atomic<size_t>>(0);
};

namespace cpu {

// How many multiplications a vectorised matrix product makes in the time of one
// operation.
inline constexpr double kProductsPerOperation = 16;

// Each Block charges its bytes, and an operation for each element. A kernel
// calls these ahead of any work, or any other memory, that the sizes of its
// tensors do not bound. They throw Failure past a limit, and take doubles so
// that a product of sizes cannot overflow.
void Spend(double operations);
void RequireRoom(double bytes);

}  // namespace cpu
}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_EVAL_METER_H_
