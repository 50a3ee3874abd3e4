"""The optimisers that the benchmarks compare, each as a process with its default settings."""

import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import onnx
from processes import Command

# Each reads the file `source` and writes the file `result`.
PEERS = {
    "onnxsim": "import onnxsim; onnx.save(onnxsim.simplify(onnx.load(source))[0], result)",
    "onnxslim": "import onnxslim; onnxslim.slim(source, result)",
    "onnxscript": """import onnx_ir, onnxscript.optimizer
onnx_ir.save(onnxscript.optimizer.optimize(onnx_ir.load(source)), result)""",
    "onnxoptimizer": """import onnxoptimizer
onnx.save(onnxoptimizer.optimize(onnx.load(source)), result)""",
    "ONNX Runtime": """import onnxruntime as ort
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
options.optimized_model_filepath = result
ort.InferenceSession(source, options)""",
}

# These are made to fuse transformers. ONNX Runtime's is told the model's `family`.
TRANSFORMER_PEERS = {
    "onnxscript, `optimize_for_ort`": """import onnx_ir
from onnxscript.rewriter.ort_fusions import optimize_for_ort
onnx_ir.save(optimize_for_ort(onnx_ir.load(source))[0], result)""",
    "ONNX Runtime, `transformers`": """from onnxruntime.transformers import optimizer
family = next((name for name in ("gpt2", "vit") if source.endswith(name + ".onnx")), "bert")
optimizer.optimize_model(source, family).save_model_to_file(result)""",
}

# No optimiser: the least that one in Python must do.
FLOOR = "Load and save"

SCRIPTS = {FLOOR: "onnx.save(onnx.load(source), result)", **PEERS, **TRANSFORMER_PEERS}
PACKAGES = ["onnx", "onnxruntime", "onnxsim", "onnxslim", "onnxscript", "onnxoptimizer"]


def peer_command(name: str, source: Path, result: Path) -> Command:
    script = f"import onnx, sys; source, result = sys.argv[1:]\n{SCRIPTS[name]}"
    return [sys.executable, "-c", script, source, result]


def optimised(graphir: Path, model: onnx.ModelProto, *flags: str) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(model, path)
        subprocess.run([graphir, "opt", path, "-o", path, "--quiet", *flags], check=True)
        return onnx.load(path)


def versions() -> str:
    return ", ".join(f"{name} {version(name)}" for name in PACKAGES)
