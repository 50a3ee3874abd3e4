"""A backend's own target, partitioning and extracting."""

from pathlib import Path

import graphir
import numpy as np
import pytest
from graphir import Input, Rule, Target
from samples import model, ops

NPU = Target("npu", {"Mul": {"types": ["f32"]}, "Sigmoid": {}, "Max": [{"max_inputs": 2}]})
X = np.float32([[-1, 0, 2, 3]])


def gated():
    return model("%a = Relu(%x)\n%b = Sin(%a)\n%y = Swish(%b)\nreturn %y", opset=24)


def test_a_target_and_its_file_give_the_same():
    source = model("%a = Relu(%x)\n%y = Swish(%a)\nreturn %y", opset=24)
    module = graphir.optimize(source, target=NPU).module
    assert ops(module) == ["Max", "Sigmoid", "Mul"]
    Path("npu.json").write_text(NPU.to_json())
    assert graphir.optimize(source, target=Path("npu.json")).module.to_text() == module.to_text()


def test_what_stays_illegal_is_an_error():
    with pytest.raises(graphir.Error, match="needs Sin, which npu lacks"):
        graphir.optimize(gated(), target=NPU)


def test_a_bad_table_names_the_target_and_no_line():
    with pytest.raises(graphir.Error, match=r"^target npu: .*Rleu"):
        graphir.optimize(gated(), target=Target("npu", {"Rleu": {}}))


def test_a_rule_decomposes_only_what_is_illegal():
    x = Input("x", float)
    rules = [Rule("neg", -x, 0 - x)]
    source = model("%y = Neg(%x)\nreturn %y")
    for listed, left in (({"Sub": {}}, "Sub"), ({"Sub": {}, "Neg": {}}, "Neg")):
        module, report = graphir.optimize(
            source, "legalize", target=Target("t", listed, rules=rules)
        )
        assert ops(module) == [left]
        assert report.counters["neg"] == (left == "Sub")


def test_a_part_can_be_extracted():
    module = graphir.optimize(gated(), target=NPU, partition=True).module
    assert [node.op for node in module.main.nodes] == ["npu.part_0", "Sin", "npu.part_1"]
    assert graphir.verify(gated(), module)
    (first,) = graphir.run(graphir.extract(module, part="part_0"), {"x": X}).values()
    np.testing.assert_array_equal(first, np.maximum(X, 0))


def test_a_model_is_cut_at_named_values():
    assert ops(graphir.extract(gated(), inputs="a", outputs=["b"])) == ["Sin"]
    with pytest.raises(ValueError, match="but not both"):
        graphir.extract(gated(), inputs="a", part="part_0")


def test_the_opset_is_lowered():
    module = graphir.optimize(gated(), max_opset=13).module
    assert module.to_proto().opset_import[0].version == 13
    assert graphir.verify(gated(), module)
