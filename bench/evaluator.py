"""Time graphir's evaluator against ONNX Runtime, on the first row of the inputs beside a model.

graphir runs the model as it was exported, and ONNX Runtime has all its optimisations on.

    Warm  `Evaluate` on a loaded module, against `run` on a session that has run before.
    Cold  The whole `graphir run` process, with reading and writing its files, against creating a
          session and its first `run`, in a Python process that has already imported the runtime.

The two take turns. Each figure is the least wall time of all rounds, each of which has ten warm
runs.
"""

import multiprocessing
import os
import subprocess
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
from latency import batches, inputs_of, session_of
from processes import parser_for
from tables import print_head, print_row

WARM_RUNS = 10


def time_runtime(model: Path, inputs: Path, ours: Path, threads: int) -> tuple[float, float, float]:
    """Return the warm seconds, the cold seconds, and the largest difference from `ours`."""
    feeds = inputs_of(inputs)
    start = time.perf_counter()
    session = session_of(model, threads=threads)
    first = session.run(None, feeds)[0]
    cold = time.perf_counter() - start
    warm = min(timeit.repeat(lambda: session.run(None, feeds), number=1, repeat=WARM_RUNS))
    return warm, cold, float(np.abs(first - np.load(ours)[session.get_outputs()[0].name]).max())


def time_graphir(
    graphir: Path, model: Path, inputs: Path, outputs: Path, threads: int
) -> tuple[float, float]:
    """Return the warm and the cold seconds."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": str(threads)}
    start = time.perf_counter()
    subprocess.run(
        [graphir, "run", model, "--inputs", inputs, "-o", outputs],
        env=environment,
        check=True,
    )
    cold = time.perf_counter() - start
    timer = graphir.with_name("graphir_bench_evaluate")
    warm = subprocess.check_output([timer, model, inputs, str(1 + WARM_RUNS)], env=environment)
    return float(warm), cold


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("model", type=Path, help="NAME.onnx, with inputs in NAME.npz")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    args = parser.parse_args()

    differences = []
    print_head("Threads", "graphir, warm", "ONNX Runtime", "graphir, cold", "ONNX Runtime")
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(inputs, **batches(inputs_of(args.model), 1)[0])
        for threads in args.threads:
            ours, theirs = [], []
            job = args.model, inputs, outputs, threads
            for _ in range(args.rounds):
                ours.append(time_graphir(args.graphir, *job))
                # A new process, so that its first session is cold too.
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    theirs.append(pool.apply(time_runtime, job))
            least = (min(row[state] for row in rows) for state in (0, 1) for rows in (ours, theirs))
            print_row(threads, *(f"{1e3 * seconds:.0f} ms" for seconds in least))
            differences += [row[2] for row in theirs]
    print(f"\nThe outputs differ by at most {max(differences):.1e}.")


if __name__ == "__main__":
    main()
