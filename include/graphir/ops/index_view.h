// Reads integers that depend on a symbolic size or on the trip of a loop, and
// the parts of tensors that they select.
//
//   // For x[:, t]: axis 1, from Trip() to Trip() + 1.
//   std::optional<WindowView> window = loop.scope.Window(value);
//
// Experimental: not covered by the compatibility promise.

#ifndef GRAPHIR_OPS_INDEX_VIEW_H_
#define GRAPHIR_OPS_INDEX_VIEW_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "graphir/ir/node.h"

#pragma GCC visibility push(default)
namespace graphir::experimental {

// Exporters count trips in int32 and compare them in float32, which is exact up
// to here. These views take every size and count to be less.
inline constexpr int64_t kIndexLimit = int64_t{1} << 24;

// The symbol for the number of a loop's trip. The first is number 0.
Dim Trip();

// A run along one axis of `input`, with all of each other axis. The result may
// lack axes of size 1. Bounds count from the front. They are clamped only if
// they and the axis are static; otherwise the caller must see that they fit.
struct WindowView {
  Value* input;
  size_t axis;
  Dim begin;
  Dim end;
};

// Views that know what the arguments of a loop's body stand for. A new scope
// serves any graph. It remembers what it has read, so it is for one thread,
// and is stale once a Split that it has read, or a value that is bound,
// changes.
class IndexScope {
 public:
  // Says that `argument` is `value` in every trip.
  void BindInvariant(const Value& argument, Value& value);
  // Says that `argument` is `formula`; the unknown dimension takes that back.
  void BindCounter(const Value& argument, Dim formula);

  // What `value` is a copy of, through invariants, Identity and slices that
  // keep everything. At worst that is itself.
  Value* Origin(Value* value) const;
  // The same through reshapes too.
  Value* Unshaped(Value* value) const;

  // The elements of a small tensor of whole numbers. Any may be unknown.
  std::optional<std::vector<Dim>> Indices(Value* value) const;
  // Unknown unless there is just one.
  Dim Index(Value* value) const;

  // A part of a Split, a SplitToSequence or an unstacking, a Gather of one
  // index, or a slice.
  std::optional<WindowView> Window(const Value& value) const;

 private:
  struct Parts {
    size_t input;
    size_t axis;
    std::vector<int64_t> bounds;
  };

  std::optional<std::vector<Dim>> Indices(Value* value, int& budget) const;
  const Parts* PartsOf(const Node& split) const;

  std::unordered_map<const Value*, Value*> invariants_;
  std::unordered_map<const Value*, Dim> counters_;
  // By node id. Reading a Split anew for each part would be quadratic.
  mutable std::unordered_map<uint32_t, Parts> splits_;
};

}  // namespace graphir::experimental
#pragma GCC visibility pop

#endif  // GRAPHIR_OPS_INDEX_VIEW_H_
