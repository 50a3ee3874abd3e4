#include "tools/device.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "kernels/cuda/backend/entry.h"

namespace graphir::tool {
namespace {

namespace fs = std::filesystem;

fs::path ModulePath() {
  std::error_code error;
  if (const char* given = std::getenv("GRAPHIR_CUDA_MODULE"); given && *given)
    return fs::absolute(given, error);
  const fs::path command = fs::read_symlink("/proc/self/exe", error);
  return command.parent_path().parent_path() / "lib/libgraphir-cuda.so";
}

}  // namespace

absl::StatusOr<std::shared_ptr<const DeviceBackend>> OpenDevice(
    std::string_view name) {
  if (name == "cpu") return nullptr;
  const fs::path path = ModulePath();
  if (std::error_code error; !fs::exists(path, error)) {
    return absl::UnavailableError(
        absl::StrCat("cannot use CUDA: the backend ", path.string(),
                     " is not there; build graphir with the CUDA Toolkit and "
                     "-DGRAPHIR_CUDA=ON"));
  }
  // It stays loaded, as the backend's code is in it.
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module ? dlsym(module, "GraphirOpenCudaBackend") : nullptr;
  if (!entry) {
    return absl::UnavailableError(absl::StrCat(
        "cannot use CUDA: its backend does not load: ", dlerror()));
  }
  absl::StatusOr<std::shared_ptr<const DeviceBackend>> backend;
  reinterpret_cast<decltype(&GraphirOpenCudaBackend)>(entry)(&backend);
  return backend;
}

}  // namespace graphir::tool
