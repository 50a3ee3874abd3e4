// Looks for a counterexample to a rewrite before it is made.
//
// A site is first tried in its most general form. Small sizes stand in for
// large static ones, also within shape operands. Weights become inputs, which
// take turns at holding the real numbers and others like them, unless the
// replacement has new weights. If that form does not pass, forms that keep the
// site's sizes and weights decide. An unknown rank is tried as 3, and as others
// if the old nodes need that. An unknown element type is tried as float32.

#ifndef GRAPHIR_LIB_CHECK_REWRITE_CHECKER_H_
#define GRAPHIR_LIB_CHECK_REWRITE_CHECKER_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "graphir/eval/backend.h"
#include "graphir/eval/deviation.h"
#include "graphir/eval/device.h"
#include "lib/check/excerpt.h"
#include "lib/check/search.h"
#include "lib/support/hash_tables.h"

namespace graphir::check {

struct Evidence {
  Sides sides;
  Failure failure;
};

struct Verdict {
  enum class Outcome : uint8_t { kPassed, kFailed, kUnchecked };

  Outcome outcome;
  std::string reason = {};

  // Set for a failure, unless that is a device's or one of its kernels'.
  std::shared_ptr<const Evidence> evidence = {};
  // An identical site has had this verdict before.
  bool is_repeat = false;
  // The replacement has a number where the old nodes give NaN or overflow.
  bool defines_more = false;
  // Of an approximation.
  std::optional<Deviation> deviation = {};
};

// One for a run of a pipeline. It remembers verdicts by the structure of both
// sides, so an identical site costs a look-up.
class RewriteChecker {
 public:
  // As in PipelineOptions.
  struct Options {
    std::shared_ptr<const Backend> backend = {};
    std::shared_ptr<const DeviceBackend> device = {};
    uint64_t seed = 0;
  };

  explicit RewriteChecker(Options options) : options_(std::move(options)) {}

  Verdict Check(const PendingRewrite& rewrite);
  // For an approximation: fails if its relative L2 error on ordinary inputs,
  // with the site's own weights, is above `max_error`.
  Verdict Measure(const PendingRewrite& rewrite, double max_error) const;
  // Once the device has failed, so does every check, and the run must end.
  const absl::Status& device_status() const { return device_status_; }

  // Shows `observer` each rewrite that passes on this thread, until it is
  // called again. The mutation benchmark gets its sites this way.
  static void Observe(std::function<void(const PendingRewrite&)> observer);

 private:
  struct RunSettings {
    bool keeps_nan;
    // Only a counterexample that will be reported is worth shrinking.
    bool is_last;
    std::optional<Recipe> failed_recipe;
  };

  Verdict CheckInMoreAndMoreDetail(const PendingRewrite& rewrite,
                                   bool keeps_nan);
  Verdict RunOrReuse(const Excerpt& excerpt, const RunSettings& settings);
  Verdict Run(const Excerpt& excerpt, const RunSettings& settings);

  const Options options_;
  absl::Status device_status_;
  HashMap<std::string, Verdict> verdicts_;
};

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_REWRITE_CHECKER_H_
