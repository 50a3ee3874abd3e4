// Turns ONNX graphs, whose nodes name their values, into IR.

#ifndef GRAPHIR_LIB_ONNX_GRAPH_IMPORTER_H_
#define GRAPHIR_LIB_ONNX_GRAPH_IMPORTER_H_

#include <string_view>
#include <vector>

#include "absl/hash/hash.h"
#include "absl/status/statusor.h"
#include "graphir/ir/graph.h"
#include "lib/onnx/decoder.h"
#include "lib/support/hash_tables.h"

namespace graphir {

// One for each graph; those of regions link to the enclosing one.
class GraphImporter {
 public:
  GraphImporter(Decoder& decoder, int64_t ir_version, Graph& graph,
                GraphImporter* outer = nullptr);

  absl::Status ImportGraph(std::string_view message);
  // Only the inputs, outputs, nodes and value infos of a FunctionProto.
  absl::Status ImportFunctionBody(std::string_view message);

  // Pins the value called `name`, if there is one.
  void Pin(std::string_view name);

 private:
  using Messages = std::vector<std::string_view>;

  // Hashes and compares values by their own copies of their names. Those in the
  // file may lie among weights, which each look-up would page in.
  struct ByName {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    static std::string_view NameOf(std::string_view name) { return name; }
    static std::string_view NameOf(const Value* value) { return value->name(); }
    size_t operator()(auto key) const { return absl::HashOf(NameOf(key)); }
    bool operator()(auto a, auto b) const { return NameOf(a) == NameOf(b); }
  };

  absl::Status ImportInputs(const Messages& inputs, const Messages& dense,
                            const Messages& sparse);
  absl::Status ImportNodes(const Messages& nodes, const Messages& value_infos);
  // Returns whether the node still has to be connected.
  absl::StatusOr<bool> CreateNode(std::string_view message);
  absl::Status ConnectNode(Node& node, std::string_view message);
  absl::Status AddOutput(ValueInfo info);
  absl::Status Define(std::string_view name, Value& value);
  Value* FindLocal(std::string_view name) const;
  Value* Find(std::string_view name);
  Op InternOp(std::string_view domain, std::string_view name,
              std::string_view overload);

  Decoder& decoder_;
  const int64_t ir_version_;
  Graph& graph_;
  GraphImporter* const outer_;
  const int depth_;
  boost::unordered_flat_set<Value*, ByName, ByName> values_;
  HashMap<std::string_view, Op> standard_ops_;
  const Node* connecting_ = nullptr;
  bool unsorted_ = false;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_GRAPH_IMPORTER_H_
