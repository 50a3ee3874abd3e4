// The operators that can work in any order of axes, and how.
//
// A node's frame is the axes that it works along. Each axis of its operands and
// results lies along one of them, so an order of the frame gives an order to
// all.

#ifndef GRAPHIR_PASSES_CLEANUP_LAYOUT_FRAME_H_
#define GRAPHIR_PASSES_CLEANUP_LAYOUT_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "graphir/ir/node.h"
#include "passes/cleanup/layout/order.h"

namespace graphir::layout {

// An axis of size 1 that a Reshape adds or drops. It may stand anywhere.
inline constexpr int64_t kFreeAxis = -1;

// An operand or result that changes with the order.
struct Port {
  bool is_output;
  size_t index;
  // For each of its axes, the frame's. Those that a Reshape merges share one.
  Ints axes;

  Value& Of(const Node& node) const {
    return is_output ? *node.output(index) : *node.input(index);
  }
};

struct Frame {
  enum class Kind : uint8_t { kPlain, kBroadcast, kReshape, kInterpolation };
  // Where the node names axes of the frame.
  enum class Naming : uint8_t {
    kNone,
    kAxisAttribute,
    kAxesAttribute,
    kAxisInput,
    kAxesInput,
  };

  Kind kind = Kind::kPlain;
  size_t rank = 0;
  std::vector<Port> ports = {};

  Naming naming = Naming::kNone;
  Ints named_axes = {};
  size_t naming_input = 0;
  // The inputs that hold one entry or row for each axis, or two such runs.
  std::vector<size_t> list_inputs = {};
  // The attributes that hold one bit for each axis.
  std::vector<std::string_view> masks = {};
};

// Nothing for a barrier: an operator that is not known to have a frame, or a
// node whose ranks or axes are not known.
std::optional<Frame> FrameOf(const Node& node);

// A node in another order.
struct Move {
  uint32_t node;
  Frame frame;
  Order order;
  std::vector<Order> port_orders;
};

// The move that gives port number `port` of `node` the order `order`, if there
// is one. Axes that this leaves open follow `hint` if it fits.
std::optional<Move> MoveFor(const Node& node, Frame frame, size_t port,
                            const Order& order, const Order& hint);

}  // namespace graphir::layout

#endif  // GRAPHIR_PASSES_CLEANUP_LAYOUT_FRAME_H_
