"""The edits of optimize, and the error budget of verify."""

import graphir
import numpy as np
import onnxruntime as ort
import pytest

TEXT = """graph main(%x: f32[n, 4], %scale: f32[2, 1], %bias: f32[] = f32[] {1.0}) {
  %a = Mul(%x, %scale) <"stack_trace" = "private">
  %b = Neg(%bias)
  %y = Add(%a, %b)
  return %y: f32[2, 4], %a: f32[2, 4]
}"""


def test_every_edit_has_a_keyword():
    source = graphir.parse(TEXT)
    module, _ = graphir.optimize(
        source,
        dims={"n": 2},
        input_shapes={"x": (None, 6)},
        input_values={"scale": [[2], [3]]},
        freeze_defaults=True,
        drop_outputs="a",
        rename_outputs={"y": "out"},
        strip_metadata=True,
    )
    assert [(each.name, each.type.shape) for each in module.main.inputs] == [("x", (2, 6))]
    assert "private" not in module.to_text()
    x = np.arange(12, dtype=np.float32).reshape(2, 6)
    (result,) = ort.InferenceSession(module.to_bytes()).run(["out"], {"x": x})
    np.testing.assert_array_equal(result, x * [[2], [3]] - 1)
    assert source.to_text() == graphir.parse(TEXT).to_text()


def test_messages_name_the_keywords():
    assert "freeze_defaults=True" in str(graphir.optimize(graphir.parse(TEXT)).report)
    with pytest.raises(graphir.Error, match="input_shapes="):
        graphir.optimize(graphir.parse(TEXT), input_values={"x": 1})


def test_a_new_size_is_checked_with_your_own_kernels():
    source = graphir.parse("graph main(%x: f32[4]) { %y: f32[4] = acme.Neg(%x) return %y }")
    with pytest.raises(graphir.Error, match="require_checked=False"):
        graphir.optimize(source, input_shapes={"x": [6]})
    own = graphir.Operator("acme.Neg", kernel=lambda x: -x, infer=lambda x: x)
    module, _ = graphir.optimize(source, input_shapes={"x": [6]}, operators=[own])
    assert module.main.outputs[0].declared_type.shape == (6,)


def test_str_hides_metadata_and_to_text_keeps_it():
    module = graphir.parse(TEXT)
    assert "private" not in str(module)
    assert "private" in module.to_text()


def test_save_chooses_where_weights_go(tmp_path):
    module = graphir.Module(opset=20)
    module.main.add_output("y", module.main.add_constant(np.ones(256, np.float32)))
    module.save(tmp_path / "m.onnx", side_file=True)
    assert (tmp_path / "m.onnx.data").stat().st_size == 1024
    graphir.load(tmp_path / "m.onnx").save(tmp_path / "m.onnx", side_file=False)
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]
    with pytest.raises(graphir.Error, match="only ONNX"):
        module.save(tmp_path / "m.gir", side_file=True)


def test_verify_takes_an_error_budget():
    exact, lossy = (
        graphir.parse(f"graph main(%x: f32[64]) {{ %y = Mul(%x, {factor}) return %y }}")
        for factor in (1.0, 1.01)
    )
    assert not graphir.verify(exact, lossy)
    within = graphir.verify(exact, lossy, min_cosine=0.9999, tolerance=0.011)
    assert within
    assert within.cosines == {"y": pytest.approx(1)}
    assert list(graphir.verify(exact, lossy, tolerance=0.009).failing_inputs) == ["x"]
