"""Writes a built-in target's table again, from what its runtime does.

    python test/command/probe.py onnxruntime | webgpu | onert
    python test/command/probe.py onert-micro MODULE

onert-micro has no package. MODULE is your own binding to a build of it: its `run(path, inputs,
expected)` returns arrays like `expected`, or raises.
"""

import contextlib
import importlib
import json
import sys
import tempfile

import probe_circle
import probe_onnxruntime
from harness import ROOT
from onert_judge import run_in_onert

TABLES = {
    "onnxruntime": ROOT / "lib/targets/onnxruntime/onnxruntime.json",
    "webgpu": ROOT / "lib/targets/onnxruntime/webgpu.json",
    "onert": ROOT / "lib/targets/circle/one/onert.json",
    "onert-micro": ROOT / "lib/targets/circle/one/onert-micro.json",
}


def probe(name, module=None):
    """The operators that the runtime has now."""
    if name == "onnxruntime":
        return probe_onnxruntime.operators(probe_onnxruntime.loads_on_cpu, has_control_flow=True)
    if name == "webgpu":
        loads = probe_onnxruntime.loads_on_webgpu
        return probe_onnxruntime.operators(loads, has_control_flow=False)
    if name == "onert":
        return probe_circle.operators(lambda path, inputs, _: run_in_onert(path, inputs))
    return probe_circle.operators(importlib.import_module(module).run)


def stored(name):
    return json.loads(TABLES[name].read_text())["operators"]


def store(name, operators):
    rows = [f"  {json.dumps(op)}: {json.dumps(forms)}" for op, forms in operators.items()]
    header = {"version": 1, "name": name, "format": "circle" if "onert" in name else "onnx"}
    TABLES[name].write_text(
        json.dumps(header)[:-1] + ', "operators": {\n' + ",\n".join(rows) + "\n}}\n"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        store(sys.argv[1], probe(*sys.argv[1:]))
