"""Times each fused operator against what it replaces, in the installed ONNX Runtime.

Prints microseconds, in float32, with the runtime's own optimiser off and on. The input is 256 rows
of 768, or for FusedConv 64 channels of 28 by 28.
"""

import re

import numpy as np
import onnx.parser
import onnxruntime as ort
from latency import before_and_after, session_of
from onnx import numpy_helper
from tables import print_head, print_row

Shape = tuple[int, ...]

ROWS = (1, 256, 768)
WEIGHTS: dict[str, Shape] = {"g": (768,), "b": (768,), "w": (768, 768), "k": (64, 64, 3, 3)}
ROOT = """two = Constant <value_float = 2.0> () eps = Constant <value_float = 1e-5> ()
    last = Constant <value_ints = [-1]> () p = Pow({0}, two) v = ReduceMean(p, last)
    e = Add(v, eps) r = Sqrt(e)"""
LAYER = ROOT.format("d").replace("p = ", "m = ReduceMean(x, last) d = Sub(x, m) p = ", 1)
RMS = ROOT + " i = Reciprocal(r) n = Mul({0}, i) y = Mul(n, g)"
RMS_BY_DIV = ROOT + " n = Div({0}, r) y = Mul(n, g)"
SUM = "s = Add(x, u) "
SKIP_RMS = "y = com.microsoft.SkipSimplifiedLayerNormalization <epsilon = 1e-5> (x, u, g)"
SILU = "s = Sigmoid(x) y = Mul(x, s)"

# The shape of the inputs x and u, the opset, and the graph before and after.
CASES: dict[str, tuple[Shape, int, str, str]] = {
    "`LayerNormalization`": (
        ROWS, 18, LAYER + " n = Div(d, r) t = Mul(n, g) y = Add(t, b)",
        "y = LayerNormalization(x, g, b)"),
    "`RMSNormalization`": (ROWS, 23, RMS.format("x"), "y = RMSNormalization(x, g)"),
    "Skip RMS, from a formula with `Reciprocal`": (ROWS, 18, SUM + RMS.format("s"), SKIP_RMS),
    "Skip RMS, from a formula with `Div`": (ROWS, 18, SUM + RMS_BY_DIV.format("s"), SKIP_RMS),
    "Skip RMS, from `RMSNormalization`": (ROWS, 23, SUM + "y = RMSNormalization(s, g)", SKIP_RMS),
    "`SkipLayerNormalization`": (
        ROWS, 18, SUM + "y = LayerNormalization(s, g, b)",
        "y = com.microsoft.SkipLayerNormalization <epsilon = 1e-5> (x, u, g, b)"),
    "`BiasGelu`": (ROWS, 20, "s = Add(x, b) y = Gelu(s)", "y = com.microsoft.BiasGelu(x, b)"),
    "`FastGelu` with a bias": (
        ROWS, 18, "s = Add(x, b) y = com.microsoft.FastGelu(s)",
        "y = com.microsoft.FastGelu(x, b)"),
    "SiLU as `QuickGelu`": (ROWS, 18, SILU, "y = com.microsoft.QuickGelu <alpha = 1.0> (x)"),
    "SiLU as `Swish`": (ROWS, 24, SILU, "y = Swish(x)"),
    "`Gemm`": (ROWS[1:], 18, "s = MatMul(x, w) y = Add(s, b)", "y = Gemm(x, w, b)"),
    "`FusedConv`": (
        (1, 64, 28, 28), 18, "s = Conv(x, k) y = Relu(s)",
        'y = com.microsoft.FusedConv <activation = "Relu"> (x, k)'),
}  # fmt: skip


def load(body: str, shape: Shape, opset: int, optimises: bool) -> ort.InferenceSession:
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]>'
        f"main (float{list(shape)} x, float{list(shape)} u) => (float[] y) {{ {body} }}"
    )
    rng = np.random.default_rng(0)
    for name, sizes in WEIGHTS.items():
        if re.search(rf"\b{name}\b", body):
            data = rng.normal(0, 0.1, sizes).astype(np.float32)
            model.graph.initializer.append(numpy_helper.from_array(data, name))
    return session_of(model, optimises)


def compare(shape: Shape, opset: int, bodies: list[str], optimises: bool) -> str:
    return before_and_after(*(load(body, shape, opset, optimises) for body in bodies))


def main() -> None:
    print_head("Fusion", "Optimiser off", "On")
    for name, (shape, opset, *bodies) in CASES.items():
        print_row(name, *(compare(shape, opset, bodies, optimises) for optimises in (False, True)))


if __name__ == "__main__":
    main()
