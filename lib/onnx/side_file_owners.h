// Which models need which side files. A copy of a model names the same side
// file as the original, so a file's name says nothing of whose it is.

#ifndef GRAPHIR_LIB_ONNX_SIDE_FILE_OWNERS_H_
#define GRAPHIR_LIB_ONNX_SIDE_FILE_OWNERS_H_

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "graphir/ir/module.h"

// Private, but used beyond the library that defines it.
#pragma GCC visibility push(default)
namespace graphir {

// The entry in a folder that a rename to `path` would replace.
std::filesystem::path EntryOf(const std::filesystem::path& path);

// The entries that the ONNX model at `path` names as side files, whether or not
// they exist. Nothing if it is no such model. Reads no large weights.
std::optional<std::set<std::filesystem::path>> SideFilesNamedBy(
    const std::filesystem::path& path);

// The side files that must outlive saving `module` as `destination`: those of
// its source, and of each other model in the destination's folder, whatever
// that is called.
class SideFilesInUse {
 public:
  SideFilesInUse(const Module& module, const std::string& destination);

  // A model that names `file`, or null.
  const std::filesystem::path* UserOf(const std::filesystem::path& file) const;
  // Whether a model could not be read, so that it may name any file.
  bool is_incomplete() const { return is_incomplete_; }

 private:
  void Add(const std::filesystem::path& file,
           const std::filesystem::path& model);

  std::map<std::filesystem::path, std::filesystem::path> users_;
  bool is_incomplete_ = false;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_LIB_ONNX_SIDE_FILE_OWNERS_H_
