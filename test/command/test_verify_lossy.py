"""`verify --min-cosine` and `--tolerance`, against the same measures of ONNX Runtime's results."""

import numpy as np
import pytest
import tflite
from harness import graphir, parse, refusal, run, save
from tflite import normal


def model(body, name):
    text = f"g (float[n, 64] x) => (float[n, ?] y) <float k = {{16}}> {{ {body} }}"
    return save(parse(text), f"{name}.onnx")


def exact_and_rounded():
    rounded = "m = Mul(x, k)  r = Round(m)  c = Clip(r, , big)  y = Div(c, k)"
    big = "big = Mul(k, k)  "
    return model("y = Identity(x)", "exact"), model(big + rounded, "rounded")


def test_the_bounds_are_those_of_the_runtimes_results():
    files, x = exact_and_rounded(), normal(2, 64)
    np.savez("in.npz", x=x)
    a, b = (run(file, {"x": x})["y"].ravel().astype(float) for file in files)
    cosine = a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    error = abs(a - b).max() / abs(a).max()
    command = "verify", *files, "--inputs", "in.npz"
    text = graphir(*command, "--min-cosine", cosine - 1e-9, "--tolerance", error * 1.001).stdout
    assert f"{error:.2e}  {cosine:.6f}  agrees" in text
    assert "cosine is below" in graphir(*command, "--min-cosine", cosine + 1e-9, status=1).stdout
    both = "--min-cosine", 0.9, "--tolerance", error * 0.999
    assert "error is above" in graphir(*command, *both, status=1).stdout


def test_made_up_inputs_stay_clear_of_where_a_lossy_model_saturates():
    files = exact_and_rounded()
    graphir("verify", *files, status=1)
    # Half a step of 1/16, against inputs of which some exceed 2.
    graphir("verify", *files, "--tolerance", 1 / 64, "--min-cosine", 0.999)


@pytest.mark.parametrize(
    "body", ["y = Sqrt(x)", "y = Sub(x, x)", "y = Concat<axis = 1>(x, x)", "y = Neg(x)"]
)
def test_nan_zeros_and_other_shapes_are_within_no_budget(body):
    files = model("y = Identity(x)", "a"), model(body, "b")
    graphir("verify", *files, "--min-cosine", 0.1, status=1)
    graphir("verify", *files, "--tolerance", 0.9, "--dump-failed", "failed", status=1)


def test_a_zero_point_does_not_make_results_look_alike():
    for name, operator in (("a", "MAXIMUM"), ("b", "MINIMUM")):
        built, main = tflite.start()
        fields = {"quantization": tflite.quantisation(zero_point=128)}
        inputs = [main.input(np.uint8([0, 0]), **fields) for _ in range(2)]
        main.returns(main.op(operator, inputs, [main.tensor((2,), "uint8", **fields)]))
        tflite.save(built, f"{name}.tflite")
    np.savez("in.npz", t0=np.uint8([130, 131]), t1=np.uint8([126, 125]))
    command = "verify", "a.tflite", "b.tflite", "--inputs", "in.npz", "--min-cosine", 0.9
    assert "-1.000000" in graphir(*command, status=1).stdout


def test_what_cannot_be_judged_is_refused():
    files = exact_and_rounded()
    assert "from -1 to 1" in refusal("verify", *files, "--min-cosine", 99)
    assert "at least 0" in refusal("verify", *files, "--tolerance", "nan")
    undefined = model("z = Sub(x, x)  y = Div(z, z)", "undefined")
    assert "shows nothing" in refusal("verify", undefined, undefined, "--tolerance", 1)
