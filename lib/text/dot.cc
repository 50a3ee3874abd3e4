#include "graphir/text/dot.h"

#include <optional>
#include <span>
#include <string>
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

constexpr std::string_view kPreamble = R"(digraph {
  graph [fontname=Helvetica, fontsize=12, labeljust=l, ranksep=0.4]
  node [fontname=Helvetica, fontsize=11, shape=box, height=0.3]
  edge [fontname=Helvetica, fontsize=9, color=gray40, fontcolor=gray30,
        arrowsize=0.7, labelfontcolor=firebrick, labeldistance=1.5,
        labelangle=-28]
)";
constexpr size_t kLineBytes = 48;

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
  return "const " + constant.type().ToString();
}

std::string Shortened(std::string text) {
  if (text.size() <= kLineBytes) return text;
  size_t end = kLineBytes;
  // Not within a UTF-8 character.
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return text.replace(end, std::string::npos, "...");
}

// "2: ", if there is more than one position to tell apart.
std::string Position(size_t index, size_t count) {
  return count > 1 ? absl::StrCat(index, ": ") : "";
}

std::span<Graph* const> RegionsOf(const Attribute& attribute) {
  if (const auto* region = attribute.get_if<Graph*>()) return {region, 1};
  if (const auto* regions = attribute.get_if<std::vector<Graph*>>())
    return *regions;
  return {};
}

// Both of these start each line with its line feed.
std::string AttributeLines(const Node& node) {
  std::string lines;
  for (const auto& [name, value, doc] : node.attributes()) {
    if (!RegionsOf(value).empty()) continue;
    absl::StrAppend(&lines, "\n", QuoteUnlessWord(name), " = ",
                    Shortened(Describe(value)));
  }
  return lines;
}

std::string OriginLines(const Node& node) {
  constexpr int kMostLines = 4;
  std::string lines;
  size_t line_start = 0;
  int num_lines = 1;
  for (const std::string& origin : OriginsOf(node)) {
    const std::string name = QuoteUnlessWord(origin);
    if (lines.empty()) {
      lines = "\nfrom ";
    } else if (lines.size() - line_start + name.size() <= kLineBytes) {
      lines += ", ";
    } else if (num_lines++ < kMostLines) {
      lines += ",\n";
      line_start = lines.size();
    } else {
      return lines + ", ...";
    }
    lines += name;
  }
  return lines;
}

class DotWriter {
 public:
  std::string Write(const Module& module) && {
    for (const auto& graph : module.entry_graphs()) WriteGraph(*graph);
    for (const auto& function : module.functions()) {
      WriteCluster(function->body(), "function " + function->op().ToString());
    }
    // Edges come last, as naming a node within a cluster would pull it inside.
    return absl::StrCat(kPreamble, nodes_, edges_, "}\n");
  }

 private:
  void WriteCluster(const Graph& graph, std::string_view title) {
    absl::StrAppend(&nodes_, "  subgraph cluster_", num_extras_++, " {\n  ",
                    Label(title), "; style=rounded; bgcolor=gray96\n");
    WriteGraph(graph);
    nodes_ += "  }\n";
  }

  void WriteGraph(const Graph& graph) {
    // Only an entry graph's inputs and outputs go by their names.
    const bool is_called = graph.parent() || graph.function();
    for (const Value* input : graph.inputs()) {
      const std::string position =
          is_called ? Position(input->index(), graph.inputs().size()) : "";
      absl::StrAppend(&nodes_, "  v", input->id(), " [style=rounded, ",
                      Label(position + Describe(*input)), "]\n");
    }
    for (const Node& node : graph.nodes()) {
      if (!Applies(node, ops::kConstant)) WriteNode(node);
    }
    const std::span<const GraphOutput> outputs = graph.outputs();
    for (size_t i = 0; i < outputs.size(); ++i)
      WriteOutput(graph, outputs[i],
                  is_called ? Position(i, outputs.size()) : "");
  }

  void WriteOutput(const Graph& graph, const GraphOutput& output,
                   std::string label) {
    const std::string id = absl::StrCat("o", num_extras_++);
    absl::StrAppend(&label, "return ", QuoteUnlessWord(output.name()));
    if (IsDrawnInline(output.value())) {
      absl::StrAppend(&label, "\n", Shortened(InlineText(output.value())));
    } else {
      WriteEdge(output.value(), id, std::nullopt);
    }
    absl::StrAppend(&nodes_, "  ", id, " [style=\"rounded,bold\", ",
                    Label(label), "]\n");
    if (const Node* parent = graph.parent()) {
      absl::StrAppend(&edges_, "  ", id, " -> n", parent->id(),
                      " [style=dashed]\n");
    }
  }

  void WriteNode(const Node& node) {
    const std::string id = absl::StrCat("n", node.id());
    std::string label = node.op().ToString();
    if (!node.name().empty()) label += "\n" + QuoteUnlessWord(node.name());
    const size_t count = node.inputs().size();
    for (size_t i = 0; i < count; ++i) {
      const Value* input = node.input(i);
      if (input && IsDrawnInline(*input)) {
        absl::StrAppend(&label, "\n", Position(i, count),
                        Shortened(InlineText(*input)));
      } else if (input) {
        WriteEdge(*input, id, count > 1 ? std::optional(i) : std::nullopt);
      }
    }
    const std::string origins = OriginLines(node);
    absl::StrAppend(
        &nodes_, "  ", id, " [",
        origins.empty() ? "" : "style=filled, fillcolor=lightblue, ",
        Label(absl::StrCat(label, AttributeLines(node), origins)), "]\n");
    for (const auto& [name, value, doc] : node.attributes()) {
      for (const Graph* region : RegionsOf(value)) {
        WriteCluster(*region, absl::StrCat(QuoteUnlessWord(name), " of ",
                                           node.op().ToString()));
      }
    }
  }

  void WriteEdge(const Value& value, std::string_view user,
                 std::optional<size_t> operand) {
    const Node* producer = value.producer();
    // The space keeps the text off the line.
    std::string label = " " + value.type().ToString();
    if (producer && producer->outputs().size() > 1)
      label = absl::StrCat(" output ", value.index(), "\n", label);
    absl::StrAppend(&edges_, producer ? "  n" : "  v",
                    producer ? producer->id() : value.id(), " -> ", user, " [",
                    Label(label));
    if (operand) absl::StrAppend(&edges_, ", headlabel=", *operand);
    edges_ += "]\n";
  }

  std::string nodes_;
  std::string edges_;
  int64_t num_extras_ = 0;  // Clusters and outputs, which have no ids.
};

}  // namespace

std::string ToDot(const Module& module) { return DotWriter().Write(module); }

}  // namespace graphir
