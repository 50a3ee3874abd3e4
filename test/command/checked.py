"""Holds a run to the promise that each of its rewrites was checked, and passed."""

import json
from pathlib import Path

from harness import optimise


def optimise_checked(model, *arguments):
    after = optimise(model, *arguments, "--report", "report.json")
    for each in json.loads(Path("report.json").read_text())["passes"]:
        assert each["checks"]["failed"] == each["checks"]["unchecked"] == 0, each
    return after
