"""The benchmarks that need no more packages than the tests do still run, at a tiny size."""

import shutil
import subprocess
import sys

import pytest
from harness import GRAPHIR, ROOT


@pytest.mark.skipif(not shutil.which("time"), reason="it needs GNU time")
@pytest.mark.parametrize(
    ("command", "row"),
    [
        ("whole_process.py --nodes 210 --runs 1", "| graphir ÷ ONNX Runtime |"),
        ("checking.py --scale 0.01 --runs 1", "| A GRU unrolled for 10 steps | 1 |"),
        ("simplifications.py", "| `MaxPool` |"),
    ],
    ids=["whole_process", "checking", "simplifications"],
)
def test_a_benchmark_prints_its_table(command, row):
    script, *flags = command.split()
    arguments = [sys.executable, ROOT / "bench" / script, "--graphir", GRAPHIR, *flags]
    assert row in subprocess.check_output(arguments, encoding="utf-8")
