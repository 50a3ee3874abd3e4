"""Time a GRU in ONNX Runtime before and after fuse-gru, and time the pass itself."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort

FEATURES = 128
HIDDEN = 256
STEPS = 100


def step(index: str, state: str, t: str) -> str:
    """PyTorch's GRUCell on x[index]. Each value's name ends in `t`; the new state is h<t>."""
    return f"""
        x{t} = Gather(x, {index})
        a{t} = Gemm<transB = 1>(x{t}, w, bw)
        c{t} = Gemm<transB = 1>({state}, u, bu)
        ar{t}, az{t}, an{t} = Split<axis = 1>(a{t})
        cr{t}, cz{t}, cn{t} = Split<axis = 1>(c{t})
        sr{t} = Add(ar{t}, cr{t})
        r{t} = Sigmoid(sr{t})
        sz{t} = Add(az{t}, cz{t})
        z{t} = Sigmoid(sz{t})
        reset{t} = Mul(r{t}, cn{t})
        sn{t} = Add(an{t}, reset{t})
        n{t} = Tanh(sn{t})
        gap{t} = Sub({state}, n{t})
        kept{t} = Mul(z{t}, gap{t})
        h{t} = Add(n{t}, kept{t})
    """


def unrolled(steps: int) -> str:
    text = "first = Constant<value_ints = [0]>()"
    for t in range(steps):
        text += f" i{t} = Constant<value_int = {t}>()"
        text += step(f"i{t}", f"h{t - 1}" if t else "h", str(t))
        text += f"y{t} = Unsqueeze(h{t}, first)"
    return f"{text} y = Concat<axis = 0>({', '.join(f'y{t}' for t in range(steps))})"


def looped(steps: int) -> str:
    matrix = f"float[batch, {HIDDEN}]"
    return f"""
        trips = Constant<value_int = {steps}>()
        last, y = Loop(trips, "", h) <body = trip (int64 i, bool go, {matrix} state)
                                               => (bool more, {matrix} h0, {matrix} item) {{
            {step("i", "state", "0")}
            more = Identity(go)
            item = Identity(h0)
        }}>
    """


def save_model(nodes: str, steps: int, path: Path) -> None:
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 17]>
        gru (float[{steps}, batch, {FEATURES}] x, float[batch, {HIDDEN}] h)
            => (float[{steps}, batch, {HIDDEN}] y) {{ {nodes} }}
    """)
    rng = np.random.default_rng(0)
    for name, columns in {"w": [FEATURES], "u": [HIDDEN], "bw": [], "bu": []}.items():
        data = rng.uniform(-1, 1, [3 * HIDDEN, *columns]) / np.sqrt(HIDDEN)
        model.graph.initializer.append(onnx.numpy_helper.from_array(data.astype("float32"), name))
    onnx.save(model, path)


def fuse(graphir: str, source: Path, result: Path, check: str = "rewrites") -> Any:
    """Return the pass's part of the report."""
    report = result.with_suffix(".json")
    flags = ["--passes", "fuse-gru,dce", "--check", check, "--quiet", "--report", str(report)]
    subprocess.run([graphir, "opt", str(source), "-o", str(result), *flags], check=True)
    entry = json.loads(report.read_text())["passes"][0]
    if not entry["changed"]:
        raise SystemExit(f"nothing was fused: {entry}")
    return entry


def compare(before: Path, after: Path, batch: int, runs: int) -> str:
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    sessions = [ort.InferenceSession(str(path), options) for path in (before, after)]
    rng = np.random.default_rng(0)
    shapes = {"x": (STEPS, batch, FEATURES), "h": (batch, HIDDEN)}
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
        for form in (looped, unrolled):
            save_model(form(STEPS), STEPS, before)
            fuse(args.graphir, before, after)
            for batch in (1, 16):
                figures = compare(before, after, batch, args.runs)
                print(f"{form.__name__:8}  batch {batch:2}  {figures}")
        for steps in (100, 1000):
            save_model(unrolled(steps), steps, before)
            for check in ("off", "rewrites"):
                entries = [fuse(args.graphir, before, after, check) for _ in range(3)]
                seconds = min(entry["seconds"] for entry in entries)
                print(f"fuse-gru  {steps:4} steps  --check {check:8}  {1e3 * seconds:6.0f} ms")


if __name__ == "__main__":
    main()
