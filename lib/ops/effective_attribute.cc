#include "lib/ops/effective_attribute.h"

#include <string>
#include <vector>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"

namespace graphir {
namespace {

// ONNX gives these defaults only in words.
std::optional<Attribute> WindowDefault(const Node& node,
                                       std::string_view name) {
  using List = std::vector<int64_t>;
  const size_t rank = node.input(0) ? node.input(0)->type().dims().size() : 0;
  if (rank < 3) return std::nullopt;
  if (name == "strides" || name == "dilations") return List(rank - 2, 1);
  if (name == "output_padding") return List(rank - 2, 0);
  const auto mode = node.attributes().GetOr<std::string>("auto_pad", "NOTSET");
  if (name == "pads" && (mode == "NOTSET" || mode == "VALID") &&
      !node.attributes().Find("output_shape"))
    return List(2 * (rank - 2), 0);
  const Value* filter = node.input(1);
  if (name != "kernel_shape" || !filter || !filter->type().is_static() ||
      filter->type().rank() != rank)
    return std::nullopt;
  List taps;
  for (const Dim size : filter->type().dims().subspan(2))
    taps.push_back(size.size());
  return taps;
}

}  // namespace

std::optional<Attribute> EffectiveAttribute(const Node& node,
                                            std::string_view name) {
  if (const Attribute* stated = node.attributes().Find(name)) return *stated;
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  if (!schemas) return std::nullopt;
  if (auto usual = schemas->DefaultAttribute(node, name)) return usual;
  return ImpliedAttribute(node, name);
}

std::optional<Attribute> ImpliedAttribute(const Node& node,
                                          std::string_view name) {
  if (const auto view = name == "perm" ? ViewTranspose(node) : std::nullopt) {
    const Ints axes = Iota(std::ssize(view->permutation));
    return Ints(axes.rbegin(), axes.rend());
  }
  const OpSchemas* schemas = OpRegistry::Of(node.graph().module()).schemas();
  return schemas && schemas->DefaultAttribute(node, "auto_pad")
             ? WindowDefault(node, name)
             : std::nullopt;
}

}  // namespace graphir
