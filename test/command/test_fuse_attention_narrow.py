"""What fuse-attention leaves in 16-bit models for the sake of ONNX Runtime."""

import attention_spellings as spell
import numpy as np
import pytest
from attention_spellings import HEADS, WIDTH, Net
from harness import assert_same_results, graphir, operators, optimise, save
from onnx import TensorProto, helper
from test_fuse_attention import FLAGS, MULTI_HEAD, TOLERANCE


@pytest.mark.parametrize("op", FLAGS)
def test_a_past_that_would_be_converted_twice_keeps_its_concats(op):
    net = spell.cached(dtype=np.float16)
    after = optimise(net.model(), *FLAGS[op])
    assert operators(after)[op] == 1
    producers = {name: node.op_type for node in after.graph.node for name in node.output}
    assert [producers[present.name] for present in after.graph.output[:2]] == ["Concat"] * 2
    assert all(
        producers.get(node.input[0]) != "Concat"
        for node in after.graph.node
        if node.op_type == "Transpose"
    )
    assert_same_results(net.model(), after, TOLERANCE["float16"], **net.feeds)


@pytest.mark.parametrize(
    ("element", "cause"),
    [
        (TensorProto.FLOAT16, "fixed number and size in float16"),
        (TensorProto.BFLOAT16, "a kernel for bf16"),
    ],
)
def test_runtime_gets_the_standard_operator_only_in_float32(element, cause):
    net = Net(helper.tensor_dtype_to_np_dtype(element), opset=23)
    q, k, v = (
        net.input("batch", "heads", n, WIDTH, data=net.random("batch", HEADS, n, WIDTH))
        for n in ("queries", "keys", "keys")
    )
    source = save(net.output(net.MatMul(net.Softmax(net.scores(q, k)), v), 4).model())
    result = graphir("opt", source, "-o", "out.onnx", *FLAGS[MULTI_HEAD])
    assert cause in result.stdout + result.stderr


@pytest.mark.parametrize(("queries", "fused"), [(1, 0), (2, 1)])
def test_one_masked_query_stays(queries, fused):
    net = Net(np.float16)
    q, k, v = (net.input(3, HEADS, n, WIDTH) for n in (queries, 7, 7))
    scores = net.Add(net.scores(q, k), net.input(3, 1, 1, 7))
    model = net.output(net.MatMul(net.Softmax(scores, axis=-1), v), 4).model()
    assert operators(optimise(model, *FLAGS[MULTI_HEAD]))[MULTI_HEAD] == fused
