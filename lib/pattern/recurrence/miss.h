// Gives up on reading a cell, and says why. ReadCells keeps the reason.

#ifndef GRAPHIR_LIB_PATTERN_RECURRENCE_MISS_H_
#define GRAPHIR_LIB_PATTERN_RECURRENCE_MISS_H_

#include <exception>
#include <string>
#include <utility>

#include "graphir/pass/report.h"
#include "lib/pattern/matcher.h"

namespace graphir::recurrence {

inline NearMiss Miss(const Value& at, std::string expected, std::string found) {
  return {"", Describe(at), at.producer() ? at.producer()->name() : "",
          std::move(expected), std::move(found)};
}
inline NearMiss Miss(const Value& at, std::string expected) {
  return Miss(at, std::move(expected), pattern::internal::DescribeSource(at));
}

struct Missed : std::exception {
  explicit Missed(NearMiss why) : miss(std::move(why)) {}
  NearMiss miss;
};

template <typename... Words>
void Expect(bool holds, const Value& at, const Words&... words) {
  if (!holds) throw Missed(Miss(at, words...));
}

}  // namespace graphir::recurrence

#endif  // GRAPHIR_LIB_PATTERN_RECURRENCE_MISS_H_
