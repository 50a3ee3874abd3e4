"""Time a GRU and an LSTM in ONNX Runtime before and after fusion, and time the passes."""

import argparse
import itertools
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort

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


def save_model(cell: Cell, nodes: str, steps: int, path: Path) -> None:
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 17]>
        layer (float[{steps}, batch, {FEATURES}] x, {cell.each_state(MATRIX + " {}")})
            => (float[{steps}, batch, {HIDDEN}] y) {{ {nodes} }}
    """)
    rng = np.random.default_rng(0)
    for name, columns in {"w": [FEATURES], "u": [HIDDEN], "bw": [], "bu": []}.items():
        data = rng.uniform(-1, 1, [cell.num_gates * HIDDEN, *columns]) / np.sqrt(HIDDEN)
        model.graph.initializer.append(onnx.numpy_helper.from_array(data.astype("float32"), name))
    onnx.save(model, path)


def fuse(graphir: str, name: str, source: Path, result: Path, check: str = "rewrites") -> Any:
    """Return the pass's part of the report."""
    report = result.with_suffix(".json")
    flags = ["--passes", f"fuse-{name},dce", "--check", check, "--quiet", "--report", str(report)]
    subprocess.run([graphir, "opt", str(source), "-o", str(result), *flags], check=True)
    entry = json.loads(report.read_text())["passes"][0]
    if not entry["changed"]:
        raise SystemExit(f"nothing was fused: {entry}")
    return entry


def compare(cell: Cell, before: Path, after: Path, batch: int, runs: int) -> str:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [ort.InferenceSession(str(path), options) for path in (before, after)]
    rng = np.random.default_rng(0)
    shapes = {"x": (STEPS, batch, FEATURES), **dict.fromkeys(cell.states, (batch, HIDDEN))}
    feeds = {name: rng.uniform(-1, 1, shape).astype("float32") for name, shape in shapes.items()}
    old, new = (session.run(None, feeds)[0] for session in sessions)
    least = [float("inf")] * 2
    # They take turns, so that a busy spell of the machine slows both.
    for _ in range(runs):
        for side, session in enumerate(sessions):
            start = time.perf_counter()
            session.run(None, feeds)
            least[side] = min(least[side], 1e3 * (time.perf_counter() - start))
    return (
        f"{least[0]:6.2f} ms -> {least[1]:6.2f} ms  {least[0] / least[1]:.2f}x  "
        f"worst difference {np.abs(old - new).max():.1e}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphir", default="build/bin/graphir")
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before.onnx"), Path(folder, "after.onnx")
        for cell, form in itertools.product(CELLS, (looped, unrolled)):
            save_model(cell, form(cell, STEPS), STEPS, before)
            fuse(args.graphir, cell.name, before, after)
            for batch in (1, 16):
                figures = compare(cell, before, after, batch, args.runs)
                print(f"{cell.name:4}  {form.__name__:8}  batch {batch:2}  {figures}")
        for cell, steps in itertools.product(CELLS, (100, 1000)):
            save_model(cell, unrolled(cell, steps), steps, before)
            for check in ("off", "rewrites"):
                entries = [fuse(args.graphir, cell.name, before, after, check) for _ in range(3)]
                ms = 1e3 * min(entry["seconds"] for entry in entries)
                print(f"fuse-{cell.name:4}  {steps:4} steps  --check {check:8}  {ms:6.0f} ms")


if __name__ == "__main__":
    main()
