// Edits that check their preconditions, so that each leaves a module that
// passes Verify. All of this runs under the interpreter's lock, and throws
// Error.

#ifndef GRAPHIR_BINDINGS_PYTHON_NATIVE_EDITS_H_
#define GRAPHIR_BINDINGS_PYTHON_NATIVE_EDITS_H_

#include <optional>
#include <string>
#include <vector>

#include "bindings/python/native/handles.h"

namespace graphir::python {

// "Add", or "com.microsoft.Gelu"; or as in the text form, where that would be
// ambiguous. Each undoes the other.
std::string Spell(Op op);
Op ParseOp(const std::string& text);

// Bounds what a slip can allocate.
size_t CheckedCount(size_t count, const char* what);

NodeHandle AddNode(const GraphHandle& graph, const std::string& op,
                   const std::vector<std::optional<ValueHandle>>& inputs,
                   Attributes attributes, size_t num_outputs,
                   const std::optional<NodeHandle>& before);
ValueHandle AddInput(const GraphHandle& graph, const std::string& name,
                     const Type& type);
void AddOutput(const GraphHandle& graph, const ValueHandle& value,
               const std::string& name);
void RemoveOutput(const GraphHandle& graph, size_t index);
void SetInput(const NodeHandle& node, size_t index,
              const std::optional<ValueHandle>& value);
// Nothing removes it.
void SetAttribute(const NodeHandle& node, const std::string& name,
                  std::optional<Attribute> value);
void Erase(const NodeHandle& node);
void Rename(const ValueHandle& value, std::string name);
// The outputs that return it get the type too.
void Declare(const ValueHandle& value, const Type& type);
// All but the uses by the node that computes `with`.
void ReplaceUses(const ValueHandle& value, const ValueHandle& with);

}  // namespace graphir::python

#endif  // GRAPHIR_BINDINGS_PYTHON_NATIVE_EDITS_H_
