#include "graphir/passes/fuse_silu.h"
#include "passes/fuse/rules.h"

namespace graphir {

std::vector<Rule> SiluRules() {
  using enum ElementType;
  const pattern::Pattern x =
      pattern::Input("x", pattern::IsOneOf({kF32, kF16, kBF16}));
  return {Rule("silu")
              .Match(x * Sigmoid(x))
              .Replace(Swish(x))
              .ThroughCasts()
              .Subject("SiLU")};
}

Pass FuseSilu() { return ApplyRules(SiluRules(), "fuse-silu"); }

}  // namespace graphir
