"""Print a digest of what the command writes for each model under each target.

A change that only moves code leaves these lines as they were:

    python scripts/output_digests.py build/bin/graphir MODELS > before.txt
"""

import argparse
import hashlib
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

MODEL_SUFFIXES = {".onnx", ".circle", ".tflite"}
# The result's suffix, and the flags.
RUNS = [
    (".onnx", ""),
    (".onnx", "--opset 23"),
    (".onnx", "--target onnxruntime"),
    (".onnx", "--target webgpu"),
    (".circle", ""),
    (".tflite", ""),
]


def digest(command: str, model: Path, suffix: str, flags: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        arguments: list[str | Path] = [
            command,
            "opt",
            model,
            "-o",
            Path(folder, "out" + suffix),
            *flags.split(),
        ]
        status = subprocess.run(arguments, capture_output=True, check=False).returncode
        written = b"".join(path.read_bytes() for path in sorted(Path(folder).iterdir()))
    return f"{hashlib.sha256(written).hexdigest()[:16]} {status} {model} {suffix} {flags}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    models = sorted(path for path in arguments.folder.rglob("*") if path.suffix in MODEL_SUFFIXES)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = product(models, RUNS)
        for line in pool.map(lambda job: digest(arguments.command, job[0], *job[1]), jobs):
            print(line)


if __name__ == "__main__":
    main()
