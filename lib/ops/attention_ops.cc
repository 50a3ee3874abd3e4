#include "lib/ops/builtin_ops.h"

namespace graphir {

void AddAttentionOps(OpTable& /*table*/) {}

}  // namespace graphir
