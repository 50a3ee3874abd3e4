// Helpers for tests that are written in the text form.

#ifndef GRAPHIR_TEST_UNIT_TESTING_H_
#define GRAPHIR_TEST_UNIT_TESTING_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "catch2/catch_test_macros.hpp"
#include "catch2/generators/catch_generators.hpp"
#include "catch2/matchers/catch_matchers_string.hpp"
#include "graphir/pass/pipeline.h"
#include "graphir/support/status.h"
#include "graphir/text/printer.h"

namespace graphir {

using Catch::Matchers::ContainsSubstring;

// The message of an error, or "OK".
std::string ErrorOf(const absl::Status& status);
template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return ErrorOf(result.status());
}

template <typename T>
T ValueOrFail(absl::StatusOr<T> result) {
  REQUIRE(ErrorOf(result) == "OK");
  return *std::move(result);
}

// With libonnx's schemas behind it.
Module ParseOrFail(std::string_view text);
// The same, with its types inferred.
Module Inferred(std::string_view text);

// The first value or node output of that name, in any graph.
Value& ValueNamed(const Module& module, std::string_view name);

PassReport RunPass(const Pass& pass, Module& module,
                   const PipelineOptions& options = {});

// Checks that the pass turns `before` into `after`, that it says whether it
// changed anything, and that a second run changes nothing. Origins are ignored.
PassReport CheckPass(const Pass& pass, std::string_view before,
                     std::string_view after,
                     const PipelineOptions& options = {});
PassReport CheckUnchanged(const Pass& pass, std::string_view text,
                          const PipelineOptions& options = {});

// The same with the numeric check off, for tests of the matcher and the driver,
// whose rules need not be true.
inline PassReport CheckMechanics(const Pass& pass, std::string_view before,
                                 std::string_view after,
                                 PipelineOptions options = {}) {
  options.check = Check::kOff;
  return CheckPass(pass, before, after, options);
}
inline PassReport CheckNoRewrite(const Pass& pass, std::string_view text) {
  return CheckMechanics(pass, text, text);
}

// A new folder that goes when this does.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::string operator/(std::string_view name) const { return path_ / name; }
  // The names in it, sorted and separated by spaces.
  std::string List() const;

 private:
  std::filesystem::path path_;
};

}  // namespace graphir

#endif  // GRAPHIR_TEST_UNIT_TESTING_H_
