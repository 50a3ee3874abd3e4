// A module as a flat list of connected items, for comparing it with another.

#ifndef GRAPHIR_LIB_TEXT_OUTLINE_H_
#define GRAPHIR_LIB_TEXT_OUTLINE_H_

#include <cstddef>
#include <string>
#include <vector>

#include "graphir/ir/module.h"

namespace graphir {

// A node, an input or output of a graph, a function, or an opset. Constants are
// part of the items that read them.
struct OutlineItem {
  struct Port {
    size_t item;
    size_t index;
  };

  std::string key;   // Equal for items that do the same to their operands.
  std::string name;  // Of its first result, if that has one.
  std::string text;
  bool is_node = false;
  std::vector<Port> operands = {};  // Outputs of earlier items.
  std::vector<Port> users = {};     // Operands of later ones.
};

std::vector<OutlineItem> OutlineOf(const Module& module);

}  // namespace graphir

#endif  // GRAPHIR_LIB_TEXT_OUTLINE_H_
