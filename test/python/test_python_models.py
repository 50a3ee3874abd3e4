"""Loading, saving, running and comparing; arrays; I-ViT's operators."""

import gc
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import graphir
import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from graphir import ivit
from onnx import numpy_helper
from samples import GRU, MLP, ROOT, branching, model, ops, output_of

X = np.random.default_rng(0).standard_normal((3, 4), np.float32)


@pytest.mark.parametrize(
    "form", [str, Path, Path.read_bytes, lambda path: bytearray(path.read_bytes()), onnx.load]
)
def test_each_kind_of_source_gives_what_the_command_gives(form):
    output_of(sys.executable, "-m", "graphir", "opt", MLP, "-o", "out.onnx", "--target", "webgpu")
    module, report = graphir.optimize(form(MLP), target="webgpu")
    assert module.to_bytes() == Path("out.onnx").read_bytes()
    assert module.to_proto() == onnx.load("out.onnx")
    assert report.counters["gelu.erf"] == 1


def test_the_default_target_is_the_models_format():
    module, report = graphir.optimize(GRU.read_bytes())
    assert report.to_dict()["target"] == module.format == graphir.load(GRU).format == "tflite"
    assert module.to_bytes()[4:8] == b"TFL3"
    circle = graphir.optimize(module, target="circle").module
    assert "circle.GRU" in ops(circle)
    assert circle.to_bytes()[4:8] == b"CIR0"


def test_a_target_of_the_other_format_converts():
    module = graphir.optimize(GRU, target="onnx").module
    assert module.format == "onnx"
    assert "GRU" in ops(module)
    onnx.checker.check_model(module.to_proto(), full_check=True)
    back = graphir.optimize(module, target="circle").module
    assert "circle.GRU" in ops(back)
    assert back.to_bytes()[4:8] == b"CIR0"


def test_a_tflite_module_saved_as_circle_is_right_for_onert(tmp_path):
    source = tmp_path / "split.gir"
    source.write_text("""gir 1
    opset circle 1
    graph main(%x: f32[4]) {
      %a: f32[2], %b: f32[2] = circle.SPLIT_V(%x, i32[2] {2, 2}, i32[] {0}) {num_splits = 2}
      return %a, %b
    }""")
    module = graphir.optimize(source, target="tflite").module
    assert "circle.SPLIT_V" in ops(graphir.load(module.to_bytes()))
    assert "circle.SPLIT_V" not in ops(graphir.load(module.to_bytes("circle")))


@pytest.mark.parametrize("source", [MLP, GRU, branching()], ids=["onnx", "tflite", "regions"])
def test_a_copy_and_the_text_lose_nothing(source):
    module = graphir.load(source)
    assert module.copy().to_bytes() == module.to_bytes()
    assert graphir.parse(module.to_text()).to_text() == module.to_text()


def test_optimize_leaves_its_source_alone():
    source = graphir.load(MLP)
    before = source.to_bytes()
    module, report = graphir.optimize(source, opset=20, input_shapes={"x": (2, 4)})
    assert source.to_bytes() == before
    assert module.main.opset() == 20
    assert module.main.outputs[0].type == graphir.TensorType(np.float32, (2, 20))
    assert "Gelu" in str(report)
    report = graphir.optimize(source).report
    for text in report.refusals[0], str(report):
        assert 'needs opset 20: pass opset=20 or target="onnxruntime"' in text


def test_run_agrees_with_onnx_runtime_on_any_layout():
    [expected] = onnxruntime.InferenceSession(MLP).run(None, {"x": X})
    for x in X, np.asfortranarray(X), X.astype(">f4"), np.repeat(X, 2, 1)[:, ::2]:
        features = graphir.run(MLP, {"x": x})["features"]
        # A few roundings in float32, of numbers below 10.
        np.testing.assert_allclose(features, expected, atol=1e-5)
        assert features.flags.writeable


def test_outputs_keep_their_order_and_sequences_are_lists():
    module = model("%s = SequenceConstruct(%x, %x)\n%a = Neg(%x)\nreturn %s, %a")
    np.testing.assert_equal([*graphir.run(module, {"x": X}).items()], [("s", [X, X]), ("a", -X)])


def test_threads_share_a_module():
    module = graphir.load(MLP)

    def work(_):
        return graphir.run(module, {"x": X}), graphir.optimize(module).module.to_bytes()

    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(work, range(8)):
            np.testing.assert_equal(result, work(0))


def weighted(number):
    module = graphir.Module(opset=18)
    module.main.add_output("w", module.main.add_constant(np.full(1 << 15, number, np.float32)))
    return module


@pytest.mark.parametrize("size", [None, 0])
def test_a_mapped_file_that_was_overwritten_is_not_read(size):
    weighted(1).save("m.onnx")
    os.utime("m.onnx", (0, 0))
    module, own = graphir.load("m.onnx"), graphir.load(Path("m.onnx").read_bytes())
    copy = module.copy()
    Path("m.onnx").write_bytes(weighted(2).to_bytes()[:size])
    for use in (
        copy.to_bytes,
        module.to_text,
        lambda: module.main.outputs[0].data,
        lambda: module.save("other.onnx"),
        lambda: graphir.run(module, {}),
        lambda: graphir.optimize(module),
    ):
        with pytest.raises(graphir.Error, match=r"m\.onnx held .* overwritten"):
            use()
    assert graphir.verify(own, weighted(1))


def test_a_module_outlasts_saving_over_its_file():
    weighted(1).save("m.onnx")
    module = graphir.load("m.onnx")
    for number in 2, 3, 4:
        weighted(number).save("m.onnx")
    assert graphir.verify(module, weighted(1))


def endless_loop():
    return model(
        """%on = const bool[] {true}
        %y = Loop(_, %on, %x) {body = graph b(%i: i64[], %c: bool[], %v: f32[n, 4]) {
          %w = Neg(%v)
          return %c, %w
        }}
        return %y"""
    )


def test_limits_stay_with_a_module_and_are_named():
    module, few = endless_loop(), graphir.Limits(run_steps=50)
    assert module.limits == graphir.Limits() != few
    module.limits = few
    assert module.copy().limits == graphir.optimize(module).module.limits == few
    with pytest.raises(graphir.Error, match="limit run_steps=50"):
        graphir.run(module, {"x": X})


def test_limits_hold_while_a_model_is_read():
    wide, low = graphir.Limits(rank=99), graphir.Limits(rank=1)
    for source in MLP, MLP.read_bytes(), onnx.load(MLP), GRU, GRU.read_bytes():
        assert graphir.load(source, limits=wide).limits == wide
        with pytest.raises(graphir.Error, match="limit rank=1"):
            graphir.load(source, limits=low)
    module = graphir.load(MLP)
    assert graphir.load(module, limits=wide).limits == wide != module.limits
    with pytest.raises(graphir.Error, match="limit rank=1"):
        graphir.parse(module.to_text(), limits=low)


def test_ctrl_c_stops_an_endless_loop():
    endless = endless_loop()
    endless.limits = graphir.Limits(run_steps=2**62, run_operations=2**62)
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    # A test that is run in the background starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        _ = timer.start(), graphir.run(endless, {"x": X})
    signal.signal(signal.SIGINT, handler)


AT_EXIT = """
import sys, threading, time, graphir

idle = graphir.node_pass(lambda *_: time.sleep(0))
def work(call):
    while True:
        call(sys.argv[1])
for call in graphir.load, graphir.optimize, lambda path: graphir.optimize(path, idle):
    threading.Thread(target=work, args=[call], daemon=True).start()
time.sleep(0.2)
print("done")
"""


def test_daemon_threads_may_be_at_work_when_the_process_ends():
    assert output_of(sys.executable, "-c", AT_EXIT, MLP) == "done\n"


def test_verify_tells_models_apart():
    relu, absolute = (model(f"%y = {name}(%x)\nreturn %y") for name in ("Relu", "Abs"))
    assert graphir.verify(relu, absolute, {"x": np.abs(X)})
    comparison = graphir.verify(relu, absolute, {"x": X})
    assert not comparison
    assert comparison.worst_errors == {"y": -X.min()}
    assert not graphir.verify(relu, absolute, input_shapes={"x": (7, 4)})
    with pytest.raises(graphir.Error, match="Mystery"):
        graphir.verify(*[model("%y = Mystery(%x)\nreturn %y")] * 2)


NARROW = "bfloat16 float8_e4m3fn float8_e5m2fnuz float4_e2m1fn int4 uint4 int2 uint2"


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 3)])
@pytest.mark.parametrize(
    "dtype", [*"?bBhHiIqQefdFD", *(getattr(ml_dtypes, name) for name in NARROW.split())]
)
def test_arrays_of_each_type_reach_onnx_and_come_back(dtype, shape):
    array = np.random.default_rng(0).integers(-2, 4, shape).astype(dtype)
    module = graphir.Module(opset=25)
    constant = module.main.add_constant(array, name="c")
    module.main.add_output("c", constant)
    np.testing.assert_array_equal(constant.data, array, strict=True)
    written = numpy_helper.to_array(module.to_proto().graph.initializer[0])
    np.testing.assert_array_equal(written, array, strict=True)


def test_strings_and_names_need_not_be_utf8():
    graph = graphir.Module(opset=18).main
    constant = graph.add_constant(np.array(["é", b"\xff"], object), name="\udcff")
    assert list(constant.data) == ["é", "\udcff"]
    assert constant.name == "\udcff"


def test_data_is_a_read_only_copy_that_outlives_its_module():
    array = np.arange(1000.0)
    data = graphir.Module(opset=18).main.add_constant(array).data
    array[:] = 0
    gc.collect()
    np.testing.assert_array_equal(data, np.arange(1000.0))
    with pytest.raises(ValueError, match="WRITEABLE"):
        data.flags.writeable = True


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda: graphir.load("absent.onnx"), graphir.Error, "absent.onnx"),
        (lambda: graphir.load("absent\udcff"), graphir.Error, r"absent\\xff"),
        (lambda: graphir.load(f"{MLP}\0"), ValueError, "null byte"),
        (lambda: graphir.load(MLP.read_bytes()[:50]), graphir.Error, "ONNX"),
        (lambda: graphir.load(3), TypeError, "found int"),
        (lambda: graphir.load(MLP, limits={"rank": 9}), TypeError, "expected Limits"),
        (lambda: graphir.Limits(rank=0), ValueError, "rank must be from 1"),
        (lambda: graphir.Limits(run_bytes=1e9), TypeError, "integer"),
        (graphir.Report, TypeError, "comes from optimize"),
        (graphir.Comparison, TypeError, "comes from verify"),
        (lambda: graphir.load(MLP).save("out.txt"), graphir.Error, "must end in"),
        (lambda: graphir.load(MLP).to_bytes("circle"), graphir.Error, 'target="circle"'),
        (lambda: graphir.load(MLP).save("m.TFLite"), graphir.Error, 'target="tflite"'),
        (lambda: graphir.load(GRU).to_proto(), graphir.Error, 'target="onnx"'),
        (lambda: graphir.optimize(GRU, opset=20), graphir.Error, "opset= is for ONNX"),
        (lambda: graphir.TensorType(np.float32, "batch"), TypeError, "list of sizes"),
        (lambda: graphir.parse("graph {"), graphir.Error, "^1:"),
        (lambda: graphir.Module(opset=0), graphir.Error, "opset"),
        (lambda: graphir.optimize(MLP, "fuse-gelo"), graphir.Error, "fuse-gelu"),
        (lambda: graphir.optimize(MLP, [print]), TypeError, "a Rule or a Pass"),
        (lambda: graphir.optimize(MLP, target="web"), graphir.Error, "webgpu"),
        (lambda: graphir.optimize(MLP, opset=1000), graphir.Error, "1000"),
        (lambda: graphir.optimize(MLP, check="of"), ValueError, "'off'"),
        (lambda: graphir.optimize(MLP, input_shapes={"x": (2, 5)}), graphir.Error, "x"),
        (lambda: graphir.optimize(MLP, input_shapes={"x": (-1, 4)}), ValueError, "negative"),
        (lambda: graphir.run(MLP, {}), graphir.Error, "x"),
        (lambda: graphir.run(MLP, {"x": X.astype(float)}), graphir.Error, "f64"),
        (lambda: graphir.run(MLP, {"x": X.tolist()}), TypeError, "as an array"),
        (lambda: graphir.run(MLP, {"x": X.astype("m8[s]")}), TypeError, "timedelta"),
        (lambda: ivit.shift_max(X, 0), graphir.Error, "scale"),
        (lambda: ivit.shift_max(X, 0.1, bits=99), graphir.Error, "bits"),
        (lambda: ivit.shift_max([1, 2], 0.1), TypeError, "float32"),
        (lambda: ivit.shift_gelu_grad(X[:1], X, 0.1), graphir.Error, "dy"),
        (lambda: ivit.i_layer_norm(X, 0.1, [1], [0]), graphir.Error, "gamma"),
    ],
)
def test_bad_input_raises_and_names_the_cause(call, kind, message):
    with pytest.raises(kind, match=message):
        call()


@pytest.mark.parametrize("path", sorted(ROOT.glob("test/data/ivit/*.npz")), ids=lambda p: p.stem)
def test_ivit_gives_its_authors_values(path):
    data = np.load(path)
    x, scale, dy = data["x"], data["scale"], data["dy"]
    if "gamma" in data:
        arguments = x, scale, data["gamma"], data["beta"]
        results = *ivit.i_layer_norm(*arguments), *ivit.i_layer_norm_grad(dy, *arguments)
    else:
        name, bits = "shift_max" if "shiftmax" in path.name else "shift_gelu", data["bits"].item()
        forward, backward = getattr(ivit, name), getattr(ivit, f"{name}_grad")
        results = *forward(x, scale, bits=bits), backward(dy, x, scale, bits=bits)
    for name, result in zip(["y", "out_scale", "dx", "dgamma", "dbeta"], results, strict=False):
        # Sums in float64, in another order.
        np.testing.assert_allclose(result, data[name], atol=1e-9 * np.abs(data[name]).max())


def test_ivits_exact_gradient_is_that_of_softmax():
    y = np.exp(X) / np.exp(X).sum(-1, keepdims=True)
    dx = ivit.shift_max_grad(X, X, 0.1, gradient="exact")
    assert dx.dtype == np.float32
    np.testing.assert_allclose(dx, y * (X - (X * y).sum(-1, keepdims=True)), atol=1e-6)


@pytest.mark.parametrize("names", ["x", ["x", "y"]])
def test_nhwc_moves_the_channels_last(names):
    text = "g (float[1, 2, 3, 4] x) => (float[1, 2, 3, 4] y) { y = Neg(x) }"
    source = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 20]>' + text)
    module = graphir.optimize(source, target="tflite", nhwc=names).module
    x = np.arange(24, dtype=np.float32).reshape(1, 3, 4, 2)
    expected = -x if "y" in names else -np.moveaxis(x, -1, 1)
    np.testing.assert_array_equal(graphir.run(module, {"x": x})["y"], expected, strict=True)
