"""Times models in ONNX Runtime's CPU provider, on one thread."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

Feeds = dict[str, Any]

RUNS = 60


def session_of(
    model: onnx.ModelProto | Path, optimises: bool = True, threads: int = 1
) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    if not optimises:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model if isinstance(model, Path) else model.SerializeToString()
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def inputs_of(model: Path, suffix: str = ".npz") -> Feeds:
    """The arrays that lie beside a model."""
    return dict(np.load(model.with_suffix(suffix)))


def batches(feeds: Feeds, size: int) -> list[Feeds]:
    count = len(next(iter(feeds.values())))
    return [{k: v[at : at + size] for k, v in feeds.items()} for at in range(0, count, size)]


def least_milliseconds(calls: Sequence[Callable[[], object]], runs: int) -> list[float]:
    """The least CPU time of each call, which must not use other threads.

    The calls take turns, so that a busy spell of the machine slows all.
    """
    least = [float("inf")] * len(calls)
    for _ in range(runs):
        for index, call in enumerate(calls):
            start = time.thread_time()
            call()
            least[index] = min(least[index], 1e3 * (time.thread_time() - start))
    return least


def before_and_after(*sessions: ort.InferenceSession) -> str:
    """The microseconds of each, on random inputs."""
    rng = np.random.default_rng(1)
    feeds = {
        given.name: rng.normal(size=given.shape).astype("f2" if "16" in given.type else "f4")
        for given in sessions[0].get_inputs()
    }
    calls = [partial(session.run, None, feeds) for session in sessions]
    return " → ".join(f"{1e3 * ms:.0f}" for ms in least_milliseconds(calls, RUNS))
