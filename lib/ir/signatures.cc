#include "lib/ir/signatures.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "graphir/support/status.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

// Visits the parts of signature `index`, with the names of their attributes.
void ForEachPart(auto& signature, size_t index, auto visit) {
  const std::string prefix = absl::StrCat("signature", index, ".");
  visit(prefix + "key", signature.key);
  visit(prefix + "graph", signature.graph);
  visit(prefix + "input_names", signature.inputs.names);
  visit(prefix + "inputs", signature.inputs.positions);
  visit(prefix + "output_names", signature.outputs.names);
  visit(prefix + "outputs", signature.outputs.positions);
}

bool Fits(const Signature::Side& side, int64_t count) {
  return side.names.size() == side.positions.size() &&
         std::ranges::all_of(side.positions,
                             [&](int64_t at) { return at >= 0 && at < count; });
}

bool Fits(const Signature& signature, const Module& module) {
  if (signature.graph < 0 ||
      signature.graph >= std::ssize(module.entry_graphs()))
    return false;
  const Graph& graph = *module.entry_graphs()[signature.graph];
  return Fits(signature.inputs, std::ssize(graph.inputs())) &&
         Fits(signature.outputs, std::ssize(graph.outputs()));
}

}  // namespace

void Signature::Side::Erase(int64_t position) {
  for (int64_t i = std::ssize(positions) - 1; i >= 0; --i) {
    if (positions[i] > position) {
      --positions[i];
    } else if (positions[i] == position) {
      positions.erase(positions.begin() + i);
      names.erase(names.begin() + i);
    }
  }
}

void AddSignatures(const std::vector<Signature>& signatures,
                   std::vector<NamedAttribute>& attributes) {
  for (size_t i = 0; i < signatures.size(); ++i) {
    ForEachPart(signatures[i], i, [&](std::string name, const auto& part) {
      attributes.push_back({std::move(name), part});
    });
  }
}

absl::StatusOr<std::vector<Signature>> SignaturesOf(const Module& module) {
  HashMap<std::string_view, const Attribute*> attributes;
  for (const NamedAttribute& attribute : module.attributes()) {
    attributes.emplace(attribute.name, &attribute.value);
  }
  std::vector<Signature> signatures;
  while (true) {
    Signature signature;
    bool any = false;
    bool all = true;
    ForEachPart(signature, signatures.size(),
                [&]<typename T>(const std::string& name, T& part) {
                  const auto it = attributes.find(name);
                  const T* given = it == attributes.end()
                                       ? nullptr
                                       : it->second->template get_if<T>();
                  any |= it != attributes.end();
                  all &= given != nullptr;
                  if (given) part = *given;
                });
    if (!any) return signatures;
    if (!all || !Fits(signature, module)) {
      return Invalid("signature ", signatures.size(),
                     " is incomplete, or does not fit its entry graph");
    }
    signatures.push_back(std::move(signature));
  }
}

absl::Status EditSignatures(const Graph& graph,
                            absl::FunctionRef<void(Signature&)> edit) {
  Module& module = graph.module();
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<Signature> signatures,
                           SignaturesOf(module));
  for (size_t i = 0; i < signatures.size(); ++i) {
    if (module.entry_graphs()[signatures[i].graph].get() != &graph) continue;
    edit(signatures[i]);
    ForEachPart(signatures[i], i, [&](std::string_view name, const auto& part) {
      module.attributes().Set(name, part);
    });
  }
  return absl::OkStatus();
}

}  // namespace graphir
