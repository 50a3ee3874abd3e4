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

// Holds the latest few results for each operator. They must not depend on an
// input's data.
template <typename Result>
class NodeCache {
 public:
  // Null unless `node` has the opset, input types, outputs and attributes of a
  // cached one.
  const Result* Find(const Node& node) const {
    const auto it = entries_.find(node.op());
    if (it == entries_.end()) return nullptr;
    const auto same = [](const NamedAttribute& a, const NamedAttribute& b) {
      return a.name == b.name && a.value == b.value;
    };
    const auto opset = node.graph().opset(node.op().domain());
    for (const Entry& entry : it->second) {
      if (entry.opset == opset &&
          std::ranges::equal(entry.inputs, node.inputs(), IsTypeOf) &&
          std::ranges::equal(entry.outputs, node.outputs(), {}, {}, IsGiven) &&
          std::ranges::equal(entry.attributes, node.attributes(), same))
        return &entry.result;
    }
    return nullptr;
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
    std::vector<Entry>& entries = entries_[node.op()];
    if (entries.size() == kMostEntries) entries.pop_back();
    entries.insert(entries.begin(), std::move(entry));
  }

 private:
  static constexpr size_t kMostEntries = 8;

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
  static bool IsTypeOf(const std::optional<Type>& type, const Value* value) {
    return value ? type == value->type() : !type;
  }
  // A cached tensor would keep its model's file mapped.
  static bool HoldsNoTensor(const NamedAttribute& attribute) {
    using enum AttributeKind;
    const AttributeKind kind = attribute.value.kind();
    return kind != kTensor && kind != kTensors && kind != kSparseTensor &&
           kind != kSparseTensors;
  }

  HashMap<Op, std::vector<Entry>> entries_;  // The latest first.
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_NODE_CACHE_H_
