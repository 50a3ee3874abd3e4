#include "passes/cleanup/simplify/input_sizes.h"

#include <algorithm>
#include <vector>

#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"
#include "passes/cleanup/simplify/steps.h"

namespace graphir::simplify {
namespace {

// True of all that Shorten writes, so that it does not rewrite its own results.
bool IsShortAlready(const Node& node) {
  const Op op = node.op();
  if (op == ops::kConcat || IsShapeOfInput(node)) return true;
  const Node* source = node.input(0)->producer();
  return (op == ops::kGather || op == ops::kSlice || op == ops::kSqueeze) &&
         source && IsShapeOfInput(*source);
}

}  // namespace

InputSizes::InputSizes(const Graph& graph, PassContext& context)
    : context_(context) {
  for (Value* input : graph.inputs()) {
    const std::span<const Dim> dims = input->type().dims();
    for (int64_t index = 0; index < std::ssize(dims); ++index) {
      if (input->type().is_tensor() && dims[index].is_symbolic())
        axes_.try_emplace(dims[index], Axis{input, index});
    }
  }
}

Pass::Result InputSizes::Shorten(Node& node) {
  Value* old = node.output(0);
  if (!old->elements() || node.outputs().size() != 1 ||
      old->type().element_type() != ElementType::kI64)
    return false;
  const std::vector<Dim> sizes = *old->elements();
  const bool is_list = old->type().rank() == 1;
  const bool is_single = sizes.size() == 1;
  Value* input = is_list ? InputWithShape(sizes) : nullptr;
  // No Concat is shorter than one Shape.
  const bool shortens =
      input       ? !IsShapeOfInput(node)
      : is_single ? !IsShortAlready(node) && axes_.contains(sizes[0])
                  : !IsShortAlready(node) && node.op() != ops::kShape &&
                        std::ranges::all_of(
                            sizes, [&](Dim size) { return IsReadable(size); });
  if (!shortens || sizes.empty() || IsReturned(*old)) {
    if (is_list && is_single && sizes[0].is_symbolic() &&
        !EarlierList(sizes[0]))
      lists_[sizes[0]] = node.id();
    return false;
  }
  Rewrite rewrite(context_, node, "shape.shorten");

  return rewrite.ReplaceSite([&](Emitter& emit) {
    if (input) return emit.Call(ops::kShape, {input});
    if (!is_list) {
      const auto [source, index] = axes_.at(sizes[0]);
      return emit.Call(ops::kGather,
                       {emit.Call(ops::kShape, {source}), emit.Scalar(index)});
    }
    Sizes list;
    for (const Dim size : sizes) list.push_back(Read(size, emit));
    return emit.List(list);
  });
}

Value* InputSizes::EarlierList(Dim size) const {
  const auto known = lists_.find(size);
  const Node* node = known == lists_.end()
                         ? nullptr
                         : context_.module().FindNode(known->second);
  return node ? node->output(0) : nullptr;
}

bool InputSizes::IsReadable(Dim size) const {
  return size.has_size() || axes_.contains(size) || EarlierList(size);
}

Value* InputSizes::InputWithShape(std::span<const Dim> sizes) const {
  const auto symbol = std::ranges::find_if(sizes, &Dim::is_symbolic);
  const auto axis = symbol == sizes.end() ? axes_.end() : axes_.find(*symbol);
  if (axis == axes_.end()) return nullptr;
  Value* input = axis->second.input;
  return std::ranges::equal(input->type().dims(), sizes) ? input : nullptr;
}

Size InputSizes::Read(Dim size, Emitter& emit) const {
  if (size.has_size()) return size.size();
  const auto axis = axes_.find(size);
  if (axis == axes_.end()) return {emit, EarlierList(size)};
  return emit.SizeOf(axis->second.input, axis->second.index);
}

}  // namespace graphir::simplify
