#include "graphir/edit/metadata.h"

#include <utility>
#include <vector>

#include "graphir/eval/compare.h"
#include "graphir/ir/walk.h"
#include "lib/ops/dialect.h"

namespace graphir {
namespace {

class Stripper {
 public:
  bool Run(Module& module) {
    Notes notes = Stripped(module.notes());
    for (const auto& entry : module.notes().metadata) {
      if (entry.first.starts_with(kStatePrefix))
        notes.metadata.push_back(entry);
    }
    has_stripped_ = notes != module.notes();
    module.set_notes(std::move(notes));
    if (const Dialect* dialect = Dialect::Of(module))
      has_stripped_ |= dialect->StripMetadata(module);
    for (const auto& function : module.functions()) Strip(function->defaults());
    ForEachGraph(module, [&](Graph& graph) { StripGraph(graph); });
    return has_stripped_;
  }

 private:
  static Notes Stripped(const Notes& notes) {
    return {.format_fields = notes.format_fields};
  }

  // Whether there is anything to strip, which it remembers.
  bool Finds(const Notes& notes) {
    const bool found = !notes.doc.empty() || !notes.metadata.empty();
    has_stripped_ |= found;
    return found;
  }

  void StripGraph(Graph& graph) {
    Strip(graph);
    for (Value* value : ValuesOf(graph)) {
      Strip(*value);
      if (const Tensor* data = value->initializer();
          data && Finds(data->notes()))
        value->set_initializer(data->WithNotes(Stripped(data->notes())));
    }
    for (Node& node : graph.nodes()) {
      Strip(node);
      Strip(node.attributes());
    }
    for (GraphOutput& output : graph.outputs()) Strip(output);
  }

  void Strip(Annotated& holder) {
    if (Finds(holder.notes())) holder.set_notes(Stripped(holder.notes()));
  }

  void Strip(Attributes& attributes) {
    std::vector<NamedAttribute> entries(attributes.begin(), attributes.end());
    for (auto& [name, value, doc] : entries) {
      has_stripped_ |= !std::exchange(doc, "").empty();
      if (const auto* data = value.get_if<Tensor>();
          data && Finds(data->notes()))
        value = data->WithNotes(Stripped(data->notes()));
    }
    attributes = Attributes(std::move(entries));
  }

  bool has_stripped_ = false;
};

}  // namespace

bool StripMetadata(Module& module) { return Stripper().Run(module); }

}  // namespace graphir
