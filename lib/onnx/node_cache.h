// Caches what libonnx infers or validates for a node. A call takes
// microseconds, and a model's layers repeat the same nodes many times.

#ifndef GRAPHIR_LIB_ONNX_NODE_CACHE_H_
#define GRAPHIR_LIB_ONNX_NODE_CACHE_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/ir/graph.h"
#include "lib/support/hash_tables.h"

namespace graphir {

// Holds one result for each operator. It must not depend on an input's data.
template <typename Result>
class NodeCache {
 public:
  // Null unless `node` has the opset, input types, outputs and attributes of
  // the cached one.
  const Result* Find(const Node& node) const {
    const auto it = entries_.find(node.op());
    if (it == entries_.end()) return nullptr;
    const Entry& entry = it->second;
    const auto same = [](const NamedAttribute& a, const NamedAttribute& b) {
      return a.name == b.name && a.value == b.value;
    };
    const bool is_alike =
        entry.opset == node.graph().opset(node.op().domain()) &&
        std::ranges::equal(entry.inputs, node.inputs(), {}, {}, TypeIfGiven) &&
        std::ranges::equal(entry.outputs, node.outputs(), {}, {}, IsGiven) &&
        std::ranges::equal(entry.attributes, node.attributes(), same);
    return is_alike ? &entry.result : nullptr;
  }

  void Insert(const Node& node, Result result) {
    if (!std::ranges::all_of(node.attributes(), HoldsNoTensor)) return;
    Entry entry{node.graph().opset(node.op().domain()),
                {},
                {},
                node.attributes(),
                std::move(result)};
    for (const Value* input : node.inputs())
      entry.inputs.push_back(TypeIfGiven(input));
    for (const Value* output : node.outputs())
      entry.outputs.push_back(IsGiven(output));
    entries_.insert_or_assign(node.op(), std::move(entry));
  }

 private:
  struct Entry {
    std::optional<int64_t> opset;
    std::vector<std::optional<Type>> inputs;
    std::vector<bool> outputs;
    Attributes attributes;
    Result result;
  };

  static bool IsGiven(const Value* value) { return value != nullptr; }
  static std::optional<Type> TypeIfGiven(const Value* value) {
    if (!value) return std::nullopt;
    return value->type();
  }
  // A cached tensor would keep its model's file mapped.
  static bool HoldsNoTensor(const NamedAttribute& attribute) {
    using enum AttributeKind;
    const AttributeKind kind = attribute.value.kind();
    return kind != kTensor && kind != kTensors && kind != kSparseTensor &&
           kind != kSparseTensors;
  }

  HashMap<Op, Entry> entries_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_NODE_CACHE_H_
