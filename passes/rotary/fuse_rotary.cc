#include "graphir/passes/fuse_rotary.h"

namespace graphir {

Pass FuseRotary() {
  return Pass("fuse-rotary", [](PassContext&) { return false; });
}

}  // namespace graphir
