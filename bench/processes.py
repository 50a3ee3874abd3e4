"""What one run of a command costs, and the command line that the benchmarks share."""

import argparse
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

Command = Sequence[str | Path]


class CommandError(Exception):
    pass


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float  # By the wall clock.
    mebibytes: float  # Resident, at the peak.

    def __str__(self) -> str:
        return f"{self.seconds:.{2 if self.seconds < 10 else 1}f} s, {self.mebibytes:.0f} MiB"


def measure(command: Command) -> Cost:
    """GNU time starts the process, as a child of Python would inherit its peak."""
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "%M", *command], capture_output=True, text=True, check=False
    )
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise CommandError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-1000:]}")
    return Cost(seconds, int(done.stderr.split()[-1]) / 1024)


def least_costs(commands: Sequence[Command], runs: int) -> list[Cost]:
    """The fastest run of each. They take turns, so that a busy spell of the machine slows all."""
    rounds = [[measure(command) for command in commands] for _ in range(runs)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    """It has the option `--graphir`. The other programs of a build lie beside that one."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--graphir", type=Path, default=ROOT / "build/bin/graphir")
    return parser
