#include "graphir/passes/fuse_attention.h"

namespace graphir {

Pass FuseAttention() {
  return Pass("fuse-attention", [](PassContext&) { return false; });
}

}  // namespace graphir
