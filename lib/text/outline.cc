#include "lib/text/outline.h"

#include <algorithm>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/text/printer.h"
#include "lib/ops/dialect.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

using Port = OutlineItem::Port;

constexpr int64_t kMostElementsShown = 8;

// Longer data is told apart by a hash.
std::string TextOf(const Tensor& data) {
  if (data.num_elements() <= kMostElementsShown)
    return Describe(data.WithNotes({}));
  const size_t hash =
      std::hash<std::string_view>()(data.bytes()) ^
      std::hash<std::string>()(absl::StrJoin(
          data.strings(), ",", [](std::string* all, const std::string& each) {
            *all += Quote(each);
          }));
  data.buffer().Evict();
  return absl::StrFormat("%s #%016x", data.type().ToString(), hash);
}

std::string TextOf(const SparseTensor& data) {
  return absl::StrCat("sparse [", absl::StrJoin(data.dims, ", "), "] ",
                      TextOf(data.values), " at ", TextOf(data.indices));
}

std::string TextOf(const Attribute& value) {
  return std::visit(
      [&]<typename T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, Tensor> ||
                      std::is_same_v<T, SparseTensor>) {
          return TextOf(held);
        } else if constexpr (std::is_same_v<T, std::vector<Tensor>> ||
                             std::is_same_v<T, std::vector<SparseTensor>>) {
          std::vector<std::string> items;
          for (const auto& item : held) items.push_back(TextOf(item));
          return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
        } else {
          return Describe(value);
        }
      },
      value.variant());
}

std::string TextOf(const Attributes& attributes) {
  std::vector<std::string> entries;
  for (const auto& [name, value, doc] : attributes) {
    entries.push_back(
        absl::StrCat(IsWord(name) ? name : Quote(name), " = ", TextOf(value)));
  }
  std::ranges::sort(entries);
  return entries.empty()
             ? ""
             : absl::StrCat(" {", absl::StrJoin(entries, ", "), "}");
}

// What its type does not say, such as its quantisation.
std::string EncodingOf(const Value& value) {
  std::string text;
  if (IsPlain(value)) return text;
  for (const auto& [key, field] : value.notes().format_fields)
    absl::StrAppend(&text, " ", Quote(key), "=", Quote(field));
  return text;
}

std::string DataOf(const Value& value) {
  if (value.initializer()) return TextOf(*value.initializer());
  return value.sparse_initializer() ? TextOf(*value.sparse_initializer()) : "";
}

class Outliner {
 public:
  std::vector<OutlineItem> Run(const Module& module) && {
    for (const auto& [domain, version] : module.opsets())
      AddLine(absl::StrCat("opset ", Quote(domain), " ", version));
    for (const auto& graph : module.entry_graphs()) {
      const size_t number = &graph - module.entry_graphs().data();
      AddGraph(*graph, {AddLine(absl::StrCat("graph ", number)), 0},
               /*has_names=*/true);
    }
    for (const auto& function : module.functions()) {
      const size_t item =
          AddLine(absl::StrCat("function ", function->op().ToString(),
                               TextOf(function->defaults())));
      for (const auto& [domain, version] : function->opsets())
        AddLine(absl::StrCat("opset ", Quote(domain), " ", version, " of ",
                             function->op().ToString()));
      for (size_t i = 0; i < function->graphs().size(); ++i)
        AddGraph(*function->graphs()[i], {item, i});
    }
    return std::move(items_);
  }

 private:
  size_t Add(OutlineItem item) {
    for (size_t i = 0; i < item.operands.size(); ++i)
      items_[item.operands[i].item].users.push_back({items_.size(), i});
    items_.push_back(std::move(item));
    return items_.size() - 1;
  }

  size_t AddLine(const std::string& text, std::vector<Port> operands = {}) {
    return Add({text, "", text, false, std::move(operands)});
  }

  void AddOperand(const Value* value, OutlineItem& item) {
    const auto port = ports_.find(value);
    if (port != ports_.end()) {
      item.operands.push_back(port->second);
      item.key += "%";
      item.text += Describe(*value);
      return;
    }
    std::string& data = constants_[value];
    if (data.empty()) data = value ? DataOf(*value) + EncodingOf(*value) : "_";
    item.key += data;
    item.text += data;
  }

  // Only the model's own inputs and outputs are known by their names and types.
  void AddGraph(const Graph& graph, Port owner, bool has_names = false) {
    for (const Value* input : graph.inputs()) {
      const std::string label =
          has_names ? absl::StrCat(" ", Describe(*input), ": ",
                                   input->declared_type().ToString())
                    : "";
      const std::string data = DataOf(*input);
      ports_[input] = {AddLine(absl::StrCat("input ", input->index(), label,
                                            data.empty() ? "" : " = ", data,
                                            EncodingOf(*input)),
                               {owner}),
                       0};
    }
    for (const Node& node : graph.nodes()) AddNode(node);
    for (const GraphOutput& output : graph.outputs()) {
      const std::string label =
          has_names ? absl::StrCat(" ", Quote(output.name()), ": ",
                                   output.declared_type().ToString())
                    : "";
      const std::string head = absl::StrCat(
          "output ", &output - graph.outputs().data(), label, " = ");
      OutlineItem item{head, "", head, false, {owner}};
      AddOperand(&output.value(), item);
      Add(std::move(item));
    }
  }

  void AddNode(const Node& node) {
    const Value* first = node.output(0);
    if (const auto data = first && Applies(node, ops::kConstant)
                              ? ViewConstant(*first)
                              : std::nullopt) {
      constants_[first] = TextOf(*data);
      return;
    }
    OutlineItem item{node.op().ToString() + "(", first ? first->name() : "", "",
                     true};
    std::string tail = ")" + TextOf(node.attributes());
    for (const Value* output : node.outputs()) {
      absl::StrAppend(&item.text, item.text.empty() ? "" : ", ",
                      output ? Describe(*output) : "_");
      if (!output) continue;
      ports_[output] = {items_.size(), output->index()};
      // There the result's type is part of what is computed, as for a CAST.
      if (Dialect::Of(node))
        absl::StrAppend(&tail, " -> ", output->declared_type().ToString(),
                        EncodingOf(*output));
    }
    item.text += " = " + item.key;
    for (Value* const& input : node.inputs()) {
      if (&input != node.inputs().data()) {
        item.key += ", ";
        item.text += ", ";
      }
      AddOperand(input, item);
    }
    absl::StrAppend(&item.key, tail, node.outputs().size());
    // How often it runs, and whether it does, depends on where it stands.
    for (const Graph* graph = &node.graph(); graph->parent();
         graph = &graph->parent()->graph())
      absl::StrAppend(&item.key, " in ", graph->parent()->op().ToString());
    item.text += tail;
    const size_t owner = Add(std::move(item));
    // A region goes by its attribute, whatever the order of those.
    for (const NamedAttribute& attribute : node.attributes()) {
      size_t index = std::hash<std::string>()(attribute.name);
      if (Graph* const* one = attribute.value.get_if<Graph*>())
        AddGraph(**one, {owner, index});
      if (const auto* many = attribute.value.get_if<std::vector<Graph*>>()) {
        for (const Graph* region : *many) AddGraph(*region, {owner, index++});
      }
    }
  }

  std::vector<OutlineItem> items_;
  HashMap<const Value*, Port> ports_;
  HashMap<const Value*, std::string> constants_;
};

}  // namespace

std::vector<OutlineItem> OutlineOf(const Module& module) {
  return Outliner().Run(module);
}

}  // namespace graphir
