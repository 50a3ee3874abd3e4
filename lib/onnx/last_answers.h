// Asking libonnx about a node takes microseconds, and a model's layers ask the
// same again and again.

#ifndef GRAPHIR_LIB_ONNX_LAST_ANSWERS_H_
#define GRAPHIR_LIB_ONNX_LAST_ANSWERS_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ir/graph.h"
#include "lib/support/hash_tables.h"

namespace graphir {

// For each operator, the last answer that did not depend on an input's data.
template <typename Answer>
class LastAnswers {
 public:
  // Null unless `node` looks like the one that it was kept for.
  const Answer* Find(const Node& node) const {
    const auto it = kept_.find(node.op());
    if (it == kept_.end()) return nullptr;
    const Kept& kept = it->second;
    const auto same = [](const NamedAttribute& a, const NamedAttribute& b) {
      return a.name == b.name && a.value == b.value;
    };
    const bool is_alike =
        kept.opset == node.graph().opset(node.op().domain()) &&
        std::ranges::equal(kept.inputs, node.inputs(), {}, {}, TypeIfGiven) &&
        std::ranges::equal(kept.outputs, node.outputs(), {}, {}, IsGiven) &&
        std::ranges::equal(kept.attributes, node.attributes(), same);
    return is_alike ? &kept.answer : nullptr;
  }

  void Keep(const Node& node, Answer answer) {
    if (!std::ranges::all_of(node.attributes(), HoldsNoTensor)) return;
    Kept kept{node.graph().opset(node.op().domain()),
              {},
              {},
              node.attributes(),
              std::move(answer)};
    for (const Value* input : node.inputs())
      kept.inputs.push_back(TypeIfGiven(input));
    for (const Value* output : node.outputs())
      kept.outputs.push_back(IsGiven(output));
    kept_.insert_or_assign(node.op(), std::move(kept));
  }

 private:
  struct Kept {
    std::optional<int64_t> opset;
    std::vector<std::optional<Type>> inputs;
    std::vector<bool> outputs;
    Attributes attributes;
    Answer answer;
  };

  static bool IsGiven(const Value* value) { return value != nullptr; }
  static std::optional<Type> TypeIfGiven(const Value* value) {
    if (!value) return std::nullopt;
    return value->type();
  }
  // One would keep its model's file mapped.
  static bool HoldsNoTensor(const NamedAttribute& attribute) {
    using enum AttributeKind;
    const AttributeKind kind = attribute.value.kind();
    return kind != kTensor && kind != kTensors && kind != kSparseTensor &&
           kind != kSparseTensors;
  }

  HashMap<Op, Kept> kept_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_LAST_ANSWERS_H_
