// Reads Loop, Scan and other formats' loops as one thing: a body, how often
// it runs if that is known, and what becomes of each of its results. See
// views.h for what a view declines.
//
// Experimental: not covered by the compatibility promise.

#ifndef GRAPHIR_OPS_LOOP_VIEW_H_
#define GRAPHIR_OPS_LOOP_VIEW_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/ir/graph.h"
#include "graphir/ops/index_view.h"

#pragma GCC visibility push(default)
namespace graphir::experimental {

// It holds until the loop, its body or the users of its results change.
struct LoopView {
  // A value that each trip hands to the next.
  struct Carried {
    Value* initial = nullptr;   // What the first trip gets.
    Value* argument = nullptr;  // Of the body.
    Value* next = nullptr;      // In the body: what the next trip gets.
    // Of the loop. Null if it is omitted, and also if `joined` accounts for it,
    // so null does not mean unused.
    Value* result = nullptr;
  };
  // An argument that is the next slice of `sequence` in each trip.
  struct Scanned {
    Value* sequence = nullptr;  // An input of the loop.
    Value* argument = nullptr;  // Of the body. It lacks `axis`.
    int64_t axis = 0;           // Of the sequence. May count from the end.
    bool reversed = false;      // Whether the first trip gets the last slice.
  };
  // A result that holds the `item` of every trip: a scan output, a sequence
  // that is appended to and then concatenated, or a tensor that is grown or
  // filled.
  struct Joined {
    Value* item = nullptr;  // As the body sees it.
    // Outside the body. For a sequence, what concatenates it.
    Value* result = nullptr;
    int64_t axis = 0;         // Of the result. May count from the end.
    bool is_new_axis = true;  // Whether items are stacked, not concatenated.
    bool reversed = false;    // Whether the first trip's item lies last.
  };

  // It may be a function's, which other nodes may run too.
  Graph* body = nullptr;
  // Each in the order of the loop's operands or results.
  std::vector<Carried> carried = {};
  std::vector<Scanned> scanned = {};
  std::vector<Joined> joined = {};
  // Knows which arguments of the body are invariant, and which count.
  IndexScope scope = {};
  // A positive number, a formula (which may be 0 in a run), or unknown.
  Dim trips = {};
};
// A loop is viewed even if its trips are unknown or it has effects: the caller
// must check both.
std::optional<LoopView> ViewLoop(const Node& node);

}  // namespace graphir::experimental
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_LOOP_VIEW_H_
