"""Time each stage alone, inside the process, on a chain of 12-node blocks.

This runs the benchmarks of scaling.cc. `legalize` decomposes a LayerNormalization and an Erf in
each block, and `partition` makes two parts of each.
"""

import json
import subprocess

from processes import parser_for
from tables import print_head, print_row

# By their names in scaling.cc.
STAGES = {
    "Import": "Import",
    "Infer": "Inference",
    "MatchAndFuse": "`fuse-gelu`",
    "Dce": "`dce`",
    "Legalizing": "`legalize`",
    "Partitioning": "`partition`",
    "Export": "Export",
}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", choices=[10_000, 100_000])
    parser.set_defaults(nodes=[10_000, 100_000])
    args = parser.parse_args()

    print_head("Nodes", *STAGES.values())
    for nodes in args.nodes:
        flags = [
            f"--benchmark_filter=^({'|'.join(STAGES)})/{nodes}(/|$)",
            "--benchmark_format=json",
        ]
        output = subprocess.check_output([args.graphir.with_name("graphir_bench"), *flags])
        runs = json.loads(output)["benchmarks"]
        milliseconds = {run["name"].split("/")[0]: run["real_time"] for run in runs}
        print_row(f"{nodes:,}", *(f"{milliseconds[stage]:,.1f} ms" for stage in STAGES))


if __name__ == "__main__":
    main()
