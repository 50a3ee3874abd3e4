// The part of a module that stays in place when the module is moved.

#ifndef GRAPHIR_LIB_IR_MODULE_CORE_H_
#define GRAPHIR_LIB_IR_MODULE_CORE_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "graphir/ir/op.h"
#include "lib/ir/arena.h"
#include "lib/support/hash_tables.h"

namespace graphir {

class Module;
class Node;

namespace internal {

struct ModuleCore {
  Arena arena;
  Module* module = nullptr;
  std::vector<Node*> nodes_by_id;  // Null once erased.
  size_t num_nodes = 0;
  size_t num_regions = 0;
  HashMap<Op, size_t> num_nodes_by_op;  // Some may be 0.
  uint32_t num_value_ids = 0;
};

}  // namespace internal
}  // namespace graphir

#endif  // GRAPHIR_LIB_IR_MODULE_CORE_H_
