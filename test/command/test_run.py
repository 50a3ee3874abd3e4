"""`run` and `verify`: the files they read, and what they say."""

from pathlib import Path

import numpy as np
import pytest
from harness import evaluate, graphir, parse, refusal, refusal_of_run, save

NEGATE = "g (float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }"
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("array", [X, np.asfortranarray(X), X.astype(">f4")])
def test_arrays_are_read_however_numpy_stored_them(write, array):
    write("in.npz", x=array)
    graphir("run", save(parse(NEGATE)), "--inputs", "in.npz", "-o", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["y"], -X, strict=True)


def test_the_same_inputs_give_the_same_bytes():
    evaluate(parse(NEGATE), x=X)
    first = Path("out.npz").read_bytes()
    evaluate(parse(NEGATE), x=X)
    assert Path("out.npz").read_bytes() == first


def test_bad_inputs_are_named():
    model = parse(NEGATE)
    assert "expected f32[2, 3], found f64[2, 3]" in refusal_of_run(model, x=np.float64(X))
    assert 'array "x": its dtype' in refusal_of_run(model, x=np.array(["a"]))
    Path("in.npz").write_bytes(Path("in.npz").read_bytes()[:100])
    assert "in.npz: this is not" in refusal("run", "in.onnx", "--inputs", "in.npz", "-o", "o.npz")


def unary(operator):
    text = f"g (float[n, 8] x) => (float[n, 8] y) {{ h = {operator}(x) y = Exp(h) }}"
    return save(parse(text), f"{operator}.onnx")


def test_verify_exits_by_its_verdict():
    assert "agrees" in graphir("verify", unary("Relu"), unary("Relu")).stdout
    different = graphir("verify", unary("Relu"), unary("Abs"), "--input-shape", "x=5x8", status=1)
    assert "first to diverge: %h, from Abs" in different.stdout
    assert "Mystery is not supported" in refusal("verify", unary("Relu"), unary("Mystery"))
    assert "NAME=2x3" in refusal("verify", "Relu.onnx", "Abs.onnx", "--input-shape", "x=5,8")


def test_opt_counts_its_checks():
    example = Path(__file__).parents[2] / "examples/mlp.onnx"
    command = ["opt", example, "-o", "out.onnx", "--target", "webgpu", "--check"]
    assert "checks: 2 passed, 0 failed, 0 unchecked" in graphir(*command, "model").stdout
    assert "checks" not in graphir(*command, "off").stdout
