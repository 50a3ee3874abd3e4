// Prints the check program's results as Markdown tables, a row at a time. Each
// header names the device, so that a table which is copied out keeps it.

#ifndef GRAPHIR_KERNELS_CUDA_CHECK_TABLES_H_
#define GRAPHIR_KERNELS_CUDA_CHECK_TABLES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "kernels/cuda/kernels.h"

namespace graphir::cuda::check {

void PrintTestHeader(const std::string& device);
void PrintTestRow(const char* kernel, int cases, int failed, int skipped);

struct Timing {
  std::string kernel;
  DataType type;
  Rows rows;
  // What the kernel must read and write. With 0, it gets no bandwidth.
  int64_t bytes;
  // For a copy from device to device that moves as many bytes.
  double copy_seconds;
  double seconds;
  std::optional<double> unfused_seconds;
};

void PrintBandwidthHeader(const std::string& device);
void PrintBandwidthRow(const Timing& timing);

}  // namespace graphir::cuda::check

#endif  // GRAPHIR_KERNELS_CUDA_CHECK_TABLES_H_
