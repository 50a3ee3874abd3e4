// graphir opt in.onnx -o out.onnx --plugin libmish.so --passes
// fuse-mish,default

#include "graphir/pass/plugin.h"

#include "graphir/pattern/rule.h"

namespace {

graphir::Rule Mish() {
  using namespace graphir::pattern;  // NOLINT(google-build-using-namespace)
  const Pattern x = Input("x", IsFloat());
  return graphir::Rule("mish")
      .Match(x * Tanh(Call(graphir::Op("Softplus"), {x})))
      .Replace(Call(graphir::Op("Mish"), {x}));
}

}  // namespace

GRAPHIR_PLUGIN(host) {
  return host.passes.Register({.name = "fuse-mish",
                               .summary = "Fuses x * tanh(softplus(x)).",
                               .create = [](const graphir::PassOptions&) {
                                 return graphir::ApplyRules({Mish()},
                                                            "fuse-mish");
                               }});
}
