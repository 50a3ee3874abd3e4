#include "graphir/text/summary.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/operations.h"
#include "lib/ir/signatures.h"
#include "lib/ops/operation_rules.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"
#include "lib/text/table.h"

namespace graphir {
namespace {

int64_t SizeOf(const Tensor* tensor) {
  if (!tensor) return 0;
  int64_t size = std::ssize(tensor->bytes());
  for (const std::string& text : tensor->strings()) size += std::ssize(text);
  return size;
}

int64_t SizeOf(const SparseTensor* tensor) {
  return tensor ? SizeOf(&tensor->values) + SizeOf(&tensor->indices) : 0;
}

int64_t WeightBytesOf(const Value& value) {
  return SizeOf(value.initializer()) + SizeOf(value.sparse_initializer());
}

int64_t AttributeBytesOf(const Node& node) {
  int64_t bytes = 0;
  for (const NamedAttribute& attribute : node.attributes()) {
    bytes += SizeOf(attribute.value.get_if<Tensor>()) +
             SizeOf(attribute.value.get_if<SparseTensor>());
  }
  return bytes;
}

void AddInitializer(const Value& value, ModuleStats& stats) {
  if (!value.initializer() && !value.sparse_initializer()) return;
  ++stats.initializers;
  stats.weight_bytes += WeightBytesOf(value);
}

std::string ListNames(const Signature::Side& side) {
  return absl::StrJoin(side.names, ", ",
                       [](std::string* out, const std::string& name) {
                         *out += QuoteUnlessWord(name);
                       });
}

void ListSignatures(const Module& module, std::vector<TableRow>& facts) {
  const auto signatures = SignaturesOf(module);
  if (!signatures.ok()) return;
  for (const Signature& signature : *signatures) {
    facts.push_back({"signature", QuoteUnlessWord(signature.key),
                     absl::StrCat("(", ListNames(signature.inputs), ") -> (",
                                  ListNames(signature.outputs), ")")});
  }
}

// A sum, some of whose terms may be unknown.
class PartialSum {
 public:
  void Add(Dim term) {
    const Dim sum = known_ + (term.is_static() ? term : Dim());
    is_complete_ &= sum.is_static();
    if (sum.is_static()) known_ = sum;
  }

  std::string ToString(std::string (*format)(int64_t)) const {
    if (is_complete_) return format(known_.size());
    return known_ == 0 ? "?" : format(known_.size()) + " + ?";
  }

 private:
  Dim known_ = 0;
  bool is_complete_ = true;
};

Dim ResultBytesOf(const Value& result) {
  const int bits = BitWidth(result.type().element_type());
  return bits == 0 ? Dim()
                   : FloorDiv(operations::ElementsOf(&result) * bits + 7, 8);
}

// What some nodes cost together.
struct Costs {
  int64_t nodes = 0;
  PartialSum operations;
  int64_t weight_bytes = 0;
  PartialSum result_bytes;

  void Add(const Node& node, int64_t own_weight_bytes) {
    ++nodes;
    operations.Add(CountOperations(node));
    weight_bytes += own_weight_bytes;
    for (const Value* result : node.outputs()) {
      if (result) result_bytes.Add(ResultBytesOf(*result));
    }
  }

  TableRow ToRow(const std::string& name) const {
    return {name, absl::StrCat(nodes), operations.ToString(FormatCount),
            FormatBytes(weight_bytes), result_bytes.ToString(FormatBytes)};
  }
};

std::string TableOfOperators(const Module& module) {
  std::map<std::string, Costs> by_name;
  Costs total;
  // Shared weights count for their first user.
  HashSet<const Value*> counted;
  ForEachNode(module, [&](const Node& node) {
    int64_t weight_bytes = AttributeBytesOf(node);
    for (const Value* operand : node.inputs()) {
      if (operand && !operand->producer() && counted.insert(operand).second)
        weight_bytes += WeightBytesOf(*operand);
    }
    by_name[node.op().ToString()].Add(node, weight_bytes);
    total.Add(node, weight_bytes);
  });
  std::vector<std::pair<std::string, Costs>> operators(by_name.begin(),
                                                       by_name.end());
  std::ranges::stable_sort(operators, std::greater(),
                           [](const auto& each) { return each.second.nodes; });
  std::vector<TableRow> rows = {
      {"operator", "nodes", "operations", "weights", "results"}};
  for (const auto& [name, costs] : operators) rows.push_back(costs.ToRow(name));
  rows.push_back(total.ToRow("total"));
  return FormatTable(rows, 4);
}

}  // namespace

ModuleStats CollectStats(const Module& module) {
  ModuleStats stats{.functions = std::ssize(module.functions()),
                    .opset = module.opsets().Find("").value_or(0)};
  HashMap<Op, int64_t> counts;
  ForEachGraph(module, [&](const Graph& graph) {
    for (const Value* input : graph.inputs()) AddInitializer(*input, stats);
    for (const Value& value : graph.constants()) AddInitializer(value, stats);
    for (const Node& node : graph.nodes()) {
      ++stats.nodes;
      ++counts[node.op()];
      stats.weight_bytes += AttributeBytesOf(node);
    }
  });
  for (const auto& [op, count] : counts) stats.operators[op.ToString()] = count;
  return stats;
}

std::string ToSummary(const Module& module) {
  std::vector<TableRow> facts;
  for (const auto& graph : module.entry_graphs()) {
    for (const Value* input : graph->inputs()) {
      facts.push_back({"input", QuoteUnlessWord(input->name()),
                       input->type().ToString(),
                       input->initializer() ? "has a default" : ""});
    }
    for (const GraphOutput& output : graph->outputs()) {
      const Type type =
          RefineType(output.declared_type(), output.value().type());
      facts.push_back(
          {"output", QuoteUnlessWord(output.name()), type.ToString()});
    }
  }
  ListSignatures(module, facts);
  for (const auto& [domain, version] : module.opsets()) {
    facts.push_back({"opset",
                     domain.empty() ? "ai.onnx" : QuoteUnlessWord(domain),
                     absl::StrCat(version)});
  }

  const ModuleStats stats = CollectStats(module);
  const std::vector<TableRow> counts = {
      {"weights", FormatBytes(stats.weight_bytes)},
      {"initializers", absl::StrCat(stats.initializers)},
      {"functions", absl::StrCat(stats.functions)}};
  return absl::StrCat(FormatTable(facts, 0), "\n", FormatTable(counts, 1), "\n",
                      TableOfOperators(module));
}

}  // namespace graphir
