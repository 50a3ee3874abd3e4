// The types and ranks that LiteRT's kernels take, and the operator version that
// each needs.

#ifndef GRAPHIR_LIB_TARGETS_CIRCLE_LOWERINGS_BUILTINS_H_
#define GRAPHIR_LIB_TARGETS_CIRCLE_LOWERINGS_BUILTINS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string_view>

#include "graphir/ir/element_type.h"

namespace graphir::circle::lowering {

struct Builtin {
  // Above this rank, a kernel may need a later version of its operator.
  static constexpr int64_t kUsualRank = 4;

  // The types of its data, each with the version that brought it.
  std::map<ElementType, int> versions = {{ElementType::kF32, 1}};
  size_t most_rank = SIZE_MAX;
  int high_rank_version = 1;
  size_t data_index = 0;
  bool moves = false;  // It only moves elements, so they may be quantised.
};

// Requires a builtin that some lowering writes.
const Builtin& BuiltinNamed(std::string_view name);

}  // namespace graphir::circle::lowering

#endif  // GRAPHIR_LIB_TARGETS_CIRCLE_LOWERINGS_BUILTINS_H_
