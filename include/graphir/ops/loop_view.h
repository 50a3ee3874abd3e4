// Reads ONNX's Loop and Scan and Circle's WHILE as one thing: a body that runs
// a known number of times, and what becomes of each of its results. See views.h
// for what a view declines.

#ifndef GRAPHIR_OPS_LOOP_VIEW_H_
#define GRAPHIR_OPS_LOOP_VIEW_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/graph.h"
#include "graphir/ops/index_view.h"

namespace graphir {

struct LoopView {
  // A value that each trip hands to the next.
  struct Carried {
    Value* initial;
    Value* argument;  // Of the body.
    Value* next;      // In the body.
    // Of the loop. Null if it is omitted, or if `joined` accounts for it.
    Value* result;
  };
  // An argument that is the next slice of `sequence` in each trip.
  struct Scanned {
    Value* sequence;
    Value* argument;
    int64_t axis;  // May count from the end.
    bool reversed;
  };
  // A result that holds the `item` of every trip: a scan output, a sequence
  // that is appended to and then concatenated, or a tensor that is grown or
  // filled.
  struct Joined {
    Value* item;
    // Outside the body. For a sequence, what concatenates it.
    Value* result;
    int64_t axis = 0;  // Of the result. May count from the end.
    bool is_new_axis = true;
    bool reversed = false;
    bool fails_if_empty = false;
  };

  Graph* body;
  std::vector<Carried> carried = {};
  std::vector<Scanned> scanned = {};
  std::vector<Joined> joined = {};
  IndexScope scope = {};
  // A positive number, a formula (which may be 0 in a run), or unknown.
  Dim trips = {};
};
std::optional<LoopView> ViewLoop(const Node& node);

}  // namespace graphir

#endif  // GRAPHIR_OPS_LOOP_VIEW_H_
