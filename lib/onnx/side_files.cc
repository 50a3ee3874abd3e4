#include "lib/onnx/side_files.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

namespace fs = std::filesystem;

bool IsWithin(const fs::path& file, const fs::path& folder) {
  return !folder.empty() &&
         std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

SideFiles::SideFiles(std::string model_path) {
  std::error_code error;
  if (!model_path.empty()) {
    paths_.push_back(fs::absolute(std::move(model_path), error));
  }
}

absl::StatusOr<Buffer> SideFiles::Read(std::string_view location,
                                       uint64_t offset, uint64_t size) {
  auto it = by_location_.find(location);
  if (it == by_location_.end()) {
    GRAPHIR_ASSIGN_OR_RETURN(
        Buffer file, Within(Open(location), "side file ", Quote(location)));
    it = by_location_.emplace(location, std::move(file)).first;
  }
  const Buffer& file = it->second;
  if (offset > file.size() || size > file.size() - offset) {
    const bool lfs = file.bytes().starts_with("version https://git-lfs");
    return Invalid("side file ", Quote(location),
                   lfs ? " is a Git LFS pointer" : " is cut short", ": it has ",
                   file.size(), " bytes, but ", size,
                   " are needed from offset ", offset);
  }
  return file.Slice(file.bytes().substr(offset, size));
}

absl::StatusOr<Buffer> SideFiles::Open(std::string_view location) {
  if (paths_.empty()) {
    return Invalid("the model came from memory, so its folder is not known");
  }
  absl::Status outside = Invalid("it lies outside the model's folder");
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.empty() || location.find('\0') != std::string_view::npos) {
    return Invalid("that is not a file's name");
  }
  if (relative.is_absolute() || *relative.begin() == "..") return outside;

  const fs::path model = paths_.front();
  const fs::path path = model.parent_path() / relative;
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error)
    return Invalid(error.message(), " (looked for ", Quote(path.string()), ")");
  if (!IsWithin(real, fs::canonical(model.parent_path(), error)) &&
      !IsWithin(real, fs::canonical(model, error).parent_path())) {
    return outside;
  }
  if (!fs::is_regular_file(real, error)) return Invalid("it is not a file");
  paths_.push_back(path);
  // Many locations can name one file, which must be read or mapped only once.
  const auto known = by_real_path_.find(real.string());
  if (known != by_real_path_.end()) return known->second;
  GRAPHIR_ASSIGN_OR_RETURN(Buffer file, Buffer::MapFile(real));
  return by_real_path_[real.string()] = std::move(file);
}

}  // namespace graphir
