// How a call to the device ended. This folder builds with the CUDA Toolkit
// alone, so it cannot use Abseil's Status.

#ifndef GRAPHIR_KERNELS_CUDA_STATUS_H_
#define GRAPHIR_KERNELS_CUDA_STATUS_H_

#include <string>
#include <utility>

namespace graphir::cuda {

class [[nodiscard]] Status {
 public:
  Status() = default;
  // `cause` is not empty.
  explicit Status(std::string cause) : cause_(std::move(cause)) {}

  bool ok() const { return cause_.empty(); }
  const std::string& message() const { return cause_; }

 private:
  std::string cause_;
};

}  // namespace graphir::cuda

#define GRAPHIR_CUDA_TRY(...)                                   \
  do {                                                          \
    if (::graphir::cuda::Status graphir_status = (__VA_ARGS__); \
        !graphir_status.ok())                                   \
      return graphir_status;                                    \
  } while (false)

#endif  // GRAPHIR_KERNELS_CUDA_STATUS_H_
