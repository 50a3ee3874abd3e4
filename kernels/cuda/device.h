// A GPU, with a stream and a cuBLAS handle: what the backend and the
// checks need around the kernels.
//
//   Device device;
//   GRAPHIR_CUDA_TRY(device.Open());
//   Memory x;
//   GRAPHIR_CUDA_TRY(device.Allocate(bytes, x));
//   GRAPHIR_CUDA_TRY(device.Upload(x.get(), data, bytes));

#ifndef GRAPHIR_KERNELS_CUDA_DEVICE_H_
#define GRAPHIR_KERNELS_CUDA_DEVICE_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "kernels/cuda/kernels.h"

namespace graphir::cuda {

// A destructor has nobody to tell of a failure. One that harms the device is
// returned by every later call as well.
struct Release {
  void operator()(void* memory) const;
  void operator()(Stream stream) const;
  void operator()(Blas blas) const;
};

using Memory = std::unique_ptr<void, Release>;

// Gives the thread back the device that it had before Device::Select.
class Selection {
 public:
  Selection() = default;
  Selection(const Selection&) = delete;
  Selection& operator=(const Selection&) = delete;
  ~Selection();

 private:
  friend class Device;
  std::optional<int> previous_;
};

// For one thread at a time. All its work goes to its own stream, and needs it
// to be the thread's current device.
class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  // Must succeed before anything else is called. It fails if there is no driver
  // or no such GPU. The default is the thread's current one, which stays so.
  Status Open(std::optional<int> ordinal = {});

  const std::string& name() const { return name_; }
  Stream stream() const { return stream_.get(); }
  Blas blas() const { return blas_.get(); }

  // Makes it the calling thread's device while `selection` lives.
  Status Select(Selection& selection) const;
  // Aligned to 256 bytes; null if `bytes` is 0.
  Status Allocate(size_t bytes, Memory& memory) const;
  Status Copy(void* to, const void* from, size_t bytes) const;
  // These three wait for the stream, and so report what went wrong in a kernel.
  Status Wait() const;
  Status Upload(void* to, const void* host, size_t bytes) const;
  Status Download(void* host, const void* from, size_t bytes) const;
  // How long the device takes over what `work` queues.
  Status Time(const std::function<Status()>& work, double& seconds) const;

 private:
  int ordinal_ = 0;
  std::string name_;
  std::unique_ptr<CUstream_st, Release> stream_;
  std::unique_ptr<cublasContext, Release> blas_;
};

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_DEVICE_H_
