#include "lib/targets/onnxruntime/int8_moves.h"

#include <optional>

#include "graphir/ir/builder.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/views.h"

namespace graphir::ort {
namespace {

// The DequantizeLinear of int8 whose result `move` gets as `data`, or null. The
// runtime's optimiser leaves weights and per-channel scales alone.
const Node* Int8SourceOf(const Node& move, const Value* data) {
  const Node* source = CarriesQuantization(move) && !IsCopy(move)
                           ? FindDequantize(data)
                           : nullptr;
  if (!source || !source->op().domain().empty() || !source->input(0) ||
      ViewConstant(*source->input(0)) || !source->input(2) ||
      source->input(2)->type().element_type() != ElementType::kI8)
    return nullptr;
  const std::optional<Quantization> parameters = ViewQuantization(*source);
  return parameters && parameters->is_per_tensor() ? source : nullptr;
}

bool IsOnlyQuantized(const Value& value) {
  for (const Use& use : value.uses()) {
    if (!use.user() || !IsQuantize(*use.user())) return false;
  }
  return true;
}

void AddPair(Value& moved, const Node& source) {
  const Builder after = Builder::After(*moved.producer());
  Node& quantize = after.Create({Op("QuantizeLinear")});
  Value* again = after.Call(
      source.op(), {quantize.output(0), source.input(1), source.input(2)});
  moved.ReplaceAllUsesWith(*again);
  quantize.SetInputs({&moved, source.input(1), source.input(2)});
  InferTypes(quantize);
  InferTypes(*again->producer());
}

}  // namespace

bool IsUnpairedInt8Move(const Node& node, const Value* data,
                        const QdqForm& form) {
  return Int8SourceOf(node, data) && !form.IsQuantizedAfter(node);
}

int64_t PairInt8Moves(Module& module) {
  int64_t count = 0;
  ForEachNode(module, [&](const Node& node) {
    const Node* source = Int8SourceOf(node, node.input(0));
    Value* moved = node.output(0);
    if (!source || !moved || IsOnlyQuantized(*moved)) return;
    AddPair(*moved, *source);
    ++count;
  });
  return count;
}

}  // namespace graphir::ort
