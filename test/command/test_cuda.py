"""--device cuda: on the emulated kernels, and on a GPU too where there is one."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import attention_spellings
import numpy as np
import onnx
import pytest
import test_fuse_lstm
import test_fuse_rotary
import tflite
from gru_spellings import Spelling
from harness import (
    GRAPHIR,
    ROOT,
    evaluate,
    graphir,
    operators,
    parse,
    random_feeds,
    read_report,
    refusal,
    run,
    save,
)
from test_ivit import VECTORS, forward, model_of, read_vector

EMULATED = GRAPHIR.parents[1] / "lib/libgraphir-cuda-emulated.so"
REAL = GRAPHIR.parents[1] / "lib/libgraphir-cuda.so"
MLP = ROOT / "examples/mlp.onnx"
CUDA = ("--device", "cuda")
# The repository has some of the authors' vectors, and the shared folder all.
ALL_VECTORS = sorted((ROOT / "../shared/models/ivit").glob("*.npz")) or VECTORS


@cache
def has_gpu():
    command = [GRAPHIR, "verify", MLP, MLP, *CUDA]
    env = os.environ | {"GRAPHIR_CUDA_MODULE": str(REAL)}
    result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    return "cannot use CUDA" not in result.stderr


@pytest.fixture(params=[EMULATED, REAL], ids=["emulated", "gpu"])
def module(request, monkeypatch):
    if request.param == REAL and not REAL.exists():
        pytest.skip("built without the CUDA Toolkit")
    monkeypatch.setenv("GRAPHIR_CUDA_MODULE", str(request.param))
    return request.param


@pytest.fixture
def device(module):
    if module == REAL and not has_gpu():
        pytest.skip("there is no GPU")


def on_device(model, **feeds):
    """The outputs by name, and what the command said."""
    np.savez("in.npz", **feeds)
    result = graphir("run", save(model), "--inputs", "in.npz", "-o", "out.npz", *CUDA)
    return dict(np.load("out.npz")), result.stdout


def test_the_command_links_no_cuda_library():
    libraries = subprocess.run(["ldd", GRAPHIR], capture_output=True, text=True, check=True)
    assert "libc.so" in libraries.stdout
    assert not re.search("libcu(blas|da)", libraries.stdout)


def test_without_the_backend_it_says_how_to_build_it(monkeypatch):
    monkeypatch.delenv("GRAPHIR_CUDA_MODULE", raising=False)
    Path("bin").mkdir()
    command = [shutil.copy(GRAPHIR, "bin"), "verify", MLP, MLP, *CUDA]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "-DGRAPHIR_CUDA=ON" in result.stderr


def test_a_module_that_does_not_load_is_refused(monkeypatch):
    Path("broken.so").write_text("not a library")
    monkeypatch.setenv("GRAPHIR_CUDA_MODULE", "broken.so")
    assert "does not load" in refusal("verify", MLP, MLP, *CUDA)
    graphir("verify", MLP, MLP)


@pytest.mark.usefixtures("module")
@pytest.mark.parametrize(
    "command",
    [("opt", MLP, "-o", "out.onnx"), ("verify", MLP, MLP), ("run", MLP, "-o", "out.npz")],
    ids=lambda command: command[0],
)
def test_without_a_gpu_it_refuses(command, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "found no usable NVIDIA driver and GPU" in refusal(*command, *CUDA)


@pytest.mark.usefixtures("device")
def test_opt_checks_on_the_device_and_writes_the_same_bytes():
    options = ("--opset", 20, "--check", "model")
    graphir("opt", MLP, "-o", "cpu.onnx", *options)
    text = graphir("opt", MLP, "-o", "gpu.onnx", "--report", "r.json", *options, *CUDA).stdout
    assert Path("gpu.onnx").read_bytes() == Path("cpu.onnx").read_bytes()
    assert "0 failed, 0 unchecked" in text
    assert re.search(r"fell back to the CPU.*\n +Cos +\d+ +it has no CUDA kernel", text)
    report = read_report("r.json")["device"]
    assert report["computed"].keys() >= {"Erf", "Gelu", "MatMul", "Concat"}
    assert report["fallbacks"].keys() == {"Cos", "Sin"}


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("element", ["float", "float16", "bfloat16"])
def test_verify_gives_the_error_in_the_model_s_own_type(element):
    def model(form, path):
        text = f'g ({element}[n,64] x) => ({element}[n,64] y) {{y = Gelu<approximate="{form}">(x)}}'
        return save(parse(text, opset=20), path)

    same = graphir("verify", model("none", "a.onnx"), model("none", "b.onnx"), *CUDA).stdout
    assert re.search(r"y +0\.00e\+00 +[1-9]\.\d\de-\d\d +agrees", same)
    assert "nothing fell back" in same
    if element == "float":
        graphir("verify", "a.onnx", model("tanh", "b.onnx"), *CUDA, status=1)


@pytest.mark.usefixtures("device")
def test_a_result_that_the_reference_disputes_is_not_written():
    text = "g (float[2] x) => (float[2] y) {y = RMSNormalization(x, x)}"
    np.savez("in.npz", x=np.float32([1e30, 2e30]))
    arguments = ("run", save(parse(text, opset=23)), "--inputs", "in.npz", "-o", "out.npz")
    assert "disagree" in graphir(*arguments, *CUDA, status=1).stderr
    assert not Path("out.npz").exists()


@pytest.mark.usefixtures("device")
def test_gelu_with_a_bias_and_rms_norm_agree_with_onnx_runtime():
    model = parse(
        """g (float[3,10] x, float[10] b) => (float[3,10] p, float[3,10] q, float[3,10] r) {
            p = com.microsoft.BiasGelu(x, b)
            q = com.microsoft.FastGelu(x, b)
            r = RMSNormalization(x, b)
        }""",
        opset=23,
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    feeds = random_feeds(model)
    expected = list(run(model, feeds).values())
    outputs, report = on_device(model, **feeds)
    assert "nothing fell back" in report
    for results in (evaluate(model, **feeds), [outputs[name] for name in "pqr"]):
        np.testing.assert_allclose(results, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("seed", range(8))
def test_a_fused_gru_is_checked_on_the_device(seed):
    source = save(Spelling.random(seed).model())
    graphir("opt", source, "-o", "out.onnx", "--report", "r.json", *CUDA)
    report = read_report("r.json")
    assert sum(each["checks"]["failed"] for each in report["passes"]) == 0
    assert report["device"]["computed"].keys() >= {"GRU", "Sigmoid", "Tanh"}
    graphir("verify", source, "out.onnx", *CUDA)


def residual_rms_norm():
    return parse(
        """g (float[n,8] x, float[n,8] skip, float[8] scale) => (float[n,8] y)
            <float epsilon = {1e-5}> {
            sum = Add(x, skip)
            squares = Mul(sum, sum)
            mean = ReduceMean<axes = [-1]>(squares)
            padded = Add(mean, epsilon)
            root = Sqrt(padded)
            normal = Div(sum, root)
            y = Mul(normal, scale)
        }""",
        opset=17,
    )


def group_norm():
    return parse(
        """g (float[2,4,3] x) => (float[2,4,3] y)
            <float[4,1] scale = {1, 2, 3, 4}, float[4,1] bias = {0, 1, 0, 2},
             int64[3] groups = {0, 2, -1}, int64[3] back = {2, 4, 3},
             float[2] ones = {1, 1}, float[2] zeros = {0, 0}> {
            rows = Reshape(x, groups)
            normal = InstanceNormalization(rows, ones, zeros)
            channels = Reshape(normal, back)
            scaled = Mul(channels, scale)
            y = Add(scaled, bias)
        }""",
        opset=17,
    )


def cached_attention():
    return attention_spellings.cached().model()


def rotary():
    return test_fuse_rotary.model_of(test_fuse_rotary.turned())


STANDARD, RUNTIME = ("--opset", 23), ("--target", "onnxruntime")
# By fused operator: what makes a model of its formula, and the flags that fuse it.
FUSIONS = {
    "Attention": (cached_attention, STANDARD),
    "com.microsoft.MultiHeadAttention": (cached_attention, RUNTIME),
    "RotaryEmbedding": (rotary, STANDARD),
    "com.microsoft.RotaryEmbedding": (rotary, RUNTIME),
    "RMSNormalization": (residual_rms_norm, STANDARD),
    "com.microsoft.SkipSimplifiedLayerNormalization": (residual_rms_norm, RUNTIME),
    "GroupNormalization": (group_norm, STANDARD),
    "LSTM": (test_fuse_lstm.unrolled, RUNTIME),
}


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("fused", FUSIONS)
def test_a_fused_operator_never_falls_back(fused):
    make, flags = FUSIONS[fused]
    source = save(make())
    graphir("opt", source, "-o", "cpu.onnx", *flags)
    graphir("opt", source, "-o", "gpu.onnx", "--report", "r.json", *flags, *CUDA)
    # No trial on the device has raised a false alarm.
    assert Path("gpu.onnx").read_bytes() == Path("cpu.onnx").read_bytes()
    assert operators(onnx.load("gpu.onnx"))[fused] == 1
    report = read_report("r.json")["device"]
    assert fused in report["computed"]
    assert fused not in report["fallbacks"]


@pytest.mark.usefixtures("device")
def test_tflite_operators_run_as_the_standard_ones_they_are_made_of():
    model, main = tflite.start()
    x = main.op("LOGISTIC", [main.op("SQUARE", [main.input(tflite.normal(2, 8))])])
    main.returns(main.op("SIN", [x]))
    path = tflite.save(model)
    report = graphir("run", path, *tflite.save_feeds(main), *CUDA).stdout
    assert re.search(r"(?s)Mul +1 .*Sigmoid +1 .*fell back.*Sin +1", report)
    tflite.assert_close(list(np.load("out.npz").values()), tflite.run_in_litert(path, main.feeds))


@pytest.mark.usefixtures("device")
@pytest.mark.parametrize("path", ALL_VECTORS, ids=lambda path: path.stem)
def test_the_ivit_kernels_give_the_authors_values(path):
    golden, op, feeds, bits = read_vector(path)
    outputs, report = on_device(forward(op, feeds, **bits), **feeds)
    for key in ("y", "out_scale"):
        np.testing.assert_array_equal(outputs[key], golden[key], strict=True)

    feeds = {"dy": golden["dy"]} | feeds
    ranks = {key: golden[key].ndim for key in ("dx", "dgamma", "dbeta") if key in golden}
    outputs, backward_report = on_device(model_of(op + "Grad", feeds, ranks, **bits), **feeds)
    for key in ranks:
        # Sums in float64, in another order than PyTorch's.
        assert np.abs(outputs[key] - golden[key]).max() <= 1e-9 * np.abs(golden[key]).max()
    assert "nothing fell back" in report
    assert "nothing fell back" in backward_report
