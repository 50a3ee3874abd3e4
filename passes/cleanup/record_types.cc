#include "graphir/passes/record_types.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/loop_view.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "lib/support/hash_tables.h"
#include "passes/cleanup/simplify/hazards.h"
#include "passes/common/doubtful_sizes.h"

namespace graphir {
namespace {

// ONNX Runtime shapes a stack of no items by whatever it knows of them. So no
// shape of such a stack is sure, and one that is declared before it changes it.
bool MayStackNoItems(Module& module) {
  if (!MayHaveOperator(module, ops::kLoop) &&
      !MayHaveOperator(module, ops::kScan))
    return false;
  bool found = false;
  ForEachNode(module, [&](const Node& node) {
    if (found || node.regions().empty() || Applies(node, ops::kIf)) return;
    const auto loop = experimental::ViewLoop(node);
    const auto is_stack = [&](const experimental::LoopView::Joined& joined) {
      return joined.result->producer() == &node;
    };
    found = !loop || (loop->trips.size() <= 0 &&
                      std::ranges::any_of(loop->joined, is_stack));
  });
  return found;
}

class TypeRecorder {
 public:
  explicit TypeRecorder(PassContext& context) : context_(context) {}

  void Run() {
    Module& module = context_.module();
    const std::vector<Dim> repeated = RepeatedSymbols(module);
    ambiguous_.insert(repeated.begin(), repeated.end());
    if (!repeated.empty()) InferTypes(module, {.trust_symbols = false});
    const bool forgot_sizes =
        DoubtfulSizes(module, /*shows_all=*/true).ForgetAll();
    declares_shapes_ = !MayStackNoItems(module);
    shapeless_ = simplify::NodesToSpare(context_);
    Survey(module.main());
    Record(module.main());
    if (!repeated.empty() || forgot_sizes) InferTypes(module);
  }

 private:
  // Holds the declarations that the model has against inference.
  void Survey(const Graph& graph) {
    for (const GraphOutput& output : graph.outputs()) {
      if (&output.value().graph() == &graph) returned_.insert(&output.value());
      NoteSymbols(output.declared_type(), output.value().type());
      // ONNX's checker refuses a false shape once it can refute it.
      declares_shapes_ &=
          AreCompatible(output.declared_type(), output.value().type());
    }
    for (const Value* input : graph.inputs())
      NoteSymbols(input->declared_type(), input->type());
    for (const Node& node : graph.nodes()) {
      for (const Value* output : node.outputs()) {
        if (output) NoteSymbols(output->declared_type(), output->type());
      }
      for (const auto& region : node.regions()) Survey(*region);
    }
  }

  void NoteSymbols(const Type& declared, const Type& inferred) {
    const std::span<const Dim> dims = declared.dims();
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis].is_symbol() && (declared.rank() != inferred.rank() ||
                                     dims[axis] != inferred.dims()[axis]))
        ambiguous_.insert(dims[axis]);
    }
  }

  // It leaves functions alone, as ONNX ignores their declarations.
  void Record(const Graph& graph) {
    for (const Node& node : graph.nodes()) {
      for (const auto& region : node.regions()) Record(*region);
      if (node.op() == ops::kConstant) continue;
      for (Value* output : node.outputs()) {
        if (output && !returned_.contains(output))
          Record(*output, declares_shapes_ && !shapeless_.contains(node.id()));
      }
    }
  }

  void Record(Value& value, bool with_shape) {
    const Type& type = value.type();
    const Type& declared = value.declared_type();
    if (!type.is_tensor() || type.element_type() == ElementType::kUnknown ||
        (declared.rank() && (!with_shape || AreCompatible(declared, type))))
      return;
    value.set_declared_type(with_shape
                                ? Declarable(type)
                                : Type::UnrankedTensor(type.element_type()));
  }

  // Most values have the type of the one before, and then share its memory.
  const Type& Declarable(const Type& type) {
    if (type == last_inferred_) return last_declared_;
    last_inferred_ = type;
    last_declared_ = type.WithDenotations("").MapDims([&](Dim dim) {
      const bool holds =
          dim.is_static() || (dim.is_symbol() && !ambiguous_.contains(dim));
      return holds ? dim : Dim();
    });
    return last_declared_;
  }

  PassContext& context_;
  // Symbols that may stand for two sizes. ONNX Runtime would give one tensor's
  // memory to another of that shape, and fail.
  HashSet<Dim> ambiguous_;
  // Nodes whose shapes would show a runtime that a branch cannot run.
  HashSet<uint32_t> shapeless_;
  // These have the declarations of their graphs' outputs.
  HashSet<const Value*> returned_;
  bool declares_shapes_ = true;
  Type last_inferred_;
  Type last_declared_;
};

}  // namespace

Pass RecordTypes() {
  const auto run = [](PassContext& context) {
    if (!circle::IsCircle(context.module())) TypeRecorder(context).Run();
    return false;
  };
  return Pass("record-types", run).KeepingTypes().Quiet();
}

}  // namespace graphir
