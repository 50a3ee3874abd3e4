// Cuts a kernel's workspace into arrays.

#ifndef GRAPHIR_KERNELS_CUDA_WORKSPACE_H_
#define GRAPHIR_KERNELS_CUDA_WORKSPACE_H_

#include <cstddef>
#include <cstdint>

namespace graphir::cuda {

class Workspace {
 public:
  // With no `base` it only counts.
  explicit Workspace(void* base) : base_(static_cast<char*>(base)) {}

  // Each array starts on 16 bytes, if the workspace does.
  template <typename T = float>
  T* Take(int64_t size) {
    void* array = base_ ? base_ + bytes_ : nullptr;
    bytes_ += (size * sizeof(T) + 15) / 16 * 16;
    return static_cast<T*>(array);
  }

  size_t bytes() const { return bytes_; }

 private:
  char* base_;
  size_t bytes_ = 0;
};

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_WORKSPACE_H_
