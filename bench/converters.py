"""Compare graphir with other converters to TFLite: time taken, and latency in LiteRT with XNNPACK.

The models are those of torch_models.py, at batch 1. graphir's time is that of its whole process;
the others' leaves out imports and building the model. The latency is the least CPU time of runs
that take turns, on one thread. The converters pin different releases, so each has its own Python:

    python -m venv torch && torch/bin/pip install litert-torch "jax<0.12" onnxscript timm
    python -m venv onnx2tf && onnx2tf/bin/pip install onnx2tf
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from latency import Feeds, inputs_of, least_milliseconds, session_of
from processes import Command, measure, parser_for
from tables import print_head, print_row

MODELS = {
    "resnet18": "ResNet-18",
    "mobilenetv3": "MobileNetV3",
    "regnety": "RegNetY",
    "vit_tiny": "ViT-tiny",
    "minilm": "MiniLM, 128 tokens",
    "lstm": "LSTM",
}
PEERS = ["onnx2tf", "litert-torch"]
TORCH_MODELS = Path(__file__).with_name("torch_models.py")
ONNX2TF = """
import os, sys, time, onnx2tf
os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]  # onnxsim
start = time.perf_counter()
onnx2tf.convert(input_onnx_file_path=sys.argv[1], output_folder_path=sys.argv[2], non_verbose=True)
print("\\n", time.perf_counter() - start)
"""


def seconds_said_by(command: Command) -> float:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed:\n{done.stderr[-1000:]}")
    return float(done.stdout.split()[-1])


def conversions(
    source: Path, folder: Path, args: argparse.Namespace
) -> Iterator[tuple[Path, float]]:
    """The result and the seconds of graphir, and then of each of PEERS."""
    result = folder / "graphir.tflite"
    yield result, measure([args.graphir, "opt", source, "-o", result]).seconds
    # onnx2tf overwrites its input with a simplified model.
    copy = folder / "onnx2tf.onnx"
    copy.write_bytes(source.read_bytes())
    result = folder / "onnx2tf_float32.tflite"
    yield result, seconds_said_by([args.onnx2tf_python, "-c", ONNX2TF, copy, folder])
    result = folder / "litert_torch.tflite"
    yield result, seconds_said_by([args.torch_python, TORCH_MODELS, source.stem, result])


def load(path: Path, feeds: Feeds) -> Any:
    """Some converters move the channels of an input last, or narrow its integers."""
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    for detail, array in zip(interpreter.get_input_details(), feeds.values(), strict=True):
        given = array if array.shape == tuple(detail["shape"]) else np.moveaxis(array, 1, -1)
        interpreter.set_tensor(detail["index"], given.astype(detail["dtype"]))
    interpreter.invoke()
    return interpreter


def difference(interpreter: Any, expected: Any) -> float:
    """That of the last run, so state that outlives a run shows."""
    output = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    if output.shape != expected.shape:
        output = np.moveaxis(output, -1, 1)
    return float(np.abs(output - expected).max())


def partitions(interpreter: Any) -> int:
    return sum(op["op_name"] == "DELEGATE" for op in interpreter._get_ops_details())


def compare(source: Path, args: argparse.Namespace) -> list[str]:
    """Prints the model's row, and returns its row for the table of details."""
    if not source.exists():
        measure([args.torch_python, TORCH_MODELS, source.stem, source])
    feeds = inputs_of(source)
    with tempfile.TemporaryDirectory() as folder:
        paths, seconds = zip(*conversions(source, Path(folder), args), strict=True)
        results = [load(path, feeds) for path in paths]
        latencies = least_milliseconds([result.invoke for result in results], args.runs)
    title = MODELS[source.stem]
    print_row(title, *(f"{figure:.2f}" for figure in (*latencies, *seconds)))
    expected = session_of(source).run(None, feeds)[0]
    return [title, *(f"{difference(each, expected):.0e}, {partitions(each)}" for each in results)]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path, help="for the models; those that it has are reused")
    parser.add_argument("--torch-python", required=True)
    parser.add_argument("--onnx2tf-python", required=True)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--runs", type=int, default=100)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print_head("Model", "graphir, ms", *PEERS, "graphir converts in, s", *PEERS)
    details = [compare(args.folder / f"{name}.onnx", args) for name in args.models]
    print_head("Difference from ONNX Runtime, and XNNPACK partitions", "graphir", *PEERS)
    for row in details:
        print_row(*row)


if __name__ == "__main__":
    main()
