"""Runs quantize and to-float16, and holds the errors that they report to ONNX Runtime's."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from harness import graphir, operators, parse, read_report, run, save, with_initializers


def normal(*shape, deviation=1.0, seed=0):
    return np.random.default_rng([seed, *shape]).normal(0, deviation, shape).astype("f")


def model_of(text, opset=21, **arrays):
    """An array that is given as a shape gets random weights."""
    weights = {
        name: normal(*each, deviation=0.2, seed=seed) if isinstance(each, tuple) else each
        for seed, (name, each) in enumerate(arrays.items())
    }
    return with_initializers(parse(text, opset), weights)


def error_of(actual, exact):
    return float(np.linalg.norm(np.float64(actual) - exact) / np.linalg.norm(np.float64(exact)))


def run_optimised(path, feeds):
    """The first output, and the operators that the runtime has made of the model."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "kernels.onnx"
    options.intra_op_num_threads = 1
    result = ort.InferenceSession(path, options).run(None, feeds)[0]
    return result, operators(onnx.load("kernels.onnx"))


def compress(model, passes, feeds, *arguments, output="out.onnx"):
    """Returns the report of the last pass that approximated, or else of the last of all."""
    if feeds is not None:
        np.savez("calibration.npz", **feeds)
        arguments += ("--inputs", "calibration.npz")
    arguments += ("--passes", passes, "--report", "report.json", "--verify-each")
    graphir("opt", save(model), "-o", output, *arguments)
    if output.endswith(".onnx"):
        onnx.checker.check_model(output, full_check=True)
    rows = read_report()["passes"]
    return [row for row in rows if row["name"] in ("quantize", "to-float16")][-1]


def reported_error(report):
    return max(output["relative_error"] for output in report["deviations"]["outputs"])


def reasons(report):
    return "\n".join(refused["message"] for refused in report["refusals"])


def assert_compresses(model, passes, feeds, most_error, *arguments):
    """Returns the operators that were written, and those that the runtime runs."""
    report = compress(model, passes, feeds, *arguments)
    exact = run(model, feeds)["y"]
    plain = run("out.onnx", feeds)["y"]
    optimised, kernels = run_optimised("out.onnx", feeds)
    assert (plain.dtype, plain.shape) == (exact.dtype, exact.shape)
    assert 0 < reported_error(report) < most_error
    assert error_of(optimised, exact) < most_error
    # A sum that differs in its last digit may be rounded to another step.
    assert error_of(plain, exact) == pytest.approx(reported_error(report), rel=0.2)
    return operators(onnx.load("out.onnx")), kernels
