"""Runs the graphir command, and ONNX Runtime as the judge of what it wrote.

The command is $GRAPHIR, or else build/bin/graphir.
"""

import contextlib
import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

ROOT = Path(__file__).resolve().parents[2]
GRAPHIR = Path(os.environ.get("GRAPHIR", ROOT / "build/bin/graphir")).resolve()

# The size that random inputs have along each symbolic dimension.
SYMBOL_SIZE = 3


def graphir(*arguments, status=0, **options):
    result = subprocess.run(
        [GRAPHIR, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
        check=False,
        **options,
    )
    assert result.returncode == status, result.stderr
    return result


def refusal(*arguments, **options):
    """The message of a command that must exit 2 and leave the folder as it was."""
    before = folder_contents()
    result = graphir(*arguments, status=2, **options)
    assert folder_contents() == before
    return result.stderr


def folder_contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def save(model, path="in.onnx"):
    Path(path).write_bytes(model.SerializeToString())
    return path


def optimise(model, *arguments):
    graphir("opt", save(model), "-o", "out.onnx", "--verify-each", *arguments)
    return onnx.load("out.onnx")


def optimise_checked(model, *arguments):
    """Holds the run to the promise that each of its rewrites was checked, and passed."""
    after = optimise(model, *arguments, "--report", "report.json")
    for each in read_report()["passes"]:
        assert each["checks"]["failed"] == each["checks"]["unchecked"] == 0, each
    return after


def read_report(path="report.json"):
    return json.loads(Path(path).read_text())


def report_of_pass(name):
    return next(entry for entry in read_report()["passes"] if entry["name"] == name)


def explanation(model, *arguments):
    result = graphir("opt", save(model), "-o", "out.onnx", "--explain", *arguments)
    return result.stdout + result.stderr


def parse(text, opset=17, ir_version=10):
    """A model from ONNX's own text syntax. Functions go in the domain `local`."""
    imports = f'"": {opset}' + (', "local": 1' if "local." in text else "")
    return onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{imports}]>{text}")


def function(text, opset=17):
    return f'<domain: "local", opset_import: ["": {opset}, "local": 1]> {text}'


def with_initializers(model, arrays):
    for name, array in arrays.items():
        model.graph.initializer.append(numpy_helper.from_array(np.array(array), name))
    return model


def all_nodes(model):
    pending = [model.graph, *model.functions]
    while pending:
        for node in pending.pop().node:
            yield node
            pending += [a.g for a in node.attribute if a.HasField("g")]


def operators(model):
    """Counts operators other than Constant, in regions and functions too."""
    return Counter(
        f"{node.domain}.{node.op_type}".lstrip(".")
        for node in all_nodes(model)
        if node.op_type != "Constant"
    )


def opset_of(model):
    return next(entry.version for entry in model.opset_import if entry.domain == "")


def run(model, feeds, *, trusts_shapes=True):
    """Outputs by name. The runtime's own optimiser is off, so it runs what was written."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = trusts_shapes
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    session = ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    # A training BatchNormalization writes over its inputs.
    copies = {name: value.copy() for name, value in feeds.items()}
    return dict(zip(names, session.run(None, copies), strict=True))


def random_feeds(model, **given):
    """Seeded values in [-3, 3) for each input that is not given and has no default."""
    rng = np.random.default_rng(0)
    skipped = {tensor.name for tensor in model.graph.initializer} | set(given)
    feeds = {name: np.asarray(value) for name, value in given.items()}
    for value in model.graph.input:
        if value.name not in skipped:
            tensor = value.type.tensor_type
            shape = [d.dim_value or SYMBOL_SIZE for d in tensor.shape.dim]
            dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            feeds[value.name] = rng.uniform(-3, 3, shape).astype(dtype)
    return feeds


def assert_same_results(before, after, tolerance=0.0, **given):
    """`after` is valid ONNX and computes what `before` does, by default exactly."""
    onnx.checker.check_model(after, full_check=True)
    assert_same_outputs(before, after, random_feeds(before, **given), tolerance, tolerance)


def assert_same_or_an_error(before, after, tolerance, **feeds):
    """All that is promised for inputs that break the declared shapes."""
    expected = run(before, feeds, trusts_shapes=False)
    with contextlib.suppress(Fail, InvalidArgument, RuntimeException):
        for name, value in run(after, feeds, trusts_shapes=False).items():
            np.testing.assert_allclose(value, expected[name], tolerance, tolerance, strict=True)


def assert_same_outputs(before, after, feeds, rtol, atol):
    expected, actual = run(before, feeds), run(after, feeds)
    assert list(actual) == list(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(
            actual[name], value, rtol=rtol, atol=atol, err_msg=name, strict=True
        )


def evaluate(model, **feeds):
    """The outputs of `graphir run`, in the model's order."""
    np.savez("in.npz", **feeds)
    graphir("run", save(model), "--inputs", "in.npz", "-o", "out.npz")
    with np.load("out.npz") as outputs:
        return [outputs[output.name] for output in model.graph.output]


def refusal_of_run(model, **feeds):
    np.savez("in.npz", **feeds)
    return refusal("run", save(model), "--inputs", "in.npz", "-o", "out.npz")
