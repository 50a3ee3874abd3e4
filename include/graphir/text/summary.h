// What a module holds, in a few numbers.

#ifndef GRAPHIR_TEXT_SUMMARY_H_
#define GRAPHIR_TEXT_SUMMARY_H_

#include <cstdint>
#include <map>
#include <string>

#include "graphir/ir/module.h"

#pragma GCC visibility push(default)
namespace graphir {

// Regions and functions are included. Each node counts once, however often it
// runs.
struct ModuleStats {
  int64_t nodes = 0;
  int64_t initializers = 0;
  // Of initializers, and of tensors in attributes.
  int64_t weight_bytes = 0;
  int64_t functions = 0;
  // The standard operators' version; 0 if they are not imported.
  int64_t opset = 0;
  // The number of nodes by Op::ToString.
  std::map<std::string, int64_t> operators;
};

// Linear in the module. Reads no weights.
ModuleStats CollectStats(const Module& module);

// For people: the interface, the opsets, and for each operator its nodes, their
// arithmetic, and the bytes of their weights and results. Types must have been
// inferred.
//
// A multiply-add is 2 operations, and other arithmetic is 1 for each element.
std::string ToSummary(const Module& module);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_TEXT_SUMMARY_H_
