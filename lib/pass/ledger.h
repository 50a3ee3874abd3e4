// Keeps count of the rewrites in one run of a pipeline, and says which of them
// the user lets be made.

#ifndef GRAPHIR_LIB_PASS_LEDGER_H_
#define GRAPHIR_LIB_PASS_LEDGER_H_

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "graphir/pass/pipeline.h"

namespace graphir::internal {

// It borrows the options.
class Ledger {
 public:
  explicit Ledger(const PipelineOptions& options) : options_(options) {}

  bool IsDisabled(std::string_view rule);
  bool IsFull() const {
    return options_.max_rewrites && count_ >= *options_.max_rewrites;
  }
  int64_t NextNumber() { return ++count_; }

  // Where the limit fell, and which names turned nothing off.
  std::vector<std::string> Warnings(const Report& report) const;

 private:
  const PipelineOptions& options_;
  int64_t count_ = 0;
  std::set<std::string_view> names_used_;
};

}  // namespace graphir::internal

#endif  // GRAPHIR_LIB_PASS_LEDGER_H_
