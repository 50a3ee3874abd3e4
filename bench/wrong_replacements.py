"""Count how many wrong replacements the check stops. mutants/main.cc plants and judges them.

The built-in passes and conversions run on the exports in archive/models, and on the models that
test/fuzz/seeds.py collects from the tests and examples. Of the ONNX models that have the same set
of operators, only the first is taken. FOLDER receives those models, and is reused if it exists.

A mutant that passes is run beside the true replacement on hundreds of other inputs, and is
equivalent if they agree to 16 epsilons. Those inputs are of the check's own kinds, so a slip that
needs another kind is miscounted as equivalent.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from peers import operators_of
from processes import ROOT, parser_for
from tables import print_head, print_row

KINDS = {
    "operator": "An operator",
    "constant": "A constant",
    "attribute": "An attribute",
    "operand": "An operand",
    "all": "All",
}


def corpus(folder: Path, graphir: Path) -> list[Path]:
    if not folder.exists():
        command = [sys.executable, str(ROOT / "test/fuzz/seeds.py"), str(folder)]
        environment = os.environ | {"GRAPHIR": str(graphir.resolve())}
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    distinct: dict[frozenset[str], Path] = {}
    for path in sorted(folder.glob("onnx/*")):
        try:
            model = onnx.load_from_string(path.read_bytes())
        except DecodeError:
            continue  # Some tests give the command broken files.
        distinct.setdefault(frozenset(operators_of(model.graph)), path)
    exports = sorted(ROOT.glob("archive/models/*.onnx"))
    return [*exports, *distinct.values(), *sorted(folder.glob("circle/*"))]


def print_summary(output: str, models: int) -> None:
    def counts_of(kind: str) -> list[int]:
        found = re.search(rf"(?m)^{kind}(?:, of \d+ rules)?((?: +\d+){{4}})$", output)
        return list(map(int, found[1].split())) if found else [0] * 4

    print_head("Changed", "Refuted", "Cannot be run or checked", "Equivalent", "Survived")
    for kind, title in KINDS.items():
        print_row(title, *(f"{count:,}" for count in counts_of(kind)))
    refuted, unrunnable, _, survived = counts_of("all")
    wrong = refuted + unrunnable + survived
    (rules,) = re.findall(r"all, of (\d+) rules", output)
    share, share_that_run = 1 - survived / wrong, refuted / (refuted + survived)
    print(f"\n{rules} rules fire on {models:,} models. Of {wrong:,} wrong mutants, the check stops")
    print(f"{share:.1%}, and {share_that_run:.1%} of those that run.")
    print(*re.findall(r"(?m)^SURVIVED: .*", output), sep="\n")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only each nth model")
    parser.add_argument("--log", type=Path, help="for the counts by rule, and equivalent mutants")
    args = parser.parse_args()

    models = corpus(args.folder, args.graphir)[:: args.every]
    program = args.graphir.with_name("graphir_bench_mutants")
    done = subprocess.run(
        [program, *models], stdout=subprocess.PIPE, text=True, errors="replace", check=False
    )
    if args.log:
        args.log.write_text(done.stdout)
    if done.returncode != 0:
        sys.exit(f"{program} ended with status {done.returncode}, after:\n{done.stdout[-500:]}")
    print_summary(done.stdout, len(models))


if __name__ == "__main__":
    main()
