"""I-ViT's operators: against their authors' values, finite differences and ONNX Runtime."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import GRAPHIR, ROOT, evaluate, graphir, optimise, refusal, refusal_of_run, run, save
from onnx import helper, numpy_helper

OPERATORS = ["ShiftMax", "ShiftGELU", "ILayerNorm"]
VECTORS = sorted((ROOT / "test/data/ivit").glob("*.npz"))


def model_of(op, feeds, outputs, opset=17, domain="graphir", **attributes):
    """One node, whose inputs are `feeds` in order. `outputs` gives ranks by name."""
    element = helper.np_dtype_to_tensor_dtype(feeds["x"].dtype)

    def info(name, rank, element=element):
        return helper.make_tensor_value_info(name, element, [None] * rank)

    graph = helper.make_graph(
        [helper.make_node(op, list(feeds), list(outputs), domain=domain, **attributes)],
        "main",
        [info(k, v.ndim, helper.np_dtype_to_tensor_dtype(v.dtype)) for k, v in feeds.items()],
        [info(name, rank) for name, rank in outputs.items() if name],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("graphir", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=8)


def forward(op, feeds, **options):
    return model_of(op, feeds, {"y": feeds["x"].ndim, "out_scale": 1}, **options)


def backward(op, feeds, dy, **attributes):
    outputs = {"dx": dy.ndim} | ({"dgamma": 1, "dbeta": 1} if op == "ILayerNorm" else {})
    feeds = {"dy": dy} | feeds
    return evaluate(model_of(op + "Grad", feeds, outputs, **attributes), **feeds)


def feeds_for(op, x, scale=0.05, dtype=np.float64):
    rng = np.random.default_rng(1)
    feeds = {"x": x, "scale": scale}
    if op == "ILayerNorm":
        width = np.shape(x)[-1]
        feeds["gamma"] = rng.uniform(0.5, 2, width) * rng.choice([-1, 1], width)
        feeds["beta"] = rng.normal(size=width)
    return {name: np.asarray(value, dtype) for name, value in feeds.items()}


def read_vector(path):
    golden = np.load(path)
    op = next(op for op in OPERATORS if path.stem.startswith(op.lower()))
    feeds = {key: golden[key] for key in ("x", "scale", "gamma", "beta") if key in golden}
    bits = {"bits": int(golden["bits"])} if "bits" in golden else {}
    return golden, op, feeds, bits


def gaussian(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def export(model):
    exported = optimise(model, "--passes", "none")
    onnx.checker.check_model(exported, full_check=True)
    return exported


def assert_runtime_agrees(exported, feeds):
    expected = evaluate(exported, **feeds)
    for actual, value in zip(run(exported, feeds).values(), expected, strict=True):
        np.testing.assert_array_equal(actual, value, strict=True)


@pytest.mark.parametrize("path", VECTORS, ids=lambda path: path.stem)
def test_the_authors_values(path):
    golden, op, feeds, bits = read_vector(path)
    model = forward(op, feeds, **bits)
    for results in (evaluate(model, **feeds), run(export(model), feeds).values()):
        for key, actual in zip(("y", "out_scale"), results, strict=True):
            np.testing.assert_array_equal(actual, golden[key], strict=True)
    gradients = backward(op, feeds, golden["dy"], **bits)
    for key, actual in zip(("dx", "dgamma", "dbeta"), gradients, strict=False):
        # Sums of a few dozen float64 terms, in another order.
        np.testing.assert_allclose(actual, golden[key], rtol=0, atol=1e-12 * abs(golden[key]).max())


@pytest.mark.parametrize(
    ("op", "exact", "attributes"),
    [
        ("ShiftMax", "Softmax", {}),
        ("ShiftGELU", "Gelu", {}),
        ("ILayerNorm", "LayerNormalization", {"epsilon": 0.0}),
    ],
)
def test_exact_gradients_match_finite_differences(op, exact, attributes):
    feeds = feeds_for(op, 2 * gaussian(3, 5))
    dy = gaussian(1, 3, 5)[0]
    gradients = backward(op, feeds, dy, gradient="exact")
    del feeds["scale"]
    # Central differences err by step² and by 1e-16 / step: about 1e-10 each.
    step = 1e-5
    for name, gradient in zip(feeds, gradients, strict=True):
        # One run takes every nudge of one input, along a new first axis.
        shape = feeds[name].shape
        nudges = step * np.eye(gradient.size).reshape(-1, *[1] * (2 - len(shape)), *shape)
        nudges = np.concatenate([nudges, -nudges])
        nudged = feeds | {"x": np.tile(feeds["x"], (len(nudges), 1, 1))}
        nudged[name] = feeds[name] + nudges
        (y,) = evaluate(model_of(exact, nudged, {"y": 3}, 20, "", **attributes), **nudged)
        up, down = (y * dy).sum(axis=(1, 2)).reshape(2, *shape)
        np.testing.assert_allclose(gradient, (up - down) / (2 * step), rtol=0, atol=1e-8)


def test_a_constant_row_has_an_exact_gradient_of_zero():
    feeds = feeds_for("ILayerNorm", np.full((1, 3), 0.1))
    dx, dgamma, dbeta = backward("ILayerNorm", feeds, np.ones((1, 3)), gradient="exact")
    assert (dx.tolist(), dgamma.tolist(), dbeta.tolist()) == ([[0] * 3], [0] * 3, [1] * 3)


@pytest.mark.parametrize("op", OPERATORS)
def test_float32_is_float64_rounded_once(op):
    narrow = feeds_for(op, 2 * gaussian(4, 19), dtype=np.float32)
    wide = {name: value.astype(np.float64) for name, value in narrow.items()}
    results = [
        evaluate(forward(op, feeds), **feeds) + backward(op, feeds, feeds["x"][::-1])
        for feeds in (narrow, wide)
    ]
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_array_equal(actual, expected.astype(np.float32), strict=True)


@pytest.mark.parametrize("op", OPERATORS)
@pytest.mark.parametrize(("dtype", "opset"), [(np.float32, 15), (np.float64, 23)])
def test_onnx_runtime_gives_the_same_bits(op, dtype, opset):
    # Rows of every size, all negative ones, ties, and what saturates.
    x = gaussian(40, 34) * np.logspace(-3, 12, 40)[:, None]
    x = np.concatenate([x, -abs(x), np.round(gaussian(40, 34) * 4) / 8, np.ones((1, 34))])
    x[[0, 1, 2], [3, 4, 5]] = [np.nan, np.inf, -np.inf]
    exported = export(forward(op, feeds_for(op, x, dtype=dtype), opset=opset))
    for scale in (2**-23, 0.001, 0.01, 0.25, 3, 1e20):
        assert_runtime_agrees(exported, feeds_for(op, x, scale, dtype))
    for shape in ((0, 3), (3, 0), (2, 1)):
        assert_runtime_agrees(exported, feeds_for(op, np.ones(shape), dtype=dtype))


@pytest.mark.parametrize("op", OPERATORS)
def test_a_nan_spoils_its_row_alone(op):
    feeds = feeds_for(op, [[1, np.nan, 2], [1, -np.inf, 2]])
    y, _ = evaluate(forward(op, feeds), **feeds)
    assert np.isnan(y[0]).all()
    assert np.isfinite(y[1]).all()


@pytest.mark.parametrize("op", OPERATORS)
def test_onnx_runtime_gives_nan_for_a_bad_scale(op):
    exported = export(forward(op, feeds_for(op, gaussian(2, 3))))
    for scale in (0, -1, np.inf, np.nan):
        assert np.isnan(run(exported, feeds_for(op, gaussian(2, 3), scale))["y"]).all()


@pytest.mark.parametrize("outputs", [{"y": 1}, {"": 1, "out_scale": 1}])
def test_outputs_may_be_left_out(outputs):
    feeds = feeds_for("ShiftGELU", gaussian(6), scale=[0.1])
    assert_runtime_agrees(export(model_of("ShiftGELU", feeds, outputs, bits=2)), feeds)


@pytest.mark.parametrize("op", OPERATORS)
def test_an_exported_file_loads_as_the_operator(op):
    feeds = feeds_for(op, gaussian(2, 8))
    exported = export(forward(op, feeds))
    first = Path("out.onnx").read_bytes()
    assert [function.name for function in exported.functions] == [op]
    assert {node.domain for node in exported.functions[0].node} == {""}
    assert "function" not in graphir("print", "out.onnx").stdout
    export(exported)
    assert Path("out.onnx").read_bytes() == first
    assert "scale must be" in refusal_of_run(exported, **feeds | {"scale": np.array(0.0)})
    assert_runtime_agrees(optimise(exported, "--opset", 21), feeds)


def test_another_function_of_the_same_name_is_the_models_own():
    feeds = feeds_for("ShiftMax", gaussian(2, 8))
    exported = export(forward("ShiftMax", feeds))
    (usual, _) = evaluate(exported, **feeds)
    exported.functions[0].attribute_proto[0].i = 4
    assert not np.array_equal(evaluate(exported, **feeds)[0], usual)
    again = export(exported)
    assert [function.attribute_proto[0].i for function in again.functions] == [4]
    assert_runtime_agrees(again, feeds)


@pytest.mark.parametrize(
    ("op", "changes", "attributes", "message"),
    [
        ("ShiftMax", {"scale": 0.0}, {}, "scale must be positive and finite, found 0"),
        ("ILayerNorm", {"scale": -1.0}, {}, "scale must be positive and finite, found -1"),
        ("ShiftGELU", {"scale": np.nan}, {}, "scale must be positive and finite"),
        ("ShiftGELU", {"scale": 1e-9}, {}, "scale must be at least 2^-23, found 1e-09"),
        ("ShiftMax", {"scale": [1.0, 1.0]}, {}, "scale must have one element, found f64[2]"),
        ("ShiftMax", {"scale": np.float32(1)}, {}, "scale must be f64[], found f32[]"),
        ("ShiftMax", {"x": 1.0}, {}, "x must have an axis"),
        ("ShiftMax", {"x": np.float16([1])}, {}, "x must be of f32 or f64, found f16[1]"),
        ("ShiftMax", {}, {"bits": 17}, "bits must be from 2 to 16, found 17"),
        ("ShiftGELU", {}, {"bits": 2**32 + 8}, "bits must be from 2 to 16"),
        ("ILayerNorm", {}, {"bits": 8}, "attribute 'bits' is not supported"),
        ("ILayerNorm", {"gamma": [1.0, 0, 1]}, {}, "gamma must not be zero, as it is in channel 1"),
        ("ILayerNorm", {"gamma": [1e-320] * 3}, {}, "beta / gamma must be finite"),
        ("ILayerNorm", {"beta": [0.0]}, {}, "beta must be f64[3], found f64[1]"),
        ("ShiftMaxGrad", {}, {"gradient": "ste"}, "'straight-through' or 'exact', found 'ste'"),
        ("ShiftGELUGrad", {"dy": [[1.0]]}, {}, "dy must be f64[2, 3], found f64[1, 1]"),
    ],
)
def test_bad_arguments_are_refused_by_run_and_by_export(op, changes, attributes, message):
    feeds = {"dy": gaussian(2, 3)} if op.endswith("Grad") else {}
    feeds |= feeds_for(op, gaussian(2, 3)) | {k: np.asarray(v) for k, v in changes.items()}
    model = model_of(op, feeds, {"y": 2}, **attributes)
    assert message in refusal_of_run(model, **feeds)
    model.graph.ClearField("input")
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in feeds.items())
    assert message in refusal("opt", save(model), "-o", "out.onnx", "--passes", "none")


def test_export_names_the_opset_that_it_needs():
    source = save(forward("ShiftMax", feeds_for("ShiftMax", gaussian(2, 3)), opset=14))
    assert "pass --opset 15" in refusal("opt", source, "-o", "out.onnx")


def example(name):
    return subprocess.check_output([GRAPHIR.with_name(name)], encoding="utf-8")


def test_the_error_example_shows_good_and_bad_cases():
    rows = [line.split() for line in example("ivit_error").splitlines()[1:]]
    assert {row[0] for row in rows[:-2]} == set(OPERATORS)
    rms = [float(row[-2]) for row in rows]
    assert 0 < min(rms) < max(rms[:-2]) < 0.02
    assert min(rms[-2:]) > 0.5


def test_the_training_example_trains_beta_only_by_the_exact_gradient():
    _, straight, exact = example("ivit_training").split("gradient = ")
    for text, trains_beta in ((straight, False), (exact, True)):
        loss, beta = np.float64(re.findall(r"loss (\S+)  beta\[0\] (\S+)", text)).T
        assert loss[-1] < loss[0] / 4
        assert beta.any() == trains_beta
