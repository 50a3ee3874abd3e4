#include "graphir/onnx/export.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include "graphir/ir/verifier.h"
#include "graphir/support/status.h"
#include "lib/io/files/atomic_file.h"
#include "lib/io/files/locked_folder.h"
#include "lib/onnx/model_encoder.h"
#include "lib/onnx/side_file_owners.h"
#include "lib/support/errors.h"

namespace graphir {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMostProtoBytes = OnnxExportOptions().max_model_bytes;

absl::Status WriteModel(const WireWriter& model, AtomicFile& file) {
  model.Emit([&](std::string_view bytes) { file.Write(bytes); },
             [&](const Buffer& buffer) { file.Write(buffer); });
  return file.status();
}

// OUT.onnx.data, then OUT.onnx.1.data, and so on.
fs::path SideFilePath(const std::string& path, int number) {
  return number == 0 ? path + ".data"
                     : absl::StrCat(path, ".", number, ".data");
}

// An untrusted model may name any file in its folder as its side file. So only
// files with the names that exporters give to side files are ever deleted.
bool IsCalledLikeSideFile(const fs::path& file) {
  const std::string name = file.filename();
  return name.ends_with(".data") || name.ends_with(".onnx_data");
}

// Saves a model that has side files, or that replaces one that has. If the
// process stops at any point, every model in the folder is still complete and
// reads the right weights.
class SideFileSaver {
 public:
  SideFileSaver(const Module& module, std::string path, SideFileLayout layout)
      : module_(module),
        path_(std::move(path)),
        layout_(std::move(layout)),
        folder_(EntryOf(path_).parent_path()),
        in_use_(module, path_),
        named_(SideFilesNamedBy(path_).value_or(std::set<fs::path>())) {
    std::error_code error;
    for (const fs::path& file : named_) {
      if (fs::is_regular_file(file, error))
        permissions_ = fs::status(file, error).permissions();
    }
  }

  absl::Status Save() {
    if (layout_.empty()) return SaveWith({});
    const fs::path side = FirstSideFile(
        [&](const fs::path& file) { return IsFree(file) || IsOwn(file); });
    if (IsFree(side)) return SaveWith(side);
    // Two renames are not atomic: between them the old model would read the new
    // weights. So the model is first saved with its weights under another name.
    const fs::path interim =
        FirstSideFile([&](const fs::path& file) { return IsFree(file); });
    GRAPHIR_RETURN_IF_ERROR(SaveWith(interim));
    absl::Status last = SaveWith(side);
    if (last.ok()) return last;
    return {last.code(),
            absl::StrCat(last.message(), "; the model is saved, but with its ",
                         "weights in ", interim.string())};
  }

 private:
  fs::path FirstSideFile(absl::FunctionRef<bool(const fs::path&)> fits) const {
    for (int number = 0;; ++number) {
      fs::path file = SideFilePath(path_, number);
      if (!in_use_.UserOf(file) && fits(file)) return file;
    }
  }

  // Whether the weights can be there without changing what any model reads. A
  // file that has them already is shared, so reruns add no files.
  bool IsFree(const fs::path& file) {
    std::error_code error;
    return fs::exists(fs::symlink_status(file, error))
               ? HasWeights(file)
               : !named_.contains(EntryOf(file));
  }

  // Whether only the model that is being replaced needs it.
  bool IsOwn(const fs::path& file) const {
    return named_.contains(EntryOf(file)) && !in_use_.UserOf(file) &&
           !in_use_.is_incomplete();
  }

  bool HasWeights(const fs::path& file) {
    const auto [known, is_new] = has_weights_.try_emplace(file);
    if (is_new) known->second = layout_.IsWrittenIn(file);
    return known->second;
  }

  // `side` is empty if there are no weights for it.
  absl::Status SaveWith(const fs::path& side) {
    layout_.set_location(side.filename());
    GRAPHIR_ASSIGN_OR_RETURN(
        WireWriter model,
        EncodeModel(module_, side.empty() ? nullptr : &layout_));
    AtomicFile model_file(path_);
    GRAPHIR_RETURN_IF_ERROR(WriteModel(std::exchange(model, {}), model_file));
    const bool writes_weights = !side.empty() && !HasWeights(side);
    if (writes_weights)
      GRAPHIR_RETURN_IF_ERROR(CommitWeights(side, model_file));
    if (absl::Status status = model_file.Commit(); !status.ok()) {
      if (writes_weights) unlink(side.c_str());
      return status;
    }
    DeleteOwnFilesBut(side);
    return absl::OkStatus();
  }

  // Both files are complete before the first rename.
  absl::Status CommitWeights(const fs::path& side, AtomicFile& model_file) {
    AtomicFile file(side);
    if (permissions_) file.SetPermissions(*permissions_);
    if (model_file.replaces()) file.RequireSync();
    layout_.WriteTo(file);
    GRAPHIR_RETURN_IF_ERROR(file.Finish());
    GRAPHIR_RETURN_IF_ERROR(model_file.Finish());
    GRAPHIR_RETURN_IF_ERROR(file.Commit());
    if (model_file.replaces()) folder_.Sync();
    return absl::OkStatus();
  }

  void DeleteOwnFilesBut(const fs::path& side) {
    const fs::path kept = side.empty() ? side : EntryOf(side);
    if (!named_.empty()) folder_.Sync();
    for (const fs::path& file : named_) {
      if (file != kept && file.parent_path() == folder_.path() &&
          IsCalledLikeSideFile(file) && IsOwn(file))
        unlink(file.c_str());
    }
    named_ = {kept};
  }

  const Module& module_;
  const std::string path_;
  SideFileLayout layout_;
  const LockedFolder folder_;  // What follows is read under its lock.
  const SideFilesInUse in_use_;
  std::set<fs::path> named_;  // By the model that is now at `path_`.
  std::optional<fs::perms> permissions_;  // Those of the old weights.
  std::map<fs::path, bool> has_weights_;
};

absl::Status TooLarge(const WireWriter& model) {
  return Invalid("the model takes ", model.size(),
                 " bytes, and Protocol Buffers can read at most ",
                 kMostProtoBytes);
}

}  // namespace

absl::Status SaveOnnx(const Module& module, const std::string& path,
                      const OnnxExportOptions& options) try {
  GRAPHIR_RETURN_IF_ERROR(Verify(module));
  const std::string location = SideFilePath(path, 0).filename();
  SideFileLayout layout(location, options.side_file.value_or(false));
  GRAPHIR_ASSIGN_OR_RETURN(
      WireWriter model,
      EncodeModel(module, options.side_file == false ? nullptr : &layout));
  if (!options.side_file.has_value() &&
      model.size() > std::min(options.max_model_bytes, kMostProtoBytes)) {
    layout = SideFileLayout(location, true);
    GRAPHIR_ASSIGN_OR_RETURN(model, EncodeModel(module, &layout));
  }
  if (model.size() > kMostProtoBytes) return TooLarge(model);

  const auto replaced = SideFilesNamedBy(path);
  if (!layout.empty() || (replaced && !replaced->empty())) {
    model = {};
    return SideFileSaver(module, path, std::move(layout)).Save();
  }
  AtomicFile file(path);
  GRAPHIR_RETURN_IF_ERROR(WriteModel(model, file));
  return file.Commit();
} catch (...) {
  return CaughtException();
}

absl::StatusOr<std::string> ExportOnnx(const Module& module) try {
  GRAPHIR_RETURN_IF_ERROR(Verify(module));
  GRAPHIR_ASSIGN_OR_RETURN(const WireWriter model,
                           EncodeModel(module, nullptr));
  if (model.size() > kMostProtoBytes) return TooLarge(model);
  return model.ToString();
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
