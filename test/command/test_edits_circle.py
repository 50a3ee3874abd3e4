"""The edits of `opt` on TFLite models, judged by LiteRT."""

import numpy as np
import tflite
from ai_edge_litert.interpreter import Interpreter
from harness import graphir, refusal
from tflite import Subgraph, ints, normal, table


def refused(model, *arguments):
    return refusal("opt", tflite.save(model), "-o", "out.tflite", *arguments)


def call(signature, **feeds):
    return Interpreter(model_path="out.tflite").get_signature_runner(signature)(**feeds)


def two_signatures():
    model, main = tflite.start()
    a, b = main.input(normal(2)), main.input(normal(2))
    main.returns(main.op("NEG", [a]), main.op("SUB", [a, b]))
    second = Subgraph(model, "second")
    second.returns(second.op("ABS", [second.input(normal(3, 2))]))
    tflite.add_signature(model, "first", main)
    tflite.add_signature(model, "second", second)
    return model


def test_signatures_follow_their_inputs_and_outputs():
    flags = "--input-value", "first0=3,4", "--drop-output", "t2", "--rename-output", "first3=gap"
    result, _ = tflite.optimise(two_signatures(), *flags)
    assert tflite.names(result) == ["SUB"]
    outputs = call("first", first1=normal(2))
    assert list(outputs) == ["gap"]
    tflite.assert_close([outputs["gap"]], [np.float32([3, 4]) - normal(2)])
    assert result.subgraphs[0].tensors[result.subgraphs[0].outputs[0]].name == b"gap"


def test_another_signature_is_reached_by_its_names():
    result, _ = tflite.optimise(two_signatures(), "--input-shape", "second/second0=5x?")
    assert [list(tensor.shape) for tensor in result.subgraphs[1].tensors] == [[5, 2], [5, 2]]
    tflite.assert_close(call("second", second0=normal(5, 2)).values(), [abs(normal(5, 2))])


def test_names_that_are_ambiguous_are_refused():
    model = two_signatures()
    model.signatureDefs[1].inputs[0].name = "first0"
    assert "SIGNATURE/first0" in refused(model, "--input-value", "first0=1")
    assert "named twice" in refused(model, "--drop-output", "t2", "--drop-output", "first2")
    assert "two outputs called" in refused(model, "--rename-output", "t2=first3")
    assert "no size of an input has a name" in refused(model, "--dim", "batch=1")


def test_a_changed_size_reaches_the_subgraphs_of_a_loop():
    model, main = tflite.start()
    main.returns(tflite.counting_loop(model, main, main.input(normal(1, 3))))
    result, _ = tflite.optimise(model, "--input-shape", "t0=2x5", "--passes", "none")
    matrices = [t for graph in result.subgraphs for t in graph.tensors if len(t.shape) == 2]
    assert {(tuple(t.shape), t.shapeSignature is None) for t in matrices} == {((2, 5), True)}
    tflite.assert_close(tflite.run_in_litert("out.tflite", [normal(2, 5)]), [8 * normal(2, 5)])


def dense():
    model, main = tflite.start()
    operands = [main.input(normal(1, 2, 4)), main.constant(normal(3, 8)), -1]
    options = table("FullyConnectedOptions")
    main.returns(main.op("FULLY_CONNECTED", operands, [main.tensor((1, 3))], options))
    return model


def test_a_dense_layer_takes_another_batch_but_no_longer_rows():
    tflite.optimise(dense(), "--input-shape", "t0=5x2x4")
    expected = normal(5, 2, 4).reshape(5, 8) @ normal(3, 8).T
    tflite.assert_close(tflite.run_in_litert("out.tflite", [normal(5, 2, 4)]), [expected])
    assert "old size: circle.FULLY_CONNECTED" in refused(dense(), "--input-shape", "t0=1x4x4")
    assert "does not run" in refused(dense(), "--input-shape", "t0=1x3x4")


def test_a_reshape_to_the_old_size_is_refused():
    model, main = tflite.start()
    operands = [main.input(normal(2, 3)), main.constant(ints(6))]
    main.returns(main.op("RESHAPE", operands, [main.tensor((6,))]))
    assert "its shape is for f32[2, 3], not f32[4, 3]" in refused(model, "--input-shape", "t0=4x3")


def test_a_pool_over_the_whole_old_image_is_refused():
    model, main = tflite.start()
    options = table("Pool2DOptions", padding=1, strideW=2, strideH=2, filterWidth=4, filterHeight=4)
    image = main.input(normal(1, 4, 4, 2))
    main.returns(main.op("AVERAGE_POOL_2D", [image], [main.tensor((1, 1, 1, 2))], options))
    assert "old size: circle.AVERAGE_POOL_2D" in refused(model, "--input-shape", "t0=1x5x5x2")


def test_stripping_keeps_the_metadata_that_runtimes_read():
    model = dense()
    model.description = "private"
    tflite.add_metadata(model, TFLITE_METADATA=b"private", min_runtime_version=b"1.5.0")
    result, _ = tflite.optimise(model, "--strip-metadata")
    assert ([entry.name for entry in result.metadata], result.description) == (
        [b"min_runtime_version"],
        None,
    )
    assert "TFLITE_METADATA" not in graphir("print", "in.tflite").stdout
    assert "TFLITE_METADATA" in graphir("print", "in.tflite", "--metadata").stdout
    feeds = [normal(1, 2, 4)]
    tflite.assert_close(*(tflite.run_in_litert(f"{n}.tflite", feeds) for n in ("in", "out")))
