#include "bindings/c/attributes.h"

#include <span>
#include <vector>

#include "bindings/c/arguments.h"

namespace graphir::c {
namespace {

// The one T that it holds, or its list of them.
template <typename T>
std::span<const T> OneOrMany(const Attribute& attribute) {
  if (const T* one = attribute.get_if<T>()) return {one, 1};
  return *attribute.get_if<std::vector<T>>();
}

template <typename T>
std::span<const T> ItemsOf(const graphir_attribute& attribute) {
  return Items(static_cast<const T*>(attribute.items), attribute.count,
               "attributes[i].items");
}

template <typename T>
const T& OnlyItemOf(const graphir_attribute& attribute) {
  if (attribute.count != 1)
    FailInvalid("attribute ", attribute.name, " must have the count 1");
  return ItemsOf<T>(attribute).front();
}

template <typename T>
std::vector<T> CopyItemsOf(const graphir_attribute& attribute) {
  const std::span<const T> items = ItemsOf<T>(attribute);
  return {items.begin(), items.end()};
}

Attribute ReadAttribute(const graphir_attribute& given) {
  switch (given.kind) {
    case GRAPHIR_ATTRIBUTE_INT:
      return OnlyItemOf<int64_t>(given);
    case GRAPHIR_ATTRIBUTE_INTS:
      return CopyItemsOf<int64_t>(given);
    case GRAPHIR_ATTRIBUTE_FLOAT:
      return OnlyItemOf<float>(given);
    case GRAPHIR_ATTRIBUTE_FLOATS:
      return CopyItemsOf<float>(given);
    case GRAPHIR_ATTRIBUTE_STRING:
      return ReadText(OnlyItemOf<const char*>(given), given.name);
    case GRAPHIR_ATTRIBUTE_STRINGS:
      return ReadTexts(ItemsOf<const char*>(given).data(), given.count,
                       given.name);
    case GRAPHIR_ATTRIBUTE_TENSOR:
      return ReadTensor(OnlyItemOf<graphir_tensor>(given));
    default:
      FailInvalid("attribute ", given.name,
                  " of a new node cannot have the kind ", given.kind);
  }
}

}  // namespace

graphir_attribute LendAttribute(const NamedAttribute& attribute,
                                const Module& module, Lender& lender) {
  const Attribute& value = attribute.value;
  const auto as = [&](graphir_attribute_kind kind, const auto& items) {
    return graphir_attribute{attribute.name.c_str(), kind,
                             static_cast<const void*>(items.data()),
                             items.size()};
  };
  // For items that C cannot read where they lie.
  const auto converted = [&](const auto& items, const auto& convert) {
    using Item = decltype(convert(items.front()));
    return std::span(lender.Keep<std::vector<Item>>(&attribute, [&] {
      std::vector<Item> copies;
      for (const auto& item : items) copies.push_back(convert(item));
      return copies;
    }));
  };
  const auto text = [](const std::string& item) { return item.c_str(); };
  const auto region = [&](Graph* graph) { return lender.Lend(graph); };
  const auto body = [&](const FunctionRef& reference) {
    return lender.LendBody(module.FindFunction(reference.op));
  };

  switch (value.kind()) {
    case AttributeKind::kInt:
      return as(GRAPHIR_ATTRIBUTE_INT, OneOrMany<int64_t>(value));
    case AttributeKind::kInts:
      return as(GRAPHIR_ATTRIBUTE_INTS, OneOrMany<int64_t>(value));
    case AttributeKind::kFloat:
      return as(GRAPHIR_ATTRIBUTE_FLOAT, OneOrMany<float>(value));
    case AttributeKind::kFloats:
      return as(GRAPHIR_ATTRIBUTE_FLOATS, OneOrMany<float>(value));
    case AttributeKind::kString:
      return as(GRAPHIR_ATTRIBUTE_STRING,
                converted(OneOrMany<std::string>(value), text));
    case AttributeKind::kStrings:
      return as(GRAPHIR_ATTRIBUTE_STRINGS,
                converted(OneOrMany<std::string>(value), text));
    case AttributeKind::kTensor:
      return as(GRAPHIR_ATTRIBUTE_TENSOR,
                converted(OneOrMany<Tensor>(value), ViewOf));
    case AttributeKind::kGraph:
      return as(GRAPHIR_ATTRIBUTE_GRAPH,
                converted(OneOrMany<Graph*>(value), region));
    case AttributeKind::kGraphs:
      return as(GRAPHIR_ATTRIBUTE_GRAPHS,
                converted(OneOrMany<Graph*>(value), region));
    case AttributeKind::kFunction:
      return as(GRAPHIR_ATTRIBUTE_GRAPH, converted(value.functions(), body));
    case AttributeKind::kFunctions:
      return as(GRAPHIR_ATTRIBUTE_GRAPHS, converted(value.functions(), body));
    default:
      return {attribute.name.c_str(), GRAPHIR_ATTRIBUTE_OTHER};
  }
}

Attributes ReadAttributes(const graphir_attribute* attributes, size_t count) {
  Attributes copies;
  for (const graphir_attribute& given :
       Items(attributes, count, "attributes")) {
    const std::string name = ReadText(given.name, "attributes[i].name");
    copies.Set(name, ReadAttribute(given));
  }
  return copies;
}

}  // namespace graphir::c
