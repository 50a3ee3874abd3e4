// What a conversion changes around the nodes: opsets, notes, declared types and
// the facts about the file.

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "graphir/eval/compare.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/opset.h"
#include "graphir/ops/registry.h"
#include "graphir/support/status.h"
#include "lib/support/hash_tables.h"
#include "passes/common/calls.h"
#include "passes/convert/to_onnx/steps.h"

namespace graphir::to_onnx {
namespace {

void DropFormatFields(Annotated& holder, std::string_view prefix = "circle.") {
  if (holder.notes().format_fields.empty()) return;
  Notes notes = holder.notes();
  std::erase_if(notes.format_fields, [&](const auto& field) {
    return field.first.starts_with(prefix);
  });
  holder.set_notes(std::move(notes));
}

// Without a scale, a range is only a record of what was once seen. Kernels take
// no notice of the scale of a bias.
void DropUnusedQuantisation(Value& value) {
  const std::optional<Quantization> own = ViewQuantization(value);
  if (!circle::IsQuantized(value) && (!own || own->details.empty()))
    DropFormatFields(value, "circle.quantization.");
}

// The denotations of a Circle type may hold the sizes of one example.
Type WithoutDenotations(const Type& type) {
  if (!type.is_tensor() || !type.rank()) return type;
  return Type::Tensor(type.element_type(),
                      {type.dims().begin(), type.dims().end()});
}

// ONNX cannot repeat a name, so a repeated one gets "#<position>", as in the
// evaluator's keys. An empty name is left for the exporter to fill in, as its
// key could be the same for an input and an output.
void NameInterface(Graph& graph) {
  const auto make_unique = [](auto& holder, size_t position, auto& taken) {
    std::string name = holder.name();
    while (!taken.insert(name).second) absl::StrAppend(&name, "#", position);
    if (!holder.name().empty()) holder.set_name(std::move(name));
  };
  HashSet<std::string> taken;
  for (Value* input : graph.inputs())
    make_unique(*input, input->index(), taken);
  // Only an output that is an input may have that input's name, and only once.
  HashSet<const Value*> returned;
  size_t position = 0;
  for (GraphOutput& output : graph.outputs()) {
    const Value& value = output.value();
    if (value.kind() == Value::Kind::kInput && value.name() == output.name() &&
        returned.insert(&value).second)
      taken.erase(output.name());
    make_unique(output, position++, taken);
  }
}

// Says which input or output each name in a signature stands for.
Notes::Entries SignatureNames(const Module& module) {
  const Attributes& facts = module.attributes();
  const Graph& graph = module.main();
  Notes::Entries entries;
  HashSet<std::string> keys;
  for (int index = 0;; ++index) {
    const std::string prefix = absl::StrCat("signature", index, ".");
    const auto* key = facts.Get<std::string>(prefix + "key");
    if (!key) return entries;
    const auto add = [&](std::string_view side, size_t count, auto name_at) {
      const auto* names = facts.Get<std::vector<std::string>>(
          absl::StrCat(prefix, side, "_names"));
      const auto* positions =
          facts.Get<std::vector<int64_t>>(absl::StrCat(prefix, side, "s"));
      if (!names || !positions || names->size() != positions->size()) return;
      for (size_t i = 0; i < names->size(); ++i) {
        const auto position = static_cast<size_t>((*positions)[i]);
        std::string label =
            absl::StrCat("signature.", *key, ".", side, ".", (*names)[i]);
        if (position < count && keys.insert(label).second)
          entries.emplace_back(std::move(label), name_at(position));
      }
    };
    add("input", graph.inputs().size(),
        [&](size_t at) { return graph.inputs()[at]->name(); });
    add("output", graph.outputs().size(),
        [&](size_t at) { return graph.outputs()[at].name(); });
  }
}

// How a caller is to read the integers of each input and output.
Notes::Entries InterfaceScales(const Graph& graph) {
  Notes::Entries entries;
  const auto add = [&](std::string_view side, const std::string& name,
                       const Value& value) {
    const std::optional<Quantization> by = ViewQuantization(value);
    if (!by || !by->is_per_tensor() || name.empty()) return;
    entries.emplace_back(absl::StrCat("scale.", side, ".", name),
                         absl::StrFormat("%.9g", by->scales[0]));
    entries.emplace_back(absl::StrCat("zero_point.", side, ".", name),
                         absl::StrCat(by->zero_points[0]));
  };
  for (const Value* input : graph.inputs()) add("input", input->name(), *input);
  for (const GraphOutput& output : graph.outputs())
    add("output", output.name(), output.value());
  return entries;
}

void EraseUncalledFunctions(Module& module) {
  const std::vector<const Function*> listed = CalledFunctions(module);
  const HashSet<const Function*> called(listed.begin(), listed.end());
  module.EraseFunctionsIf(
      [&](const Function& function) { return !called.contains(&function); });
}

}  // namespace

absl::Status OpenAsOnnx(Module& module, int64_t opset) {
  if (opset > kNewestOpset) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot write opset ", opset, ": the newest known is ", kNewestOpset));
  }
  if (module.opsets().Find("")) {
    GRAPHIR_RETURN_IF_ERROR(RaiseOpset(module, opset));
  }
  Opsets opsets;
  opsets.Set("", opset);
  for (const auto& [domain, version] : module.opsets()) {
    if (domain != circle::kDomain && domain != circle::kCustomDomain)
      opsets.Set(domain, version);
  }
  module.opsets() = std::move(opsets);
  ForEachGraph(module, [](const Graph& graph) {
    for (Value* value : ValuesOf(graph)) DropUnusedQuantisation(*value);
  });
  return absl::OkStatus();
}

void CloseAsOnnx(Module& module, const std::vector<Type>& stated) {
  EraseUncalledFunctions(module);
  NameInterface(module.main());
  Notes::Entries metadata = SignatureNames(module);
  std::ranges::copy(InterfaceScales(module.main()),
                    std::back_inserter(metadata));
  for (const auto& entry : module.notes().metadata) {
    if (entry.first.starts_with(kStatePrefix)) metadata.push_back(entry);
  }
  // Without schemas, inference needs to be told some element types.
  const bool keeps_hints = OpRegistry::Of(module).schemas() == nullptr;
  ForEachGraph(module, [&](Graph& graph) {
    DropFormatFields(graph);
    for (Node& node : graph.nodes()) DropFormatFields(node);
    for (Value* value : ValuesOf(graph)) {
      const Type hint = keeps_hints && value->producer()
                            ? Type::UnrankedTensor(value->type().element_type())
                            : Type();
      const Type bare = WithoutDenotations(value->declared_type());
      const Type given = &graph == &module.main() ? bare : bare.WithoutSizes();
      value->set_declared_type(value->kind() == Value::Kind::kInput ? given
                                                                    : hint);
    }
  });
  InferTypes(module);

  Graph& graph = module.main();
  for (size_t i = 0; i < stated.size(); ++i) {
    GraphOutput& output = graph.outputs()[i];
    const Type inferred = output.value().type().WithoutFormulas();
    output.set_declared_type(WithoutDenotations(
        AreCompatible(inferred, stated[i]) ? RefineType(inferred, stated[i])
                                           : inferred));
  }
  module.set_notes({.metadata = std::move(metadata)});
  module.attributes() = {{"producer_name", "graphir"}};
}

}  // namespace graphir::to_onnx
