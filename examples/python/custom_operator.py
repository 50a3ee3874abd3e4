"""An operator of your own. Its kernel lets graphir check the rule that emits it, and run it."""

import graphir
import numpy as np
from graphir import Captured, Input, Operator, Rule, Scalar, op

soft_cap = Operator(
    "acme.SoftCap",
    kernel=lambda x, cap: cap * np.tanh(x / cap),
    infer=lambda x, cap: x,
)

x, cap = Input("x", float), Scalar("cap")
fuse = Rule("soft-cap", cap * op.Tanh(x / cap), op["acme.SoftCap"](x, cap=Captured("cap")))

source = graphir.parse("""
    opset 18
    graph main(%scores: f32[n]) {
      %scaled = Div(%scores, 2.0)
      %bent = Tanh(%scaled)
      %capped = Mul(%bent, 2.0)
      return %capped
    }""")

module, report = graphir.optimize(source, fuse, operators=[soft_cap], require_checked=True)
print(module, report, sep="\n")
print(graphir.run(module, {"scores": np.array([0, 1, 100], np.float32)}, operators=[soft_cap]))
