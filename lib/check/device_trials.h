// Repeats on a device the trials that have passed on the CPU, whose kernels
// keep some sums in float64 and so may hide an overflow.

#ifndef GRAPHIR_LIB_CHECK_DEVICE_TRIALS_H_
#define GRAPHIR_LIB_CHECK_DEVICE_TRIALS_H_

#include <memory>
#include <optional>

#include "graphir/eval/device.h"
#include "lib/check/search.h"

namespace graphir::check {

struct DeviceResult {
  // Its errors are those of the ordinary inputs.
  Judgement total = {};
  std::optional<Failure> failure = {};
};

// It stops at the first failure. `space` is the one that was searched, and may
// be null if `found` has no extreme trials. Fails with DataLoss if a node is
// wrong on ordinary inputs, and with Unavailable if the device fails.
absl::StatusOr<DeviceResult> RepeatOnDevice(
    const std::shared_ptr<const DeviceBackend>& device, const InputSpace* space,
    Judge& judge, const SearchResult& found);

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_DEVICE_TRIALS_H_
