#include "lib/pass/rotary_lowering.h"

namespace graphir {

Lowering RotaryLowering(OnnxRuntime /*runtime*/) { return EmitAsIs; }

}  // namespace graphir
