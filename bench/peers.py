"""Compare graphir with other optimisers: nodes left, fusions, time taken and latency.

Each NAME.onnx needs inputs in NAME.npz, as fetch_models.py writes them. The latency is that of the
first row of the inputs in ONNX Runtime, with its own optimiser on. The original is measured in two
sessions, which shows the noise. Each result is also compared with the original on all rows, and
one that fails to run or is wrong gets no figures.

The counts of fused operators include the small exports in archive/models. A model for which a tool
has no right result counts there as it was.
"""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from latency import batches, inputs_of, least_milliseconds, session_of
from optimisers import PEERS, TRANSFORMER_PEERS, peer_command, versions
from processes import ROOT, Command, measure, parser_for
from tables import print_head, print_row

SETTINGS = ["", "--opset 23", "--target onnxruntime"]
ORIGINAL, AGAIN = "Original", "Original, again"
TITLES = {"minilm": "MiniLM", "vit": "ViT", "gpt2": "GPT-2"}
# By the ends of their operators' names, such as those of SkipLayerNormalization and BiasGelu.
FUSIONS = {
    "Attention": ("Attention",),
    "Rotary": ("RotaryEmbedding",),
    "Norms": ("LayerNormalization", "RMSNormalization"),
    "GELU": ("Gelu",),
    "GRU, LSTM": ("GRU", "LSTM"),
}
# Of the largest output. This is ten roundings of float16, which one of the small models uses.
TOLERANCE = 1e-2


@dataclass
class Result:
    operators: Counter[str]
    seconds: float | None
    error: float
    milliseconds: float = 0

    def __str__(self) -> str:
        taken = "" if self.seconds is None else f" · {self.seconds:.1f} s"
        return f"{self.operators.total()}{taken} · {self.milliseconds:.1f} ms"


# By a tool's name. It is None where the tool has no right result.
Results = dict[str, Result | None]


def operators_of(graph: onnx.GraphProto) -> Counter[str]:
    """Constants do not count: whether one is a node or an initializer costs nothing."""
    own = Counter(node.op_type for node in graph.node if node.op_type != "Constant")
    nested = (a.g for node in graph.node for a in node.attribute if a.HasField("g"))
    return sum(map(operators_of, nested), own)


def commands(graphir: Path, source: Path, result: Path) -> Iterator[tuple[str, Command]]:
    for flags in SETTINGS:
        name = f"graphir `{flags}`" if flags else "graphir"
        yield name, [graphir, "opt", source, "-o", result, *flags.split()]
    for name in PEERS | TRANSFORMER_PEERS:
        yield name, peer_command(name, source, result)


def compare(source: Path, graphir: Path, runs: int, result: Path) -> Results:
    feeds = inputs_of(source)
    expected = session_of(source).run(None, feeds)[0]
    results: Results = {}
    timed: list[tuple[Result, Any]] = []

    def judge(path: Path, seconds: float | None) -> Result:
        session = session_of(path)
        error = np.abs(session.run(None, feeds)[0] - expected).max() / np.abs(expected).max()
        if not error <= TOLERANCE:
            raise ValueError(f"its output is off by {error:.0e} of the largest value")
        graph = onnx.load(path, load_external_data=False).graph
        timed.append((Result(operators_of(graph), seconds, error), session))
        return timed[-1][0]

    for name in ORIGINAL, AGAIN:
        results[name] = judge(source, None)
    for name, command in commands(graphir, source, result):
        result.unlink(missing_ok=True)
        try:
            results[name] = judge(result, measure(command).seconds)
        except Exception as error:  # ONNX Runtime's errors have no narrower base.
            print(f"{name} on {source.name}: {str(error)[-300:]}", file=sys.stderr)
            results[name] = None
    calls = [partial(session.run, None, batches(feeds, 1)[0]) for _, session in timed]
    for (each, _), ms in zip(timed, least_milliseconds(calls, runs), strict=True):
        each.milliseconds = ms
    return results


def print_costs(models: dict[str, Results]) -> None:
    names = list(next(iter(models.values())))
    print_head("Nodes · optimising · latency", *models)
    for name in names:
        print_row(name, *(results[name] or "Fails" for results in models.values()))
    print_head("Error, of the largest output", *models)
    for name in names[2:]:
        own = (results[name] for results in models.values())
        print_row(name, *(f"{result.error:.0e}" if result else "" for result in own))


def print_fusions(models: list[Results]) -> None:
    print_head(f"In {len(models)} models", "Nodes", *FUSIONS, "Failures")
    for name in (name for name in models[0] if name != AGAIN):
        kept = (results[name] or results[ORIGINAL] for results in models)
        total = sum((result.operators for result in kept if result), Counter[str]())
        fused = (sum(n for op, n in total.items() if op.endswith(e)) for e in FUSIONS.values())
        failures = sum(results[name] is None for results in models)
        print_row(name, f"{total.total():,}", *fused, failures)


def compare_all(args: argparse.Namespace, result: Path) -> None:
    given = {
        TITLES.get(model.stem, model.stem): compare(model, args.graphir, args.runs, result)
        for model in args.models
    }
    if given:
        print_costs(given)
    small = sorted(ROOT.glob("archive/models/*.onnx"))
    print_fusions([*given.values(), *(compare(each, args.graphir, 0, result) for each in small)])


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=10)
    args = parser.parse_args()
    print(versions())
    with tempfile.TemporaryDirectory() as folder:
        compare_all(args, Path(folder, "result.onnx"))


if __name__ == "__main__":
    main()
