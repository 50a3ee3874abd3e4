#include "lib/pass/attention_lowering.h"

namespace graphir {

Lowering AttentionLowering(OnnxRuntime /*runtime*/) { return EmitAsIs; }

}  // namespace graphir
