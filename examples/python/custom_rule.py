"""A rule finds its formula however it is spelt, and a wrong one is not applied."""

import graphir
from graphir import Input, Rule, op

x = Input("x", float)
formula = x * op.Clip(x + 3, 0, 6) / 6
right = Rule("hard-swish", formula, op.HardSwish(x))
wrong = Rule("wishful", formula, op.Relu(x))

source = graphir.parse("""
    opset 18
    graph main(%x: f32[n, 8]) {
      %shifted = Add(3.0, %x)
      %clipped = Clip(%shifted, 0.0, 6.0)
      %gate = Mul(%clipped, 0.16666667)
      %y = Mul(%gate, %x)
      return %y
    }""")

print(graphir.optimize(source, right).module)
print(*graphir.optimize(source, wrong).report.refusals)
