#include "lib/ops/builtin_ops.h"

namespace graphir {

void AddRotaryOps(OpTable& table) {
  table.Add("com.microsoft", "RotaryEmbedding", {.effect = Effect::kNone});
}

}  // namespace graphir
