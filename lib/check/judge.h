// Decides whether a result gives the same answer as its source on one set of
// inputs. docs/evaluator.md says what that means.
//
// Both run in their own types, and mostly that settles it. Where an element
// differs, both run again in float64. A difference there is a mistake unless
// the rounding of constants explains it. Otherwise the result must be about as
// near its float64 value as the source is near its own.
//
// For the first test, each constant that only one side has is moved by one
// epsilon of its type, a scalar by at least 5e-5. An element may differ by
// twice as much as it then moves. Float64's own rounding, which shows where
// huge terms cancel, is measured as in the second test.
//
// For the second, the result may be as far from its own float64 value as 8
// times the source is from its own, plus 8 epsilons, plus twice what the source
// moves when all its numbers are disturbed by a few units in their last place.
// Errors below 8 epsilons of 1 pass, as runtimes' kernels have them too.

#ifndef GRAPHIR_LIB_CHECK_JUDGE_H_
#define GRAPHIR_LIB_CHECK_JUDGE_H_

#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lib/check/rounding.h"
#include "lib/check/runner.h"

namespace graphir::check {

// An element, for messages: "7", "0.1", "nan".
std::string NumberText(const Tensor& tensor, int64_t index);

struct Mismatch {
  enum class Kind : uint8_t {
    kValue,
    // The formulas agree, but the result overflows or loses digits.
    kPrecision,
    kShape,
    // The result cannot be run. `found` is the error.
    kError,
  };

  Kind kind;
  std::string expected;
  std::string found;
  // Of the worst element, for the first two kinds, and its tensor's sizes.
  int64_t index = 0;
  std::vector<int64_t> dims = {};

  // "element 3 is 6 against 7"
  std::string ToString() const;
};

struct OutputJudgement {
  // The largest absolute difference, among the elements that the source
  // defines.
  double worst_error = 0;
  // Whether the source gave any element, and any but NaN.
  bool has_element = false;
  bool has_number = false;
  std::optional<Mismatch> mismatch = {};
};

struct Judgement {
  std::map<std::string, OutputJudgement> outputs = {};
  // The result has a number where the source gave NaN or overflowed.
  bool defines_more = false;

  // That of the first output that has one; else null.
  const Mismatch* mismatch() const;
  void Merge(const Judgement& other);
};

// For Judge::Options::tolerance. Float32 rounds by 6e-8, which adds up over
// long sums, and over the layers of a model. GELU's two forms are 4.7e-4 apart.
inline constexpr double kSiteTolerance = 1e-5;
inline constexpr double kModelTolerance = 5e-5;

// The work for the trials of a whole model, which is about a second, and for
// finding sizes at which it runs.
inline constexpr double kModelWork = 1 << 29;
inline constexpr double kModelFittingWork = 32 * kModelWork;

// The refusal to compare models where the source's `output` holds no number.
absl::Status ShowsNothing(const std::string& output);

class Judge {
 public:
  struct Options {
    // An element agrees if it is off by at most this, times the sum of its own
    // magnitude and the typical one of its tensor.
    double tolerance;
    // Requires NaN wherever the source gives it, as later nodes test for it.
    bool keeps_nan = false;
  };

  // The types of both modules must have been inferred.
  Judge(Runner source, Runner result, const Options& options)
      : source_(std::move(source)),
        result_(std::move(result)),
        options_(options) {}

  Runner& source() { return source_; }
  Runner& result() { return result_; }
  double work() const { return source_.work() + result_.work(); }

  // Fails if the source cannot be run within `most_work`, or if the evaluator
  // lacks what the result needs.
  absl::StatusOr<Judgement> Try(const NamedData& inputs,
                                double most_work = HUGE_VAL);
  // The same with both sides on `device`. The errors are then those of the
  // result against the source's float64 values. Any failure is an error.
  absl::StatusOr<Judgement> TryOn(const std::shared_ptr<const Backend>& device,
                                  const NamedData& inputs);
  // For extreme inputs, on which errors say nothing and are left at 0. Nor does
  // it show anything if the source refuses them.
  absl::StatusOr<Judgement> TryExtremeOn(
      const std::shared_ptr<const Backend>& device, const NamedData& inputs);

 private:
  class Inquiry;

  Runner source_;
  Runner result_;
  const Options options_;
  // Most comparisons never need these, so they start as null.
  std::unique_ptr<const Rounding> source_rounding_;
  std::unique_ptr<const Rounding> result_rounding_;
};

}  // namespace graphir::check

#endif  // GRAPHIR_LIB_CHECK_JUDGE_H_
