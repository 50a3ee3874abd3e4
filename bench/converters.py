"""Compare graphir with other converters to TFLite: time taken, and latency in LiteRT with XNNPACK.

graphir's time is that of its whole process; the others' leaves out imports and building the model.
They pin different releases, so each has a Python of its own:

    python -m venv torch && torch/bin/pip install litert-torch "jax<0.12" onnxscript timm
    python -m venv onnx2tf && onnx2tf/bin/pip install onnx2tf
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from ai_edge_litert.interpreter import Interpreter

MODELS = ["resnet18", "mobilenetv3", "regnety", "vit_tiny", "minilm", "lstm"]
TORCH_MODELS = Path(__file__).with_name("torch_models.py")
ONNX2TF = """
import os, sys, time, onnx2tf
os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]  # onnxsim
start = time.perf_counter()
onnx2tf.convert(input_onnx_file_path=sys.argv[1], output_folder_path=sys.argv[2], non_verbose=True)
print("\\n", time.perf_counter() - start)
"""

Feeds = dict[str, Any]


@dataclass
class Result:
    name: str
    seconds: float
    interpreter: Any
    latencies: list[float] = field(default_factory=list)


def seconds_of(command: list[Any], says_its_time: bool) -> float | None:
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(f"{command[0]} failed: {done.stderr[-300:]}", file=sys.stderr)
        return None
    return float(done.stdout.split()[-1]) if says_its_time else time.perf_counter() - start


def conversions(
    source: Path, feeds: Feeds, args: argparse.Namespace
) -> Iterator[tuple[str, Path, float | None]]:
    folder = source.with_suffix("")
    folder.mkdir(exist_ok=True)
    settings: dict[str, list[str]] = {"graphir": []}
    if "image" in feeds:
        settings["graphir --nhwc"] = ["--nhwc", "image"]
    for index, (name, flags) in enumerate(settings.items()):
        result = folder / f"graphir{index}.tflite"
        yield name, result, seconds_of([args.graphir, "opt", source, "-o", result, *flags], False)

    # onnx2tf overwrites its input with a simplified model.
    copy = folder / "onnx2tf.onnx"
    copy.write_bytes(source.read_bytes())
    command = [args.onnx2tf_python, "-c", ONNX2TF, copy, folder]
    yield "onnx2tf", folder / "onnx2tf_float32.tflite", seconds_of(command, True)
    result = folder / "litert_torch.tflite"
    command = [args.torch_python, "-B", TORCH_MODELS, source.stem, result]
    yield "litert-torch", result, seconds_of(command, True)


def load(path: Path, feeds: Feeds, threads: int) -> Any:
    """Some converters move the channels of an input last, or narrow its integers."""
    interpreter = Interpreter(str(path), num_threads=threads)
    interpreter.allocate_tensors()
    for detail, array in zip(interpreter.get_input_details(), feeds.values(), strict=True):
        given = array if array.shape == tuple(detail["shape"]) else np.moveaxis(array, 1, -1)
        interpreter.set_tensor(detail["index"], given.astype(detail["dtype"]))
    interpreter.invoke()
    return interpreter


def row(result: Result, expected: Any) -> str:
    """The difference is that of the last run, so state that outlives a run shows."""
    interpreter = result.interpreter
    output = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
    if output.shape != expected.shape:
        output = np.moveaxis(output, -1, 1)
    partitions = sum(op["op_name"] == "DELEGATE" for op in interpreter._get_ops_details())
    least, median = min(result.latencies), statistics.median(result.latencies)
    return (
        f"| {result.name} | {result.seconds:.2f} s | {partitions} | {least:.2f} ms"
        f" | {median:.2f} ms | {np.abs(output - expected).max():.0e} |"
    )


def compare(source: Path, args: argparse.Namespace) -> None:
    if not source.exists():
        command = [args.torch_python, "-B", TORCH_MODELS, source.stem, source]
        subprocess.run(command, capture_output=True, check=True)
    feeds = dict(np.load(source.with_suffix(".npz")))
    results = []
    for name, path, seconds in conversions(source, feeds, args):
        try:
            if seconds is not None:
                results.append(Result(name, seconds, load(path, feeds, args.threads)))
        except (RuntimeError, ValueError) as error:
            print(f"LiteRT cannot run the result of {name}: {error}", file=sys.stderr)
    # They take turns, so that a busy spell of the machine slows all.
    for _ in range(args.runs):
        for result in results:
            start = time.perf_counter()
            result.interpreter.invoke()
            result.latencies.append(1e3 * (time.perf_counter() - start))

    expected = ort.InferenceSession(source).run(None, feeds)[0]
    print(f"\n| {source.stem} | Conversion | Partitions | Least latency | Median | Difference |")
    print("|---|--:|--:|--:|--:|--:|")
    print(*(row(result, expected) for result in results), sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the models; those that it has are reused")
    parser.add_argument("--torch-python", required=True)
    parser.add_argument("--onnx2tf-python", required=True)
    parser.add_argument("--graphir", default="build/bin/graphir")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.models:
        compare(args.folder / f"{name}.onnx", args)


if __name__ == "__main__":
    main()
