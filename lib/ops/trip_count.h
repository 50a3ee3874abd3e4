// Works out how often a loop runs from the conditions that keep it running.

#ifndef GRAPHIR_LIB_OPS_TRIP_COUNT_H_
#define GRAPHIR_LIB_OPS_TRIP_COUNT_H_

#include <vector>

#include "graphir/ops/index_view.h"

namespace graphir::experimental {

class TripCount {
 public:
  // No more than `limit` trips are made.
  void AddLimit(Dim limit);
  // The condition is tested before the first trip only.
  void AddEntryTest(Value* condition, const IndexScope& scope);
  // It is tested before each trip.
  void AddTestBefore(Value* condition, const IndexScope& scope);
  // It is tested after each trip. `so_far` is the last test's outcome.
  void AddTestAfter(Value* condition, const IndexScope& scope,
                    const Value* so_far);

  // As LoopView::trips.
  Dim Get() const;

 private:
  void AddTest(Dim margin, bool is_before_trip);

  // Upper bounds, given that there is a first trip.
  std::vector<Dim> limits_;
  // The loop stops early unless each is positive.
  std::vector<Dim> guards_;
  // The limits and guards that can prevent the first trip.
  std::vector<Dim> entries_;
};

}  // namespace graphir::experimental

#endif  // GRAPHIR_LIB_OPS_TRIP_COUNT_H_
