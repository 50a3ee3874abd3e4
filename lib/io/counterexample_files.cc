#include "graphir/io/counterexample_files.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "graphir/io/model_file.h"
#include "graphir/io/npz.h"
#include "graphir/ir/clone.h"
#include "graphir/support/status.h"
#include "lib/io/npy.h"

namespace graphir {
namespace {

// Earlier runs' folders are left as they are.
absl::StatusOr<std::filesystem::path> NewFolderIn(const std::string& parent,
                                                  std::string rule) {
  constexpr size_t kLongestStem = 100;
  rule.resize(std::min(rule.size(), kLongestStem));
  std::ranges::replace_if(
      rule, [](char c) { return !absl::ascii_isalnum(c) && c != '-'; }, '_');
  std::error_code error;
  std::filesystem::create_directories(parent, error);
  for (int number = 1; !error; ++number) {
    std::filesystem::path folder =
        std::filesystem::path(parent) / absl::StrCat(rule, "-", number);
    if (std::filesystem::create_directory(folder, error)) return folder;
  }
  return absl::UnavailableError(absl::StrCat("cannot create a folder in ",
                                             parent, ": ", error.message()));
}

absl::Status SaveWithDefaults(const Module& side, const NamedData& defaults,
                              const std::string& path) {
  const Module copy = Clone(side);
  for (Value* input : copy.main().inputs()) {
    const auto found = defaults.find(input->name());
    if (found != defaults.end() && found->second.tensor())
      input->set_initializer(*found->second.tensor());
  }
  return SaveModel(copy, path);
}

}  // namespace

CounterexampleHook SaveCounterexamplesIn(std::string folder) {
  return [folder = std::move(folder)](const Counterexample& example) {
    GRAPHIR_ASSIGN_OR_RETURN(const std::filesystem::path own,
                             NewFolderIn(folder, example.rule));
    NamedData arrays;
    NamedData others;
    for (const auto& [name, datum] : example.inputs) {
      const bool fits = datum.tensor() && EncodeNpy(*datum.tensor()).ok();
      (fits ? arrays : others)[name] = datum;
    }
    GRAPHIR_RETURN_IF_ERROR(
        SaveWithDefaults(example.before, others, own / "before.gir"));
    GRAPHIR_RETURN_IF_ERROR(
        SaveWithDefaults(example.after, others, own / "after.gir"));
    return SaveNpz(arrays, own / "inputs.npz");
  };
}

}  // namespace graphir
