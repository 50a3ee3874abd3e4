"""Times formulas in the installed ONNX Runtime, before and after each becomes one operator.

Prints microseconds, on 64 float32 channels of 56 by 56, with the runtime's own optimiser on.
"""

import re
from typing import Any

import numpy as np
import onnx.parser
from latency import before_and_after, session_of
from onnx import numpy_helper
from optimisers import optimised
from processes import parser_for
from tables import print_head, print_row

IMAGE = [1, 64, 56, 56]
BY_CHANNEL = np.linspace(0.1, 0.9, 64, dtype=np.float32).reshape(64, 1, 1)
LISTS = {
    "image": [2, 3], "around": [0, 0, 1, 1, 0, 0, 1, 1], "groups": [1, 8, -1], "same": IMAGE,
    "blocks": [1, 64, 28, 2, 28, 2], "deep": [1, 256, 28, 28],
    "planes": [1, 2, 2, 16, 56, 56], "wide": [1, 16, 112, 112],
}  # fmt: skip
CONSTANTS: dict[str, Any] = {
    **{f"k{n}": np.array(n, np.float32) for n in (0, 3, 6)},
    **{name: np.array(sizes) for name, sizes in LISTS.items()},
    "small": np.array(1e-2, np.float32),
    "weight": BY_CHANNEL,
    "bias": -BY_CHANNEL,
    "ones": np.ones(8, np.float32),
    "zeros": np.zeros(8, np.float32),
}
GATE = "a = Add(x, k3) c = Clip(a, k0, k6) "
SCALED = " t = Mul(n, weight) y = Add(t, bias)"

# By the operator that each becomes.
FORMULAS = {
    "Clip": "a = Max(x, k0) y = Min(a, k6)",
    "HardSigmoid": GATE + "y = Div(c, k6)",
    "HardSwish": GATE + "m = Mul(x, c) y = Div(m, k6)",
    "LeakyRelu": "m = Mul(x, small) y = Max(x, m)",
    "MaxPool": "r = Relu(x) p = Pad(r, around) y = MaxPool <kernel_shape = [3, 3]> (p)",
    "InstanceNormalization": """m = ReduceMean(x, image) d = Sub(x, m) q = Mul(d, d)
        v = ReduceMean(q, image) e = Add(v, small) r = Sqrt(e) n = Div(d, r)""" + SCALED,
    "SpaceToDepth": """b = Reshape(x, blocks) t = Transpose <perm = [0, 3, 5, 1, 2, 4]> (b)
        y = Reshape(t, deep)""",
    "DepthToSpace": """b = Reshape(x, planes) t = Transpose <perm = [0, 3, 4, 1, 5, 2]> (b)
        y = Reshape(t, wide)""",
    "PRelu": "r = Relu(x) m = Min(x, k0) t = Mul(m, weight) y = Add(r, t)",
    "GroupNormalization": """g = Reshape(x, groups) i = InstanceNormalization(g, ones, zeros)
        n = Reshape(i, same)""" + SCALED,
}  # fmt: skip


def model_of(body: str) -> onnx.ModelProto:
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 23]>'
        f"main (float{IMAGE} x) => (float[?, ?, ?, ?] y) {{ {body} }}"
    )
    for name, data in CONSTANTS.items():
        if re.search(rf"\b{name}\b", body):
            model.graph.initializer.append(numpy_helper.from_array(data, name))
    return model


def main() -> None:
    graphir = parser_for(__doc__).parse_args().graphir
    cells = []
    for name, body in FORMULAS.items():
        before = model_of(body)
        after = optimised(graphir, before)
        if after.graph.node[-1].op_type != name:
            raise SystemExit(f"the formula did not become {name}")
        cells.append((f"`{name}`", before_and_after(session_of(before), session_of(after))))
    print_head("Result", "µs", "Result", "µs", labels=4)
    half = len(cells) // 2
    for left, right in zip(cells[:half], cells[half:], strict=True):
        print_row(*left, *right)


if __name__ == "__main__":
    main()
