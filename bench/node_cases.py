"""Count the node cases of the installed onnx package that `graphir run` computes.

A case counts only if an .npz file can hold all its inputs and outputs, which leaves out sequences,
optionals, strings and the types that NumPy lacks.

    Right            Each output has the expected type and shape, within the case's own tolerance.
    Off by rounding  It is right once an error of two epsilons is allowed, absolute or relative.
                     Some cases allow no absolute error in a result such as log(1 + 1e-17).
    Refused          graphir exits with status 2.
"""

import subprocess
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase
from processes import parser_for
from tables import print_head, print_row

OUTCOMES = ["Right", "Off by rounding", "Wrong", "Refused"]
EPSILONS = 2

Arrays = dict[str, Any]


def arrays_of(values: Iterable[onnx.ValueInfoProto], data: Sequence[Any]) -> Arrays | None:
    """The data by name, or None if a file cannot hold them."""
    arrays = {}
    for value, datum in zip(values, data, strict=False):
        if not value.type.HasField("tensor_type"):
            return None
        is_proto = isinstance(datum, onnx.TensorProto)
        array = numpy_helper.to_array(datum) if is_proto else np.asarray(datum)
        if array.dtype.kind not in "biufc" or array.dtype.type.__module__ != "numpy":
            return None
        arrays[value.name] = array
    return arrays


def judge(actual: Any, expected: Any, case: TestCase) -> str:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return "Wrong"
    if expected.dtype.kind in "biu":
        return "Right" if np.array_equal(actual, expected) else "Wrong"
    if np.allclose(actual, expected, case.rtol, case.atol, equal_nan=True):
        return "Right"
    rounding = EPSILONS * float(np.finfo(expected.dtype).eps)
    is_near = np.allclose(actual, expected, max(case.rtol, rounding), rounding, equal_nan=True)
    return "Off by rounding" if is_near else "Wrong"


def outcome_of(case: TestCase, graphir: Path, folder: Path) -> tuple[str, str] | None:
    """One of OUTCOMES with the message or the output behind it, or None if it does not count."""
    assert case.model
    assert case.data_sets
    model, given, found = (folder / name for name in ("model.onnx", "in.npz", "out.npz"))
    model.write_bytes(case.model.SerializeToString())
    outcomes = []
    for input_data, output_data in case.data_sets:
        inputs = arrays_of(case.model.graph.input, input_data)
        expected = arrays_of(case.model.graph.output, output_data)
        if inputs is None or expected is None:
            return None
        np.savez(given, **inputs)
        command = [graphir, "run", model, "--inputs", given, "-o", found]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        if done.returncode != 0:
            return "Refused" if done.returncode == 2 else "Wrong", done.stderr.strip()
        with np.load(found) as actual:
            outcomes += [(judge(actual[name], expected[name], case), name) for name in expected]
    return max(outcomes, key=lambda outcome: OUTCOMES.index(outcome[0]))


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", default="", help="a part of a case's name")
    parser.add_argument("--list", action="store_true", help="name every case that is not right")
    args = parser.parse_args()

    with warnings.catch_warnings(action="ignore"):  # Some cases overflow on purpose.
        cases = [case for case in collect_testcases() if args.only in case.name]
    counts = Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            if result := outcome_of(case, args.graphir, Path(folder)):
                outcome, cause = result
                counts[outcome] += 1
                if outcome == "Wrong" or (outcome != "Right" and args.list):
                    print(f"{outcome}: {case.name}: {cause}")
    print_head("ONNX", "Node cases", "Of plain arrays", *OUTCOMES)
    figures = len(cases), counts.total(), *(counts[outcome] for outcome in OUTCOMES)
    print_row(onnx.__version__, *(f"{figure:,}" for figure in figures))


if __name__ == "__main__":
    main()
