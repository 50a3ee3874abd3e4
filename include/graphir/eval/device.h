// A backend that computes on an accelerator, and says what it could not.
// graphir/cuda/backend.h opens one.

#ifndef GRAPHIR_EVAL_DEVICE_H_
#define GRAPHIR_EVAL_DEVICE_H_

#include <cstdint>
#include <map>
#include <string>

#include "graphir/eval/backend.h"

#pragma GCC visibility push(default)
namespace graphir {

// Where operators ran. It counts runs of nodes, so one node may count often.
struct DeviceReport {
  struct Computed {
    int64_t runs = 0;
    // The largest absolute difference of an element from the float64 result,
    // once that is rounded to the node's type.
    double worst_error = 0;
  };

  std::string name;
  // By operator.
  std::map<std::string, Computed> computed = {};
  // What fell back to the CPU: runs by operator, and then by reason.
  std::map<std::string, std::map<std::string, int64_t>> fallbacks = {};

  std::string ToText() const;
};

// What it has no kernel of its own for falls back to the CPU. A run fails with
// Unavailable if the device does. Methods that are added later will have a
// default.
class DeviceBackend : public Backend {
 public:
  // A snapshot of all runs so far, in every thread.
  virtual DeviceReport report() const = 0;

  // The same kernels, without the test of each node against float64 that the
  // backend may make. The check takes these for extreme inputs, on which a
  // right kernel may overflow or lose every digit: only a whole formula can be
  // judged there. It lasts as long as the backend.
  virtual const Backend& Unjudged() const { return *this; }
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_EVAL_DEVICE_H_
