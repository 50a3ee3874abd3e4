// Tests a rewrite on random inputs before it is made.

#ifndef GRAPHIR_LIB_PASS_REWRITE_CHECKER_H_
#define GRAPHIR_LIB_PASS_REWRITE_CHECKER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "graphir/eval/evaluator.h"
#include "lib/pass/excerpt.h"
#include "lib/support/hash_tables.h"

namespace graphir::internal {

struct Verdict {
  enum class Outcome : uint8_t { kPassed, kFailed, kUnchecked };

  Outcome outcome;
  std::string reason = {};
  // The device gave out, which says nothing about the rewrite.
  bool device_failed = false;
};

// One for a run of a pipeline. It remembers verdicts by the structure of both
// sides, so an identical site costs a look-up.
class RewriteChecker {
 public:
  // Both are as in PipelineOptions.
  RewriteChecker(std::shared_ptr<const Backend> backend,
                 std::shared_ptr<const Backend> device)
      : backend_(std::move(backend)), device_(std::move(device)) {}

  Verdict Check(const PendingRewrite& rewrite);
  // Once the device has failed, so does every check, and the run must end.
  const absl::Status& device_status() const { return device_status_; }

 private:
  Verdict Judge(const Excerpt& excerpt);
  Verdict Run(const Excerpt& excerpt) const;
  Verdict RunTrials(const Excerpt& excerpt, const Module& module,
                    bool distinct_sizes) const;

  std::shared_ptr<const Backend> backend_;
  std::shared_ptr<const Backend> device_;
  absl::Status device_status_;
  HashMap<std::string, Verdict> verdicts_;
};

}  // namespace graphir::internal

#endif  // GRAPHIR_LIB_PASS_REWRITE_CHECKER_H_
