"""Converts ONNX models to TFLite, and holds LiteRT on the result to ONNX Runtime on the source."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import onnx
import tflite
from ai_edge_litert.interpreter import Interpreter
from harness import graphir, random_feeds, run, save
from onnx import helper, numpy_helper


class Fed(NamedTuple):
    """An operand that is an input of the model, with these numbers."""

    array: np.ndarray


def fed(numbers, dtype=None):
    return Fed(np.array(numbers, dtype))


def weights(*shape):
    return tflite.normal(*shape) / 2


def single(op, *operands, outputs=1, opset=21, **attributes):
    """A model of one node, and its feeds.

    A tuple is the shape of a random input, None is omitted, and anything else is a constant.
    """
    rng = np.random.default_rng(0)
    feeds, constants, names = {}, [], []
    for i, operand in enumerate(operands):
        names.append("" if operand is None else f"x{i}")
        if isinstance(operand, Fed):
            feeds[names[-1]] = operand.array
        elif isinstance(operand, tuple):
            feeds[names[-1]] = rng.uniform(-3, 3, operand).astype(np.float32)
        elif operand is not None:
            array = np.asarray(operand)
            array = array.astype(np.float32) if array.dtype == np.float64 else array
            constants.append(numpy_helper.from_array(array, names[-1]))
    results = [f"y{i}" for i in range(outputs)]
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in feeds.items()
    ]
    node = helper.make_node(op, names, results, **attributes)
    ends = [onnx.ValueInfoProto(name=name) for name in results]
    graph = helper.make_graph([node], op, inputs, ends, constants)
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), feeds


def convert(model, *arguments, output="out.tflite"):
    graphir("opt", save(model), "-o", output, "--verify-each", *arguments)
    return output


def counts(path="out.tflite"):
    model = tflite.load(path)
    graphs = range(len(model.subgraphs))
    return Counter(name for i in graphs for name in tflite.names(model, i))


def assert_agrees(model, path="out.tflite", tolerance=2e-5, **given):
    """Runs the builtin kernels by position, and the default delegate through the signature."""
    feeds = random_feeds(model, **given)
    expected = run(model, feeds)
    inputs = [feeds[value.name] for value in model.graph.input]
    tflite.assert_close(tflite.run_in_litert(path, inputs), expected.values(), tolerance)
    by_name = Interpreter(model_path=path).get_signature_runner()(**feeds)
    tflite.assert_close([by_name[name] for name in expected], expected.values(), tolerance)
