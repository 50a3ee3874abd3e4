#include "graphir/text/summary.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "graphir/ir/walk.h"
#include "lib/ir/signatures.h"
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

void AddInitializer(const Value& value, ModuleStats& stats) {
  if (!value.initializer() && !value.sparse_initializer()) return;
  ++stats.initializers;
  stats.weight_bytes +=
      SizeOf(value.initializer()) + SizeOf(value.sparse_initializer());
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
      for (const NamedAttribute& attribute : node.attributes()) {
        stats.weight_bytes += SizeOf(attribute.value.get_if<Tensor>()) +
                              SizeOf(attribute.value.get_if<SparseTensor>());
      }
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
  std::vector<TableRow> counts = {
      {"weights", FormatBytes(stats.weight_bytes)},
      {"initializers", absl::StrCat(stats.initializers)},
      {"functions", absl::StrCat(stats.functions)},
      {"nodes", absl::StrCat(stats.nodes)}};
  std::vector<std::pair<std::string, int64_t>> operators(
      stats.operators.begin(), stats.operators.end());
  std::ranges::stable_sort(operators, std::greater(),
                           &std::pair<std::string, int64_t>::second);
  for (const auto& [name, count] : operators) {
    counts.push_back({"  " + name, absl::StrCat(count)});
  }
  return absl::StrCat(FormatTable(facts, 0), "\n", FormatTable(counts, 1));
}

}  // namespace graphir
