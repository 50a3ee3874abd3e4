// What --device names. The CUDA backend is a module that is loaded only when it
// is asked for: cuBLAS alone takes longer to load than most commands to run.

#ifndef GRAPHIR_TOOLS_DEVICE_H_
#define GRAPHIR_TOOLS_DEVICE_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "graphir/eval/device.h"

namespace graphir::tool {

// Null for "cpu".
absl::StatusOr<std::shared_ptr<const DeviceBackend>> OpenDevice(
    std::string_view name);

}  // namespace graphir::tool

#endif  // GRAPHIR_TOOLS_DEVICE_H_
