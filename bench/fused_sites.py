"""Times attention and rotary embeddings in ONNX Runtime, before and after graphir fuses them.

Prints microseconds, with the runtime's own optimiser on, at batch 3 with 128 positions and 8 heads
of 64.
"""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from latency import before_and_after, session_of
from onnx import helper, numpy_helper
from optimisers import optimised
from processes import parser_for
from tables import print_head, print_row

SETTINGS = ["--opset 23", "--target onnxruntime"]

# Batch 3, with 8 heads of 64.
HEADS = """qh = Reshape(q, heads) kh = Reshape(k, heads) vh = Reshape(v, heads)
    qt = Transpose <perm = [0, 2, 1, 3]> (qh) kt = Transpose <perm = [0, 2, 3, 1]> (kh)
    vt = Transpose <perm = [0, 2, 1, 3]> (vh) p = MatMul(qt, kt) s = Mul(p, scale)"""
WEIGH = """w = Softmax({}) o = MatMul(w, vt) t = Transpose <perm = [0, 2, 1, 3]> (o)
    y = Reshape(t, hidden)"""
PLAIN = f"{HEADS} {WEIGH.format('s')}"
MASKED = f"{HEADS} m = Add(s, mask) {WEIGH.format('m')}"
KEYS = "T[3,128,512] k, T[3,128,512] v"
MASK = "T[3,1,1,128] mask"
ROTARY = """a, b = Split <axis = -1> (x, halves) n = Neg(b) r = Concat <axis = -1> (n, a)
    both = Concat <axis = -1> (angle, angle) c = Cos(both) s = Sin(both)
    u = Mul(x, c) v = Mul(r, s) y = Add(u, v)"""
ROTARY_INPUTS = "T[3,8,128,64] x, T[1,1,128,32] angle"

CASES = {
    "Attention": (f"T[3,128,512] q, {KEYS}", PLAIN),
    "Attention with a mask": (f"T[3,128,512] q, {KEYS}, {MASK}", MASKED),
    "The same with one query": (f"T[3,1,512] q, {KEYS}, {MASK}", MASKED),
    "Rotary embedding": (ROTARY_INPUTS, ROTARY),
}
SIZES = {"heads": [3, -1, 8, 64], "hidden": [3, -1, 512], "halves": [32, 32]}


def model_of(inputs: str, body: str, element: str) -> onnx.ModelProto:
    text = f"g ({inputs}) => (T[] y) {{ {body} }}".replace("T[", f"{element}[")
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> {text}')
    dtype = helper.tensor_dtype_to_np_dtype(model.graph.input[0].type.tensor_type.elem_type)
    constants = {name: np.array(sizes) for name, sizes in SIZES.items()}
    for name, data in (constants | {"scale": np.array(0.125, dtype)}).items():
        if name in body:
            model.graph.initializer.append(numpy_helper.from_array(data, name))
    return model


def compare(model: onnx.ModelProto, graphir: Path, flags: str) -> str:
    fused = optimised(graphir, model, *flags.split())
    if not any(node.op_type.endswith(("Attention", "Embedding")) for node in fused.graph.node):
        return "Not fused"
    return before_and_after(session_of(model), session_of(fused))


def main() -> None:
    graphir = parser_for(__doc__).parse_args().graphir
    columns = [(flags, element) for flags in SETTINGS for element in ("float", "float16")]
    titles = (f"`{flags}`" if element == "float" else "In float16" for flags, element in columns)
    print_head("Site", *titles)
    for name, (inputs, body) in CASES.items():
        models = ((model_of(inputs, body, element), flags) for flags, element in columns)
        print_row(name, *(compare(model, graphir, flags) for model, flags in models))


if __name__ == "__main__":
    main()
