"""Compare graphir with other optimisers: nodes left, time taken, and latency in ONNX Runtime."""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from optimisers import PEERS, peer_command, versions

SETTINGS: list[list[str]] = [[], ["--opset", "23"], ["--target", "onnxruntime"]]


@dataclass
class Result:
    name: str
    nodes: int
    seconds: float | None
    session: Any
    latencies: list[float] = field(default_factory=list)


def count_nodes(graph: onnx.GraphProto) -> int:
    """Constants do not count: whether one is a node or an initializer costs nothing."""
    nested = (a.g for node in graph.node for a in node.attribute if a.HasField("g"))
    return sum(node.op_type != "Constant" for node in graph.node) + sum(map(count_nodes, nested))


def load(name: str, path: Path, seconds: float | None, threads: int) -> Result:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    # A session that spins after its run would slow the next one.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    nodes = count_nodes(onnx.load(path, load_external_data=False).graph)
    return Result(name, nodes, seconds, ort.InferenceSession(path, options))


def commands(graphir: str, source: Path, result: Path) -> Iterator[tuple[str, list[str]]]:
    for flags in SETTINGS:
        name = " ".join(["graphir", *flags])
        yield name, [graphir, "opt", str(source), "-o", str(result), *flags]
    for name in PEERS:
        yield name, peer_command(name, source, result)


def optimise_all(source: Path, args: argparse.Namespace) -> Iterator[Result]:
    yield load("Original", source, None, args.threads)
    # The same model again shows how much of a difference is noise.
    yield load("Original, again", source, None, args.threads)
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result.onnx")
        for name, command in commands(args.graphir, source, result):
            start = time.perf_counter()
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            seconds = time.perf_counter() - start
            if done.returncode == 0:
                yield load(name, result, seconds, args.threads)
            else:
                print(f"{name} failed: {done.stderr[-200:]}")


def compare(source: Path, args: argparse.Namespace) -> None:
    results = list(optimise_all(source, args))
    padded = dict(np.load(source.with_suffix(".npz")))
    single = {name: array[:1] for name, array in padded.items()}
    # They take turns, so that a busy spell of the machine slows all.
    for _ in range(args.runs):
        for result in results:
            start = time.perf_counter()
            result.session.run(None, single)
            result.latencies.append(1e3 * (time.perf_counter() - start))

    expected = results[0].session.run(None, padded)[0]
    print(f"\n| {source.stem} | Nodes | Optimiser | Least latency | Median | Worst difference |")
    print("|---|--:|--:|--:|--:|--:|")
    for result in results:
        error = np.abs(result.session.run(None, padded)[0] - expected).max()
        taken = "" if result.seconds is None else f"{result.seconds:.1f} s"
        least, median = min(result.latencies), statistics.median(result.latencies)
        print(
            f"| {result.name} | {result.nodes} | {taken} | {least:.1f} ms | {median:.1f} ms"
            f" | {error:.0e} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="NAME.onnx, with inputs in NAME.npz")
    parser.add_argument("--graphir", default="build/bin/graphir")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    print(versions())
    for model in args.models:
        compare(model, args)


if __name__ == "__main__":
    main()
