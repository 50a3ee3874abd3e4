// Writes a module in the `.gir` text form, which docs/ir.md describes.
//
//   std::cout << ToText(module, {.weights = false, .inferred_types = true});

#ifndef GRAPHIR_TEXT_PRINTER_H_
#define GRAPHIR_TEXT_PRINTER_H_

#include <functional>
#include <string>
#include <string_view>

#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

struct TextOptions {
  // Without the data of its larger tensors, the text cannot be parsed back.
  bool weights = true;
  // Adds each node's inferred types as a comment.
  bool inferred_types = false;
};

// ParseText gives back an equal module, if this one passes Verify.
std::string ToText(const Module& module, const TextOptions& options = {});

// The same in pieces, for a module too large to hold twice. A piece lasts for
// that call of `write`.
void PrintText(const Module& module,
               const std::function<void(std::string_view)>& write,
               const TextOptions& options = {});

// As the text form spells it, with long data and graphs left out.
std::string Describe(const Attribute& attribute);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_TEXT_PRINTER_H_
