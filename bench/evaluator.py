"""Time the evaluator against ONNX Runtime on a sentence encoder, warm and cold."""

import argparse
import multiprocessing
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime as ort
from huggingface_hub import hf_hub_download

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
VOCABULARY = 30522
TOKENS = 128
WARM_RUNS = 10


def write_inputs(path: Path) -> None:
    ids = np.random.default_rng(0).integers(VOCABULARY, size=(1, TOKENS))
    np.savez(
        path, input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids)
    )


def time_runtime(model: str, inputs: Path, ours: Path, threads: int) -> tuple[float, float, float]:
    """Return the warm seconds, the cold seconds, and the largest difference from `ours`."""
    feeds = dict(np.load(inputs))
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    start = time.perf_counter()
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    (states,) = session.run(None, feeds)
    cold = time.perf_counter() - start
    warm = []
    for _ in range(WARM_RUNS):
        start = time.perf_counter()
        session.run(None, feeds)
        warm.append(time.perf_counter() - start)
    return min(warm), cold, float(np.abs(states - np.load(ours)["last_hidden_state"]).max())


def time_graphir(
    folder: Path, model: str, inputs: Path, outputs: Path, threads: int
) -> tuple[float, float]:
    """Return the warm and the cold seconds."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": str(threads)}
    start = time.perf_counter()
    subprocess.run(
        [folder / "graphir", "run", model, "--inputs", inputs, "-o", outputs],
        env=environment,
        check=True,
    )
    cold = time.perf_counter() - start
    warm = subprocess.check_output(
        [folder / "graphir_bench_evaluate", model, inputs, str(1 + WARM_RUNS)], env=environment
    )
    return float(warm), cold


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()

    model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    print(f"{REPOSITORY}, {TOKENS} tokens; ONNX Runtime {ort.__version__}")
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder) / "in.npz", Path(folder) / "out.npz"
        write_inputs(inputs)
        for threads in args.threads:
            ours, theirs = [], []
            # They take turns, so that a busy spell of the machine slows both.
            for _ in range(args.rounds):
                ours.append(time_graphir(args.bin, model, inputs, outputs, threads))
                # A new process, so that its first session is cold too.
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    theirs.append(pool.apply(time_runtime, (model, inputs, outputs, threads)))
            for column, state in enumerate(["warm", "cold"]):
                a, b = (min(row[column] for row in rows) * 1e3 for rows in (ours, theirs))
                print(
                    f"{threads} threads, {state}: graphir {a:6.1f} ms,"
                    f" ONNX Runtime {b:6.1f} ms, ratio {a / b:.2f}"
                )
            print(f"{threads} threads: outputs differ by {max(row[2] for row in theirs):.2g}")


if __name__ == "__main__":
    main()
