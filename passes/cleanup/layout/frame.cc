#include "passes/cleanup/layout/frame.h"

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_split.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/views.h"
#include "lib/support/hash_tables.h"
#include "passes/common/builtins.h"
#include "passes/common/values.h"

namespace graphir::layout {
namespace {

using Naming = Frame::Naming;
using MaybeFrame = std::optional<Frame>;

size_t DataOperand(const Node& node) { return FindOpInfo(node)->data_operand; }

// The data and all outputs lie along the frame, axis for axis.
Frame Aligned(const Node& node) {
  Frame frame{.rank = DimsOf(node.input(DataOperand(node))).size()};
  frame.ports.push_back({false, DataOperand(node), Iota(frame.rank)});
  for (size_t i = 0; i < node.outputs().size(); ++i)
    frame.ports.push_back({true, i, Iota(frame.rank)});
  return frame;
}

MaybeFrame WithNamedAxes(const Node& node, Naming naming,
                         std::optional<Ints> axes, size_t input = 0) {
  if (!axes) return std::nullopt;
  Frame frame = Aligned(node);
  for (const int64_t axis : *axes) {
    const auto index =
        NormalizeAxis(axis, node.input(DataOperand(node))->type());
    if (!index) return std::nullopt;
    frame.named_axes.push_back(static_cast<int64_t>(*index));
  }
  frame.naming = naming;
  frame.naming_input = input;
  return frame;
}

template <int64_t kDefault>
MaybeFrame AlongAxis(const Node& node) {
  const auto axis = node.attributes().GetOr<int64_t>("axis", kDefault);
  if (!axis) return std::nullopt;
  return WithNamedAxes(node, Naming::kAxisAttribute, Ints{*axis});
}

MaybeFrame NamedByInput(const Node& node, Naming naming, size_t input) {
  if (!node.input(input)) return std::nullopt;
  return WithNamedAxes(node, naming, ViewInts(*node.input(input)), input);
}

MaybeFrame WithoutNamedAxes(MaybeFrame frame) {
  if (!frame) return frame;
  for (Port& port : frame->ports) {
    std::erase_if(port.axes, [&](int64_t axis) {
      return port.is_output &&
             (frame->naming == Naming::kNone ||
              std::ranges::count(frame->named_axes, axis) > 0);
    });
  }
  return frame;
}

MaybeFrame ByKeepDims(const Node& node, MaybeFrame frame) {
  const auto keep = node.attributes().GetOr<int64_t>("keepdims", 1);
  if (!keep) return std::nullopt;
  return *keep == 1 ? frame : WithoutNamedAxes(std::move(frame));
}

MaybeFrame WithLists(const Node& node, std::initializer_list<size_t> inputs) {
  Frame frame = Aligned(node);
  for (const size_t input : inputs) {
    if (!node.input(input)) continue;
    const std::span<const Dim> dims = DimsOf(node.input(input));
    const auto rank = static_cast<int64_t>(frame.rank);
    if (dims.size() != 1) return std::nullopt;
    if (dims[0] == 0) continue;
    if (dims[0] != rank && dims[0] != 2 * rank) return std::nullopt;
    frame.list_inputs.push_back(input);
  }
  return frame;
}

MaybeFrame Elementwise(const Node& node) {
  Frame frame{.kind = Frame::Kind::kBroadcast,
              .rank = DimsOf(node.output(0)).size()};
  const Order all = Iota(frame.rank);
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    if (!node.input(i)) continue;
    const std::span<const Dim> dims = DimsOf(node.input(i));
    if (!node.input(i)->type().rank() || dims.size() > frame.rank)
      return std::nullopt;
    if (std::ranges::count(dims, Dim(1)) < std::ssize(dims))
      frame.ports.push_back(
          {false, i, Ints(all.end() - std::ssize(dims), all.end())});
  }
  frame.ports.push_back({true, 0, all});
  return frame;
}

MaybeFrame Concat(const Node& node) {
  MaybeFrame frame = AlongAxis<0>(node);
  for (size_t i = 1; frame && i < node.inputs().size(); ++i) {
    if (!node.input(i)) return std::nullopt;
    frame->ports.push_back({false, i, Iota(frame->rank)});
  }
  return frame;
}

MaybeFrame Gather(const Node& node) {
  if (!node.input(1)) return std::nullopt;
  const std::optional<size_t> rank = node.input(1)->type().rank();
  if (rank == 1) return AlongAxis<0>(node);
  return rank == 0 ? WithoutNamedAxes(AlongAxis<0>(node)) : std::nullopt;
}

MaybeFrame Reduction(const Node& node) {
  const std::optional<Ints> axes = ViewAxes(node);
  if (!axes) return std::nullopt;
  // One that does nothing keeps its rank, whatever `keepdims` says.
  if (axes->empty()) {
    return node.attributes().GetOr<int64_t>("noop_with_empty_axes", 0) == 0
               ? ByKeepDims(node, Aligned(node))
               : std::nullopt;
  }
  return ByKeepDims(node, WithNamedAxes(node,
                                        node.input(1) ? Naming::kAxesInput
                                                      : Naming::kAxesAttribute,
                                        axes, 1));
}

MaybeFrame Slice(const Node& node) {
  if (node.input(3)) return NamedByInput(node, Naming::kAxesInput, 3);
  const auto count =
      node.input(1) ? LengthOfShapeTensor(node.input(1)->type()) : std::nullopt;
  if (!count) return std::nullopt;
  return WithNamedAxes(node, Naming::kAxesInput, Iota(*count), 3);
}

MaybeFrame Pad(const Node& node) {
  return node.input(3) ? NamedByInput(node, Naming::kAxesInput, 3)
                       : WithLists(node, {1});
}

MaybeFrame Resize(const Node& node) {
  const Attributes& attributes = node.attributes();
  MaybeFrame frame = attributes.Find("axes")
                         ? WithNamedAxes(node, Naming::kAxesAttribute,
                                         attributes.GetOr<Ints>("axes", {}))
                         : WithLists(node, {1, 2, 3});
  if (frame && attributes.GetOr<std::string>("mode", "nearest") != "nearest")
    frame->kind = Frame::Kind::kInterpolation;
  return frame;
}

// Its frame has an axis for each run of the input's axes that becomes a run of
// the output's.
MaybeFrame Reshape(const Node& node) {
  const std::span<const Dim> dims[] = {DimsOf(node.input(0)),
                                       DimsOf(node.output(0))};
  Frame frame{.kind = Frame::Kind::kReshape,
              .ports = {{false, 0, Ints(dims[0].size(), kFreeAxis)},
                        {true, 0, Ints(dims[1].size(), kFreeAxis)}}};
  const auto groups = Regrouping(dims[0], dims[1]);
  if (!groups) return std::nullopt;
  bool regroups = false;
  for (const auto& [from, to] : *groups) {
    const auto along = static_cast<int64_t>(frame.rank++);
    for (const int64_t axis : from) frame.ports[0].axes[axis] = along;
    for (const int64_t axis : to) frame.ports[1].axes[axis] = along;
    if (from.size() == 1 && to.size() == 1) continue;
    regroups = true;
    if (!std::ranges::all_of(Permuted(dims[0], from), &Dim::is_static))
      return std::nullopt;
  }
  // A constant shape can leave only one size open.
  if (regroups && std::ranges::count(dims[1], false, &Dim::is_static) > 1)
    return std::nullopt;
  return frame;
}

// Its lists must be constants, as no builtin would be saved otherwise.
MaybeFrame WithConstantLists(const Node& node,
                             std::initializer_list<size_t> inputs) {
  Frame frame = Aligned(node);
  for (const size_t input : inputs) {
    const auto list =
        node.input(input) ? ViewConstant(*node.input(input)) : std::nullopt;
    if (!list || list->rank() == 0 ||
        std::cmp_not_equal(list->dims()[0], frame.rank))
      return std::nullopt;
    frame.list_inputs.push_back(input);
  }
  return frame;
}

// It stays beside a layer, which may then do the padding itself.
MaybeFrame BuiltinPad(const Node& node) {
  const Value& padded = *node.output(0);
  const Node* user =
      padded.has_one_use() ? padded.uses().begin()->user() : nullptr;
  if (user && std::ranges::count(builtins::PaddingLayers(), user->op()) > 0)
    return std::nullopt;
  return WithConstantLists(node, {1});
}

MaybeFrame StridedSlice(const Node& node) {
  MaybeFrame frame =
      ViewSlice(node) ? WithConstantLists(node, {1, 2, 3}) : std::nullopt;
  if (frame) frame->masks = {"begin_mask", "end_mask"};
  return frame;
}

MaybeFrame BuiltinReduction(const Node& node) {
  MaybeFrame frame = NamedByInput(node, Naming::kAxesInput, 1);
  if (!frame || frame->named_axes.empty()) return std::nullopt;
  return node.attributes().GetOr<int64_t>("keep_dims", 0) == 0
             ? WithoutNamedAxes(std::move(frame))
             : frame;
}

// Its frame is its result, whose new axis the inputs lack.
MaybeFrame Stack(const Node& node) {
  const std::optional<ConcatView> stack = ViewStack(node);
  const auto axis =
      stack ? NormalizeAxis(stack->axis, node.output(0)->type()) : std::nullopt;
  if (!axis) return std::nullopt;
  Frame frame{.rank = DimsOf(node.output(0)).size(),
              .naming = Naming::kAxisAttribute,
              .named_axes = {static_cast<int64_t>(*axis)}};
  Ints others = Iota(frame.rank);
  std::erase(others, frame.named_axes[0]);
  for (size_t i = 0; i < node.inputs().size(); ++i)
    frame.ports.push_back({false, i, others});
  frame.ports.push_back({true, 0, Iota(frame.rank)});
  return frame;
}

template <size_t kInput>
MaybeFrame AlongAxisInput(const Node& node) {
  MaybeFrame frame = NamedByInput(node, Naming::kAxisInput, kInput);
  return frame && frame->named_axes.size() == 1 ? frame : std::nullopt;
}

using FrameRule = MaybeFrame (*)(const Node&);

constexpr std::pair<std::string_view, FrameRule> kFrameRules[] = {
    {"ArgMax ArgMin",
     [](const Node& node) { return ByKeepDims(node, AlongAxis<0>(node)); }},
    {"Concat", Concat},
    {"CumSum", AlongAxisInput<1>},
    {"Gather", Gather},
    {"Hardmax LogSoftmax LpNormalization Softmax TopK", AlongAxis<-1>},
    {"Pad", Pad},
    {"Resize", Resize},
    {"Slice", Slice},
    {"Split", AlongAxis<0>},
    {"Tile", [](const Node& node) { return WithLists(node, {1}); }},
};

constexpr std::pair<std::string_view, FrameRule> kBuiltinFrameRules[] = {
    {"CONCATENATION", Concat},
    {"CUMSUM", AlongAxisInput<1>},
    {"GATHER",
     [](const Node& node) {
       return node.attributes().Find("batch_dims") ? std::nullopt
                                                   : Gather(node);
     }},
    {"MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM", BuiltinReduction},
    {"MIRROR_PAD TILE",
     [](const Node& node) { return WithConstantLists(node, {1}); }},
    {"PACK", Stack},
    {"PAD PADV2", BuiltinPad},
    {"SLICE", [](const Node& node) { return WithConstantLists(node, {1, 2}); }},
    {"SPLIT", AlongAxisInput<0>},
    {"SPLIT_V", AlongAxisInput<2>},
    {"STRIDED_SLICE", StridedSlice},
    {"UNPACK",
     [](const Node& node) { return WithoutNamedAxes(AlongAxis<0>(node)); }},
};

// Whether every runtime has a TRANSPOSE, or a RESHAPE, for each port. SELECT's
// condition may pick rows, and is not broadcast.
bool CanMoveBuiltin(const Node& node, const Frame& frame) {
  const auto can_move = [&](const Port& port) {
    const Type& type = port.Of(node).type();
    return type.element_type() == ElementType::kF32 &&
           type.rank() <= builtins::kMostTransposedAxes &&
           (frame.kind != Frame::Kind::kReshape ||
            builtins::ShapeOperandFor(type));
  };
  return builtins::IsAllPlain(node) && node.op().name() != "SELECT" &&
         std::ranges::all_of(frame.ports, can_move);
}

FrameRule FindFrameRule(const Node& node) {
  // While a model is converted to Circle, only its standard nodes move.
  if (node.op().domain().starts_with(circle::kDomain) &&
      (!builtins::IsBuiltin(node) || !circle::IsCircle(node.graph().module())))
    return nullptr;
  if (HasTrait(node, Trait::kElementwise)) return Elementwise;
  if (HasTrait(node, Trait::kReshapes)) return Reshape;
  if (HasTrait(node, Trait::kReduces)) return Reduction;
  using Table = HashMap<Op, FrameRule>;
  static const absl::NoDestructor<Table> kTable([] {
    Table table;
    for (const auto& [names, rule] : kFrameRules) {
      for (const std::string_view name : absl::StrSplit(names, ' '))
        table.emplace(Op(name), rule);
    }
    for (const auto& [names, rule] : kBuiltinFrameRules) {
      for (const std::string_view name : absl::StrSplit(names, ' '))
        table.emplace(builtins::Named(name), rule);
    }
    return table;
  }());
  const auto found = kTable->find(node.op());
  return found == kTable->end() ? nullptr : found->second;
}

// Extends `some` to an order of `rank` axes that has them in the same sequence.
// That is `hint` if it fits; otherwise the other axes stay where they are.
Order Completed(const Ints& some, size_t rank, const Order& hint) {
  const auto is_other = [&](int64_t axis) {
    return std::ranges::count(some, axis) == 0;
  };
  Order hinted = hint;
  std::erase_if(hinted, is_other);
  if (hint.size() == rank && hinted == some) return hint;
  Order order = Iota(rank);
  auto next = some.begin();
  for (int64_t& axis : order) {
    if (!is_other(axis)) axis = *next++;
  }
  return order;
}

// The port's axes in the sequence that `frame_order` gives them. Free axes are
// left out.
Ints Induced(const Port& port, const Order& frame_order) {
  Ints axes;
  for (const int64_t along : frame_order) {
    for (int64_t axis = 0; axis < std::ssize(port.axes); ++axis) {
      if (port.axes[axis] == along) axes.push_back(axis);
    }
  }
  return axes;
}

// ONNX Runtime interpolates only the last two axes of an image, or linearly the
// middle two.
bool CanInterpolate(const Node& node, const Order& order) {
  const auto keeps = [&](size_t place) {
    return DimsOf(node.input(0))[order[place]] ==
           DimsOf(node.output(0))[order[place]];
  };
  const Attributes& attributes = node.attributes();
  const bool is_linear =
      attributes.GetOr<std::string>("mode", "") == "linear" &&
      attributes.GetOr<int64_t>("antialias", 0) == 0;
  return order.size() == 4 && keeps(0) && (keeps(1) || (is_linear && keeps(3)));
}

}  // namespace

MaybeFrame FrameOf(const Node& node) {
  const FrameRule rule = FindFrameRule(node);
  const auto is_ordinary = [](const Value* value) {
    return value && value->type().rank() && !value->is_pinned();
  };
  if (!rule || !Applies(node, node.op()) || !node.input(0) ||
      !node.input(DataOperand(node)) || !node.output(0) ||
      !std::ranges::all_of(node.outputs(), is_ordinary))
    return std::nullopt;
  MaybeFrame frame = rule(node);
  const auto fits = [&](const Port& port) {
    return port.Of(node).type().rank() == port.axes.size();
  };
  if (!frame || !std::ranges::all_of(frame->ports, fits) ||
      (builtins::IsBuiltin(node) && !CanMoveBuiltin(node, *frame)))
    return std::nullopt;
  return frame;
}

std::optional<Move> MoveFor(const Node& node, Frame frame, size_t port,
                            const Order& order, const Order& hint) {
  const Port& given = frame.ports[port];
  if (order.size() != given.axes.size()) return std::nullopt;
  Ints bound = order;
  std::erase_if(bound,
                [&](int64_t axis) { return given.axes[axis] == kFreeAxis; });
  Ints along;
  for (const int64_t axis : Permuted(given.axes, bound)) {
    if (std::ranges::count(along, axis) == 0) along.push_back(axis);
  }
  const bool reshapes = frame.kind == Frame::Kind::kReshape;
  Order frame_order = reshapes ? along : Completed(along, frame.rank, hint);
  if (Induced(given, frame_order) != bound ||
      (frame.kind == Frame::Kind::kInterpolation &&
       !CanInterpolate(node, frame_order)))
    return std::nullopt;
  std::vector<Order> port_orders;
  port_orders.reserve(frame.ports.size());
  for (const Port& each : frame.ports) {
    port_orders.push_back(
        Completed(Induced(each, frame_order), each.axes.size(), hint));
  }
  port_orders[port] = order;
  return Move{node.id(), std::move(frame), std::move(frame_order),
              std::move(port_orders)};
}

}  // namespace graphir::layout
