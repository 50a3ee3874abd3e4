"""Shape inference for Circle and TFLite, against the shapes that LiteRT gives."""

import numpy as np
import onnx
import pytest
import tflite
from harness import ROOT, graphir, run
from test_circle_run import CASES, one_operator
from tflite import Subgraph, ints, normal, quantisation, table

# The sizes of their results depend on the numbers of their first input.
DATA_DEPENDENT = {"BROADCAST_ARGS", "FILL", "RANGE", "UNIQUE", "WHERE"}
DATA_DEPENDENT |= {"CONV_3D_TRANSPOSE", "TRANSPOSE_CONV"}


def shape_flags(graph):
    tensors = [graph.table.tensors[i] for i in graph.table.inputs]
    return [
        f"--input-shape={tensor.name}={'x'.join(map(str, feed.shape))}"
        for tensor, feed in zip(tensors, graph.feeds, strict=True)
        if feed.ndim
    ]


def is_static(tensor):
    return tensor.shapeSignature is None or -1 not in tensor.shapeSignature


@pytest.mark.parametrize(("name", "inputs", "outputs", "options"), CASES)
def test_an_operator_gets_the_shapes_that_litert_gives(name, inputs, outputs, options):
    model, main = one_operator(name, inputs, outputs, options)
    if not shape_flags(main) or getattr(options, "offset", False):
        pytest.skip("it has no shape to fix, or inference gives only its rank")
    result, _ = tflite.optimise(model, "--passes", "none", *shape_flags(main))
    graph = result.subgraphs[0]
    results = tflite.run_in_litert("in.tflite", main.feeds)
    for index, array in zip(graph.outputs, results, strict=True):
        stated = tuple(graph.tensors[index].shape)
        assert stated == array.shape or (name in DATA_DEPENDENT and not stated)


def flattened_by_its_batch(**fields):
    """The file marks only its input as dynamic, and has one example's sizes elsewhere."""
    model, main = tflite.start()
    x = main.input(normal(1, 2, 3), shapeSignature=[-1, 2, 3], hasRank=True, **fields)
    options = table("ShapeOptions", outType=tflite.schema.TensorType.INT32)
    sizes = main.op("SHAPE", [x], [main.tensor((3,), "int32")], options)
    bounds = [main.constant(ints(n)) for n in (0, 1, 1)]
    options = table("StridedSliceOptions", shrinkAxisMask=1)
    batch = main.op("STRIDED_SLICE", [sizes, *bounds], [main.tensor((), "int32")], options)
    options = table("PackOptions", valuesCount=2)
    parts = [batch, main.constant(np.int32(-1))]
    shape = main.op("PACK", parts, [main.tensor((2,), "int32")], options)
    return model, main, main.op("RESHAPE", [x, shape], [main.tensor((1, 6))])


def test_computed_shapes_are_followed_and_stale_sizes_mended():
    model, main, flat = flattened_by_its_batch()
    main.returns(main.op("TANH", [flat]))
    result, _ = tflite.optimise(model, "--input-shape", "t0=4x2x3")
    assert tflite.names(result) == ["RESHAPE", "TANH"]
    graph = result.subgraphs[0]
    assert all(map(is_static, graph.tensors))
    assert list(graph.tensors[graph.outputs[0]].shape) == [4, 6]


def test_a_computed_batch_becomes_a_constant_shape_that_stays_dynamic():
    model, main, flat = flattened_by_its_batch()
    main.returns(main.op("TANH", [flat]))
    assert tflite.names(tflite.optimise(model)[0]) == ["RESHAPE", "TANH"]
    feeds = [normal(5, 2, 3)]
    tflite.assert_close(*(tflite.run_in_litert(f"{n}.tflite", feeds) for n in ("in", "out")))


def test_a_stale_size_after_an_operator_without_a_rule_is_withdrawn():
    model, main, flat = flattened_by_its_batch()
    main.returns(main.op("Mystery", [flat]))
    result, _ = tflite.optimise(model, "--input-shape", "t0=4x2x3")
    graph = result.subgraphs[0]
    assert list(graph.tensors[graph.outputs[0]].shapeSignature) == [-1, -1]


def test_quantised_tensors_get_their_sizes_too():
    model, main = tflite.start()
    x = main.input(np.ones((1, 4), np.int8), shapeSignature=[-1, 4], quantization=quantisation())
    y = main.tensor((1, 4), "int8", shapeSignature=[-1, 4], quantization=quantisation(0.25))
    main.returns(main.op("ADD", [x, x], [y]))
    result, _ = tflite.optimise(model, "--input-shape", "t0=3x4")
    assert [list(t.shape) for t in result.subgraphs[0].tensors] == [[3, 4], [3, 4]]


def test_the_tensors_of_a_loop_become_static():
    model, main = tflite.start()
    main.returns(tflite.counting_loop(model, main, main.input(normal(1, 3))))
    for tensor in (t for graph in model.subgraphs for t in graph.tensors if len(t.shape) == 2):
        tensor.shapeSignature, tensor.hasRank = [-1, 3], True
    result, _ = tflite.optimise(model, "--input-shape", "t0=5x3")
    matrices = [t for graph in result.subgraphs for t in graph.tensors if len(t.shape) == 2]
    assert all(is_static(t) and list(t.shape) == [5, 3] for t in matrices)
    tflite.assert_close(tflite.run_in_litert("out.tflite", [normal(5, 3)]), [8 * normal(5, 3)])


def growing_loop(stated):
    """Doubles the rows of a matrix three times. Inner tensors state the shape `stated`."""
    model, main = tflite.start()
    x = main.input(normal(2, 4))
    looped = tflite.counting_loop(model, main, x)
    body = Subgraph(model, "growing")
    i, rows = body.input(np.int32(0)), body.input(normal(2, 4))
    doubled = body.op("CONCATENATION", [rows, rows], options=table("ConcatenationOptions"))
    body.returns(body.op("ADD", [i, body.constant(np.int32(1))]), doubled)
    main.table.operators[0].builtinOptions.bodySubgraphIndex = body.index
    main.returns(main.op("RESHAPE", [main.op("NEG", [looped]), main.constant(ints(2, -1))]))
    for tensor in (t for graph in model.subgraphs for t in graph.tensors):
        if len(tensor.shape) == 2 and tensor is not main.table.tensors[x]:
            tensor.shape = list(stated)
    return model, main


@pytest.mark.parametrize("stated", [(), (2, 4)])
def test_an_old_file_is_not_trusted_on_what_a_loop_carries(stated):
    model, main = growing_loop(stated)
    tflite.optimise(model)
    expected = tflite.run_in_litert("in.tflite", main.feeds)
    tflite.assert_close(tflite.run_in_litert("out.tflite", main.feeds), expected)
    graphir("opt", "in.tflite", "-o", "out.onnx")
    tflite.assert_close(run(onnx.load("out.onnx"), {"t0": main.feeds[0]}).values(), expected)


def test_every_tensor_of_a_published_model_becomes_static():
    source = ROOT.parent / "shared/models/published/bp_nmp.tflite"
    if not source.exists():
        pytest.skip("the shared models are absent")
    shape = "--input-shape=serving_default_input_2:0=2x43844x1"
    graphir("opt", source, "-o", "out.tflite", "--passes", "none", shape)
    assert all(map(is_static, tflite.load("out.tflite").subgraphs[0].tensors))
