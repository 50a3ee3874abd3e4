// How to respell a node when its operator changes from one opset to the next.

#ifndef GRAPHIR_LIB_OPS_UPGRADES_H_
#define GRAPHIR_LIB_OPS_UPGRADES_H_

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "graphir/ir/module.h"

namespace graphir {

struct UpgradeContext {
  Node& node;
  // Where the whole conversion ends. New nodes are written in this opset.
  int64_t final_opset;
  // Whether a parameter of the enclosing function has a value at every call.
  std::function<bool(std::string_view)> is_always_given;
};

struct Upgrade {
  int64_t opset;         // Where the change came.
  std::string_view ops;  // Standard operators, separated by spaces.
  absl::Status (*apply)(const UpgradeContext&);
};

// In the order of their opsets, from 8 on. Changes that only add types or
// optional arguments need no entry.
std::span<const Upgrade> Upgrades();

// Ends the message of a refusal to go past `opset`.
std::string HighestOpsetAdvice(int64_t opset);

// RaiseOpset, for a module whose types have been inferred.
absl::Status RaiseTypedModule(Module& module, int64_t opset);

}  // namespace graphir

#endif  // GRAPHIR_LIB_OPS_UPGRADES_H_
