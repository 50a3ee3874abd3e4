"""The optimisers that the benchmarks compare, each as a process with its default settings."""

import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

import onnx
from processes import Command

# Each reads the file `source` and writes the file `result`.
PEERS = {
    # It would spend two seconds on importing PyTorch, which it does not need here.
    "onnxsim": """sys.modules["torch"] = None; import onnxsim
onnx.save(onnxsim.simplify(onnx.load(source))[0], result)""",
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
import pathlib
family = {"gpt2": "gpt2", "llama": "gpt2", "vit": "vit"}.get(pathlib.Path(source).stem, "bert")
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
    """Of the peers that are installed."""
    found = (each for name in PACKAGES for each in distributions(name=name))
    return ", ".join(f"{each.name} {each.version}" for each in found)
