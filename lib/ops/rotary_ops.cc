#include "lib/ops/builtin_ops.h"

namespace graphir {

void AddRotaryOps(OpTable& table) {
  const TypeRule like_input = [](TypeContext& c) {
    c.set_result(0, c.input(0));
  };
  table.SetTypeRule("RotaryEmbedding", like_input);
  table.Add("com.microsoft", "RotaryEmbedding",
            {.effect = Effect::kNone, .infer_types = like_input});
}

}  // namespace graphir
