"""Time a GRU and an LSTM in ONNX Runtime, before and after graphir fuses them.

The layers are spelt as PyTorch exports them, and return every state. The runtime has all its
optimisations on.
"""

import itertools
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import onnx.parser
from latency import least_milliseconds, session_of
from optimisers import optimised
from processes import parser_for
from tables import print_head, print_row

FEATURES = 128
HIDDEN = 256
STEPS = 100


def gru_gates(before: str, t: str) -> str:
    return f"""
        ar{t}, az{t}, an{t} = Split<axis = 1>(a{t})
        cr{t}, cz{t}, cn{t} = Split<axis = 1>(p{t})
        sr{t} = Add(ar{t}, cr{t})
        r{t} = Sigmoid(sr{t})
        sz{t} = Add(az{t}, cz{t})
        z{t} = Sigmoid(sz{t})
        reset{t} = Mul(r{t}, cn{t})
        sn{t} = Add(an{t}, reset{t})
        n{t} = Tanh(sn{t})
        gap{t} = Sub(h{before}, n{t})
        kept{t} = Mul(z{t}, gap{t})
        h{t} = Add(n{t}, kept{t})
    """


def lstm_gates(before: str, t: str) -> str:
    return f"""
        sum{t} = Add(a{t}, p{t})
        si{t}, sf{t}, sg{t}, so{t} = Split<axis = 1>(sum{t})
        i{t} = Sigmoid(si{t})
        f{t} = Sigmoid(sf{t})
        g{t} = Tanh(sg{t})
        o{t} = Sigmoid(so{t})
        kept{t} = Mul(f{t}, c{before})
        new{t} = Mul(i{t}, g{t})
        c{t} = Add(kept{t}, new{t})
        squashed{t} = Tanh(c{t})
        h{t} = Mul(o{t}, squashed{t})
    """


class Cell(NamedTuple):
    """As PyTorch spells it."""

    name: str
    states: str
    num_gates: int
    gates: Callable[[str, str], str]

    def step(self, index: str, before: str, t: str) -> str:
        """On x[index]. The names of the old states end in `before`, and all new ones in `t`."""
        return f"""
            x{t} = Gather(x, {index})
            a{t} = Gemm<transB = 1>(x{t}, w, bw)
            p{t} = Gemm<transB = 1>(h{before}, u, bu)
            {self.gates(before, t)}
        """

    def each_state(self, form: str) -> str:
        return ", ".join(form.format(state) for state in self.states)


GRU = Cell("gru", "h", 3, gru_gates)
CELLS = [GRU, Cell("lstm", "hc", 4, lstm_gates)]
MATRIX = f"float[batch, {HIDDEN}]"


def unrolled(cell: Cell, steps: int) -> str:
    text = "first = Constant<value_ints = [0]>()"
    for t in range(steps):
        text += f" at{t} = Constant<value_int = {t}>()"
        text += cell.step(f"at{t}", str(t - 1) if t else "", str(t))
        text += f"y{t} = Unsqueeze(h{t}, first)"
    return f"{text} y = Concat<axis = 0>({', '.join(f'y{t}' for t in range(steps))})"


def looped(cell: Cell, steps: int) -> str:
    return f"""
        trips = Constant<value_int = {steps}>()
        {cell.each_state("last_{}")}, y = Loop(trips, "", {cell.each_state("{}")}) <body =
            trip (int64 at, bool go, {cell.each_state(MATRIX + " {}_old")})
                => (bool more, {cell.each_state(MATRIX + " {}0")}, {MATRIX} item) {{
            {cell.step("at", "_old", "0")}
            more = Identity(go)
            item = Identity(h0)
        }}>
    """


Form = Callable[[Cell, int], str]
FORMS: dict[str, Form] = {"`Loop`": looped, "Unrolled": unrolled}


def model_of(cell: Cell, form: Form, steps: int) -> onnx.ModelProto:
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 17]>
        layer (float[{steps}, batch, {FEATURES}] x, {cell.each_state(MATRIX + " {}")})
            => (float[{steps}, batch, {HIDDEN}] y) {{ {form(cell, steps)} }}
    """)
    rng = np.random.default_rng(0)
    for name, columns in {"w": [FEATURES], "u": [HIDDEN], "bw": [], "bu": []}.items():
        data = rng.uniform(-1, 1, [cell.num_gates * HIDDEN, *columns]) / np.sqrt(HIDDEN)
        model.graph.initializer.append(onnx.numpy_helper.from_array(data.astype("float32"), name))
    return model


def compare(cell: Cell, form: Form, batch: int, graphir: Path, runs: int) -> tuple[str, str, float]:
    """The milliseconds before and after, their ratio, and the largest difference of the results."""
    before = model_of(cell, form, STEPS)
    after = optimised(graphir, before, "--passes", f"fuse-{cell.name},dce")
    if all(node.op_type != cell.name.upper() for node in after.graph.node):
        raise SystemExit(f"the {cell.name} was not fused")
    rng = np.random.default_rng(0)
    shapes = {"x": (STEPS, batch, FEATURES), **dict.fromkeys(cell.states, (batch, HIDDEN))}
    feeds = {name: rng.uniform(-1, 1, shape).astype("float32") for name, shape in shapes.items()}
    calls = [partial(session_of(model).run, None, feeds) for model in (before, after)]
    difference = np.abs(calls[0]()[0] - calls[1]()[0]).max()
    old, new = least_milliseconds(calls, runs)
    return f"{old:.2f} → {new:.2f}", f"{old / new:.1f}", difference


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--runs", type=int, default=60)
    args = parser.parse_args()

    differences = []
    print_head("Form", "Batch", "GRU, ms", "Speed-up", "LSTM, ms", "Speed-up")
    for (name, form), batch in itertools.product(FORMS.items(), (1, 16)):
        gru, lstm = (compare(cell, form, batch, args.graphir, args.runs) for cell in CELLS)
        print_row(name, batch, *gru[:2], *lstm[:2])
        differences += [gru[2], lstm[2]]
    print(f"\nThe outputs differ by at most {max(differences):.1e}.")


if __name__ == "__main__":
    main()
