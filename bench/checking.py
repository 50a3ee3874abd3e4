"""Time `graphir opt --opset 23` with its checks of each rewrite and without, as whole processes.

Besides the given models it takes three that it writes: many sites that are alike, one site with
large tensors, and one site with many nodes. A cell has the wall time and the peak memory of the
fastest run.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import fused_sites
import onnx
import recurrent
from blocks import write_blocks
from peers import TITLES
from processes import least_costs, measure, parser_for
from tables import print_head, print_row


def written_models(path: Path, scale: float) -> Iterator[tuple[str, Path]]:
    nodes = write_blocks(round(scale * 100_000), path)
    yield f"Blocks, {nodes:,} nodes", path
    tokens = round(scale * 1500)
    inputs = ", ".join(f"T[3,{tokens},512] {name}" for name in "qkv")
    onnx.save(fused_sites.model_of(inputs, fused_sites.PLAIN, "float"), path)
    yield f"Attention over {tokens:,} tokens", path
    steps = round(scale * 1000)
    onnx.save(recurrent.model_of(recurrent.GRU, recurrent.unrolled, steps), path)
    yield f"A GRU unrolled for {steps:,} steps", path


def compare(title: str, model: Path, graphir: Path, runs: int, folder: Path) -> None:
    command = [str(graphir), "opt", str(model), "-o", str(folder / "out.onnx"), "--opset", "23"]
    report = folder / "report.json"
    measure([*command, "--report", report])
    checked = sum(each["checks"]["passed"] for each in json.loads(report.read_text())["passes"])
    off, on = least_costs([[*command, "--check", "off"], command], runs)
    print_row(title, f"{checked:,}", off, on, f"{on.seconds / off.seconds:.1f}")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="of the models that it writes")
    args = parser.parse_args()

    print_head("Model", "Rewrites checked", "Checks off", "Checks on", "Ratio of times")
    with tempfile.TemporaryDirectory() as folder:
        for model in args.models:
            title = TITLES.get(model.stem, model.stem)
            compare(title, model, args.graphir, args.runs, Path(folder))
        for title, model in written_models(Path(folder, "model.onnx"), args.scale):
            compare(title, model, args.graphir, args.runs, Path(folder))


if __name__ == "__main__":
    main()
