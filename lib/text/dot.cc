#include "graphir/text/dot.h"

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "graphir/ir/origins.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/text/printer.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

constexpr size_t kMostOriginsShown = 8;

// `lines` holds no control character but the line feeds between lines.
std::string Label(std::string_view lines) {
  return absl::StrCat(
      "label=\"",
      absl::StrReplaceAll(
          lines,
          {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"&", "&amp;"}}),
      "\"");
}

bool IsDrawnInline(const Value& value) {
  return value.kind() == Value::Kind::kConstant ||
         (value.producer() && Applies(*value.producer(), ops::kConstant));
}

std::string InlineText(const Value& constant) {
  constexpr int64_t kMostElements = 4;
  const std::optional<Tensor> data = ViewConstant(constant);
  if (data && data->num_elements() <= kMostElements) {
    return Describe(Attribute(data->WithNotes({})));
  }
  return constant.type().ToString();
}

class DotWriter {
 public:
  std::string Write(const Module& module) && {
    for (const auto& graph : module.entry_graphs()) WriteGraph(*graph);
    for (const auto& function : module.functions()) {
      WriteCluster(function->body(), "function " + function->op().ToString());
    }
    // Edges come last, as naming a node within a cluster would pull it inside.
    return absl::StrCat(
        "digraph {\n  node [shape=box, fontsize=11]\n"
        "  edge [fontsize=9]\n",
        nodes_, edges_, "}\n");
  }

 private:
  void WriteCluster(const Graph& graph, std::string_view title) {
    absl::StrAppend(&nodes_, "  subgraph cluster_", num_extras_++, " {\n  ",
                    Label(title), "\n");
    WriteGraph(graph);
    nodes_ += "  }\n";
  }

  void WriteGraph(const Graph& graph) {
    for (const Value* input : graph.inputs()) {
      absl::StrAppend(&nodes_, "  v", input->id(), " [shape=ellipse, ",
                      Label(Describe(*input)), "]\n");
    }
    for (const Node& node : graph.nodes()) {
      if (!Applies(node, ops::kConstant)) WriteNode(node);
    }
    for (const GraphOutput& output : graph.outputs()) {
      const std::string id = absl::StrCat("o", num_extras_++);
      std::string label = QuoteUnlessWord(output.name());
      Connect(output.value(), id, label);
      absl::StrAppend(&nodes_, "  ", id, " [shape=ellipse, style=bold, ",
                      Label(label), "]\n");
      if (const Node* parent = graph.parent()) {
        absl::StrAppend(&edges_, "  ", id, " -> n", parent->id(),
                        " [style=dashed]\n");
      }
    }
  }

  void WriteNode(const Node& node) {
    const std::string id = absl::StrCat("n", node.id());
    std::string label = node.op().ToString();
    if (!node.name().empty()) label += "\n" + QuoteUnlessWord(node.name());
    for (const Value* input : node.inputs()) {
      if (input) Connect(*input, id, label);
    }
    for (const auto& [name, value, doc] : node.attributes()) {
      if (value.functions().empty()) continue;
      absl::StrAppend(&label, "\n", QuoteUnlessWord(name), " = ",
                      Describe(value));
    }
    const std::vector<std::string> origins = OriginsOf(node);
    for (size_t i = 0; i < std::min(origins.size(), kMostOriginsShown); ++i)
      absl::StrAppend(&label, "\nfrom ", QuoteUnlessWord(origins[i]));
    if (origins.size() > kMostOriginsShown) label += "\nand more";
    absl::StrAppend(
        &nodes_, "  ", id, " [",
        origins.empty() ? "" : "style=filled, fillcolor=lightblue, ",
        Label(label), "]\n");
    for (const auto& [name, value, doc] : node.attributes()) {
      if (const auto* region = value.get_if<Graph*>()) {
        WriteCluster(**region, QuoteUnlessWord(name));
      } else if (const auto* regions = value.get_if<std::vector<Graph*>>()) {
        for (const Graph* each : *regions) {
          WriteCluster(*each, QuoteUnlessWord(name));
        }
      }
    }
  }

  void Connect(const Value& value, std::string_view user, std::string& label) {
    if (IsDrawnInline(value)) {
      absl::StrAppend(&label, "\n", InlineText(value));
      return;
    }
    const Node* producer = value.producer();
    absl::StrAppend(&edges_, producer ? "  n" : "  v",
                    producer ? producer->id() : value.id(), " -> ", user, " [",
                    Label(value.type().ToString()), "]\n");
  }

  std::string nodes_;
  std::string edges_;
  int64_t num_extras_ = 0;  // Clusters and outputs, which have no ids.
};

}  // namespace

std::string ToDot(const Module& module) { return DotWriter().Write(module); }

}  // namespace graphir
