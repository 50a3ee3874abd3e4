"""Time the whole `graphir opt` process against Python's onnx.load plus onnx.save."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LOAD_AND_SAVE = "import onnx, sys; onnx.save(onnx.load(sys.argv[1]), sys.argv[2])"


def run_once(command: list[str]) -> tuple[float, float]:
    """Return the wall seconds and the peak resident MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(command)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status != 0:
        sys.exit(f"failed: {' '.join(command)}")
    return seconds, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--graphir", default="build/bin/graphir")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()

    flags = ["--target", "onnxruntime", "--quiet"]
    for model in args.models:
        runs: dict[str, list[tuple[float, float]]] = {"graphir": [], "load+save": []}
        # They take turns, so that a busy spell of the machine slows both.
        for _ in range(args.runs):
            with tempfile.TemporaryDirectory() as folder:
                ours, theirs = (str(Path(folder) / name) for name in ("a.onnx", "b.onnx"))
                runs["graphir"].append(run_once([args.graphir, "opt", model, "-o", ours, *flags]))
                runs["load+save"].append(
                    run_once([sys.executable, "-c", LOAD_AND_SAVE, model, theirs])
                )
        for name, figures in runs.items():
            seconds, mebibytes = zip(*figures, strict=True)
            print(f"{model}  {name:9}  {min(seconds):6.2f} s  {max(mebibytes):6.0f} MiB")


if __name__ == "__main__":
    main()
