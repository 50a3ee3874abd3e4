#include "passes/cleanup/layout/rewrites.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/pass/rewrite.h"
#include "graphir/support/status.h"
#include "passes/common/builtins.h"

namespace graphir::layout {
namespace {

// Gives `value` the sizes `to` in place of `from`. If more than one of them is
// dynamic, they must differ only in axes of size 1.
Value* Refit(Emitter& emit, Value* value, std::span<const Dim> from,
             std::span<const Dim> to) {
  Ints shape;
  for (const Dim dim : to) {
    const bool copies = shape.size() < from.size() && from[shape.size()] == dim;
    shape.push_back(dim.is_static() ? dim.size() : copies ? 0 : -1);
  }
  // A -1 cannot be resolved beside a size that may be 0.
  const auto open =
      std::ranges::count_if(to, [](Dim d) { return d.size() < 1; });
  if (std::ranges::count(to, Dim(0)) == 0 &&
      (open == 1 || std::ranges::count(shape, -1) == 0))
    return emit.Call(ops::kReshape, {value, emit.List(shape)});
  return emit.Unsqueeze(emit.Squeeze(value, UnitAxes(from)), UnitAxes(to));
}

// Circle's lowering writes a RESHAPE if no element moves, which later moves
// could not cancel. ReshapeInstead sees to those that are left.
Value* Reorder(Emitter& emit, Value* value, const Order& order) {
  constexpr size_t kMostAxesOfFirstVersion = 4;
  if (!builtins::IsBuiltin(emit.rewrite().site()) ||
      std::ranges::is_sorted(order) || order.size() > kMostAxesOfFirstVersion ||
      !IsPlain(*value) || ElementOf(value) != ElementType::kF32)
    return emit.Transpose(value, order);
  Value* axes = emit.Constant(
      Tensor::FromInts(ElementType::kI32, {std::ssize(order)}, order));
  return emit.Call(builtins::Named("TRANSPOSE"), {value, axes});
}

// Where an operand of lower rank needs axes of size 1 to broadcast as it did.
Ints MissingAxes(const Move& move, const Port& port) {
  Ints missing;
  if (move.frame.kind != Frame::Kind::kBroadcast) return missing;
  const int64_t first = std::ssize(move.order) - std::ssize(port.axes);
  int64_t axis = 0;
  for (const int64_t along : move.order) {
    if (along >= first) {
      ++axis;
    } else if (axis > 0) {
      missing.push_back(axis++);
    }
  }
  return missing;
}

Value* ReorderOperand(Emitter& emit, Value* value, const Order& order,
                      const Ints& missing, TransposedData& transposed) {
  if (std::ranges::is_sorted(order) && missing.empty()) return value;
  if (const std::optional<Tensor> data = TransposableConstant(*value)) {
    Ints dims = Permuted(data->dims(), order);
    for (const int64_t axis : missing) dims.insert(dims.begin() + axis, 1);
    const std::pair key(value->id(), order);
    const auto known = transposed.find(key);
    const Tensor turned =
        known != transposed.end() ? known->second : Transposed(*data, order);
    if (!value->has_one_use()) transposed.try_emplace(key, turned);
    Value* constant = emit.Constant(turned.Reshaped(dims));
    constant->set_name(value->name());
    return constant;
  }
  return emit.Unsqueeze(Reorder(emit, value, order), missing);
}

Value* ReorderList(Emitter& emit, Value* list, const Order& order) {
  const int64_t rank = std::ssize(order);
  if (const std::optional<Tensor> rows = ViewConstant(*list);
      rows && rows->rank() == 2) {
    Ints entries;
    const int64_t width = rows->dims()[1];
    for (const int64_t axis : order) {
      for (int64_t i = 0; i < width; ++i)
        entries.push_back(rows->IntAt(axis * width + i));
    }
    return emit.Constant(
        Tensor::FromInts(rows->element_type(), rows->dims(), entries));
  }
  const int64_t runs = list->type().dims()[0].size() / rank;
  Ints picks;
  for (int64_t run = 0; run < runs; ++run) {
    for (const int64_t axis : order) picks.push_back(run * rank + axis);
  }
  const std::optional<Tensor> data = ViewConstant(*list);
  if (!data || !data->is_numeric())
    return emit.Call(ops::kGather, {list, emit.List(picks)});
  const ElementType element = data->element_type();
  if (!IsFloat(element)) {
    return emit.Constant(Tensor::FromInts(element, data->dims(),
                                          Permuted(data->ToInts(), picks)));
  }
  return emit.Constant(Tensor::FromDoubles(element, data->dims(),
                                           Permuted(data->ToDoubles(), picks)));
}

void RenameAxes(Emitter& emit, const Move& move, NodeSpec& spec) {
  using enum Frame::Naming;
  const Frame& frame = move.frame;
  const Ints axes = Permuted(InverseOrder(move.order), frame.named_axes);
  for (const std::string_view name : frame.masks) {
    const int64_t* bits = spec.attributes.Get<int64_t>(name);
    if (!bits) continue;
    int64_t moved = 0;
    for (size_t i = 0; i < move.order.size(); ++i)
      moved |= (*bits >> move.order[i] & 1) << i;
    spec.attributes.Set(name, moved);
  }
  if (frame.naming == kAxisAttribute) spec.attributes.Set("axis", axes[0]);
  if (frame.naming == kAxesAttribute) spec.attributes.Set("axes", axes);
  if (frame.naming != kAxisInput && frame.naming != kAxesInput) return;
  // Slice wants its axes in the type of its starts.
  const bool is_narrow =
      spec.op.domain() == circle::kDomain ||
      (spec.op == ops::kSlice && spec.inputs[1] &&
       spec.inputs[1]->type().element_type() == ElementType::kI32);
  spec.inputs.resize(std::max(spec.inputs.size(), frame.naming_input + 1));
  spec.inputs[frame.naming_input] = emit.Constant(Tensor::FromInts(
      is_narrow ? ElementType::kI32 : ElementType::kI64,
      frame.naming == kAxisInput ? Ints() : Ints{std::ssize(axes)}, axes));
}

Type PermutedType(const Type& type, const Order& order) {
  if (type.rank() != order.size())
    return Type::UnrankedTensor(type.element_type());
  return Type::Tensor(type.element_type(), Permuted(type.dims(), order));
}

Values EmitMoved(Emitter& emit, const Move& move, TransposedData& transposed) {
  const Node& node = emit.rewrite().site();
  NodeSpec spec = SpecOf(node);
  for (size_t i = 0; i < move.port_orders.size(); ++i) {
    const Port& port = move.frame.ports[i];
    if (port.is_output) continue;
    spec.inputs[port.index] =
        ReorderOperand(emit, &port.Of(node), move.port_orders[i],
                       MissingAxes(move, port), transposed);
  }
  if (move.frame.kind == Frame::Kind::kReshape) {
    return {
        Refit(emit, spec.inputs[0],
              Permuted(node.input(0)->type().dims(), move.port_orders[0]),
              Permuted(node.output(0)->type().dims(), move.port_orders[1]))};
  }
  for (const size_t input : move.frame.list_inputs)
    spec.inputs[input] = ReorderList(emit, node.input(input), move.order);
  RenameAxes(emit, move, spec);
  return emit.Emit(std::move(spec));
}

}  // namespace

std::optional<Tensor> TransposableConstant(const Value& value) {
  if (BitWidth(value.type().element_type()) < 8) return std::nullopt;
  return ViewConstant(value);
}

bool ReadsOnlyShape(const Node& node, const Graph& graph) {
  return &node.graph() == &graph && Applies(node, ops::kShape) &&
         node.attributes().GetOr<int64_t>("start", 0) &&
         node.attributes().GetOr<int64_t>("end", 0);
}

Pass::Result ApplyMove(const Move& move, TransposedData& transposed,
                       PassContext& context) {
  Node& node = *context.module().FindNode(move.node);
  Rewrite rewrite(context, node, "layout.move");
  rewrite.Write([&](Emitter& emit) {
    const Values results = EmitMoved(emit, move, transposed);
    Node* moved = results[0]->producer();
    const bool is_new = moved && &moved->graph() != &node.graph();
    // A builtin's notes hold its version, so they suit no other.
    if (is_new && (!builtins::IsBuiltin(node) ||
                   move.frame.kind != Frame::Kind::kReshape)) {
      moved->set_name(node.name());
      moved->set_notes(node.notes());
    }
    for (size_t i = 0; i < move.port_orders.size(); ++i) {
      const Port& port = move.frame.ports[i];
      if (!port.is_output) continue;
      const Order& order = move.port_orders[i];
      Value& old = port.Of(node);
      Value* result = results[port.index];
      if (is_new && !std::ranges::is_sorted(order)) {
        result->set_name(old.name());
        result->set_type(
            RefineType(PermutedType(old.type(), order), result->type()));
        if (old.declared_type().is_known() && !builtins::IsBuiltin(node))
          result->set_declared_type(PermutedType(old.declared_type(), order));
      }
      rewrite.Replace(&old, Reorder(emit, result, InverseOrder(order)));
    }
  });
  return rewrite.Commit();
}

absl::StatusOr<Value*> MergeTranspose(Node& node, const Order& order,
                                      PassContext& context) {
  const Node* inner = node.input(0)->producer();
  const std::optional<Order> first = OrderOf(inner, node.graph());
  const bool merges = first && first->size() == order.size();
  if ((!merges && !std::ranges::is_sorted(order)) || node.is_dead())
    return nullptr;
  Rewrite rewrite(context, node, "layout.merge");
  if (merges) rewrite.Cover(*inner);
  Value* result = node.input(0);
  const auto merge = [&](Emitter& emit) {
    if (merges)
      result = Reorder(emit, inner->input(0), Permuted(*first, order));
    return result;
  };
  GRAPHIR_ASSIGN_OR_RETURN(const bool done, rewrite.ReplaceSite(merge));
  return done ? result : nullptr;
}

Pass::Result BypassForShapes(Node& node, const Order& order,
                             PassContext& context) {
  std::vector<Node*> shapes;
  for (const Use& use : node.output(0)->uses()) {
    if (!use.user() || !ReadsOnlyShape(*use.user(), node.graph())) return false;
    shapes.push_back(use.user());
  }
  const int64_t rank = std::ssize(order);
  bool changed = false;
  for (Node* shape : shapes) {
    const auto place = [&](std::string_view name, int64_t fallback) {
      const int64_t axis =
          shape->attributes().GetOr<int64_t>(name, fallback).value_or(fallback);
      return order.begin() +
             std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
    };
    const Ints picks(place("start", 0),
                     std::max(place("start", 0), place("end", rank)));
    Rewrite rewrite(context, *shape, "layout.shape");
    rewrite.Cover(node);
    const auto pick = [&](Emitter& emit) {
      return emit.Call(ops::kGather, {emit.Call(ops::kShape, {node.input(0)}),
                                      emit.List(picks)});
    };
    GRAPHIR_ASSIGN_OR_RETURN(const bool done, rewrite.ReplaceSite(pick));
    changed |= done;
  }
  return changed;
}

Pass::Result ReshapeInstead(Node& node, const Order& order,
                            PassContext& context) {
  const std::span<const Dim> from = node.input(0)->type().dims();
  if (from.size() != order.size() || !LieAlike(order, Iota(order.size()), from))
    return false;
  const std::vector<Dim> to = Permuted(from, order);
  if (builtins::IsBuiltin(node) &&
      !builtins::ShapeOperandFor(node.output(0)->type()))
    return false;
  Rewrite rewrite(context, node, "layout.reshape");
  return rewrite.ReplaceSite([&](Emitter& emit) {
    return std::ranges::equal(from, to) ? node.input(0)
                                        : Refit(emit, node.input(0), from, to);
  });
}

}  // namespace graphir::layout
