"""Time whole processes on models of growing size: graphir, its peers, and onnx's load and save.

The models are those of blocks.py. graphir runs its default passes for `onnxruntime`, with its
checks, and must fuse every GELU and layer norm. A cell has the wall time and the peak memory of the
fastest run. The tools take turns, so that a busy spell of the machine slows all.
"""

import argparse
import json
import tempfile
from pathlib import Path

from blocks import BLOCK, write_blocks
from optimisers import FLOOR, PEERS, peer_command, versions
from processes import Command, Cost, measure, parser_for
from tables import print_head, print_row

OURS = "graphir"
RUNTIME = "ONNX Runtime"

# By a tool's name, then by the number of nodes.
Costs = dict[str, dict[int, Cost]]


def command(name: str, graphir: Path, source: Path) -> Command:
    result = source.with_name("out.onnx")
    result.unlink(missing_ok=True)
    if name == OURS:
        return [graphir, "opt", source, "-o", result, "--target", "onnxruntime"]
    return peer_command(name, source, result)


def require_fusions(graphir: Path, source: Path) -> None:
    """A run that leaves the formulas as they are would be fast for the wrong reason."""
    blocks = write_blocks(1000, source) // len(BLOCK)
    report = source.with_suffix(".json")
    measure([*command(OURS, graphir, source), "--report", report])
    operators = json.loads(report.read_text())["after"]["operators"]
    for kind in "Gelu", "LayerNormalization":
        if sum(count for name, count in operators.items() if name.endswith(kind)) != blocks:
            raise SystemExit(f"expected {blocks} of {kind}, found {operators}")


def measure_all(args: argparse.Namespace, source: Path) -> Costs:
    costs: Costs = {name: {} for name in (OURS, FLOOR, *(PEERS if args.peers else [RUNTIME]))}
    for size in sorted(args.nodes):
        nodes = write_blocks(size, source)
        for _ in range(args.runs):
            for name, own in costs.items():
                too_slow = any(cost.seconds > args.patience for cost in own.values())
                if too_slow and name in PEERS:
                    continue
                cost = measure(command(name, args.graphir, source))
                own[nodes] = min(cost, own.get(nodes, cost))
    return costs


def ratios(ours: Cost, theirs: Cost | None) -> str:
    if theirs is None:
        return ""
    return f"{ours.seconds / theirs.seconds:.2f}, {ours.mebibytes / theirs.mebibytes:.2f}"


def print_table(costs: Costs) -> None:
    ours = costs[OURS]
    print_head("Nodes", *(f"{size:,}" for size in ours))
    for name, own in costs.items():
        print_row(name, *(own.get(size, "") for size in ours))
    for label, name in ("load and save", FLOOR), (RUNTIME, RUNTIME):
        print_row(f"graphir ÷ {label}", *(ratios(ours[n], costs[name].get(n)) for n in ours))


def draw(costs: Costs, path: Path) -> None:
    # Only this needs more than the tests do.
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"] = "none"
    rcParams["svg.hashsalt"] = "graphir"
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, own in costs.items():
        style = {OURS: "ko-", FLOOR: "k:"}.get(name, ".-")
        axes.loglog(list(own), [cost.seconds for cost in own.values()], style, label=name)
    axes.set(xlabel="Nodes", ylabel="Seconds, whole process")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.grid(color="0.9")
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peers", action="store_true", help="all, and not only ONNX Runtime")
    parser.add_argument(
        "--patience", type=float, default=5, help="a peer is dropped once it took more seconds"
    )
    parser.add_argument("--chart", type=Path, help="an .svg file to draw")
    args = parser.parse_args()

    print(versions())
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "blocks.onnx")
        require_fusions(args.graphir, source)
        costs = measure_all(args, source)
    print_table(costs)
    if args.chart:
        draw(costs, args.chart)


if __name__ == "__main__":
    main()
