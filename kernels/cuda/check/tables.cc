#include "kernels/cuda/check/tables.h"

#include <cstdio>

#include "kernels/cuda/check/harness.h"

namespace graphir::cuda::check {

void PrintTestHeader(const std::string& device) {
  std::printf(
      "| Kernel (%s) | Cases | Agree | Failed | Skipped for lack of memory |\n"
      "|---|--:|--:|--:|--:|\n",
      device.c_str());
}

void PrintTestRow(const char* kernel, int cases, int failed, int skipped) {
  std::printf("| %-24s | %4d | %4d | %4d | %4d |\n", kernel, cases,
              cases - failed - skipped, failed, skipped);
  std::fflush(stdout);
}

void PrintBandwidthHeader(const std::string& device) {
  std::printf(
      "| Kernel (%s) | Type | Shape | µs | GB/s | Of a copy | Unfused, µs "
      "| Gain |\n"
      "|---|---|--:|--:|--:|--:|--:|--:|\n",
      device.c_str());
}

void PrintBandwidthRow(const Timing& timing) {
  const std::string shape = std::to_string(timing.rows.count) + "x" +
                            std::to_string(timing.rows.width);
  std::printf("| %-24s | %-4s | %12s | %10.1f ", timing.kernel.c_str(),
              NameOf(timing.type), shape.c_str(), timing.seconds * 1e6);
  if (timing.bytes > 0) {
    std::printf("| %5.0f | %4.0f%% ",
                static_cast<double>(timing.bytes) / timing.seconds / 1e9,
                100 * timing.copy_seconds / timing.seconds);
  } else {
    std::printf("| %5s | %5s ", "", "");
  }
  if (const std::optional<double> unfused = timing.unfused_seconds) {
    std::printf("| %10.1f | %5.1fx |\n", *unfused * 1e6,
                *unfused / timing.seconds);
  } else {
    std::printf("| %10s | %6s |\n", "", "");
  }
  std::fflush(stdout);
}

}  // namespace graphir::cuda::check
